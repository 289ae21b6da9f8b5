"""The rules for reasons and limits look at a text's opening first. That shortcut must never decide otherwise."""

import pytest

from ledger.core.rules.v1 import prose


@pytest.mark.parametrize("indent", range(70))
def test_a_listed_word_stays_listed_wherever_the_opening_ends(indent):
    assert not prose.gives_reasons(" " * indent + "very high confidence")
    assert not prose.gives_reasons(" " * indent + "handlers ")
    assert prose.is_placeholder(" " * indent + "not applicable at this stage, none")
    assert prose.gives_reasons(" " * indent + "the handler is empty")
    assert not prose.is_placeholder(" " * indent + "whether callers check")


def test_an_opening_in_an_unspaced_script_is_read_by_its_own_rule():
    assert not prose.gives_reasons("非常に高い非常に高い 高い")
