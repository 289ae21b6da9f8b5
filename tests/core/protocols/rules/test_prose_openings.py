"""The rules for reasons and limits look at a text's opening first. That shortcut must never decide otherwise."""

import pytest

from ledger.core.protocols.rules import prose
from ledger.core.protocols.versions import RULES


@pytest.mark.parametrize("indent", range(70))
def test_a_listed_word_stays_listed_wherever_the_opening_ends(indent):
    assert not prose.gives_reasons(" " * indent + "very high confidence", RULES[1])
    assert not prose.gives_reasons(" " * indent + "handlers ", RULES[1])
    assert prose.is_placeholder(" " * indent + "not applicable at this stage, none", RULES[1])
    assert prose.gives_reasons(" " * indent + "the handler is empty", RULES[1])
    assert not prose.is_placeholder(" " * indent + "whether callers check", RULES[1])


def test_an_opening_in_an_unspaced_script_is_read_by_its_own_rule():
    assert not prose.gives_reasons("非常に高い非常に高い 高い", RULES[1])
