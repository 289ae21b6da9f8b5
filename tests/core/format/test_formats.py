"""One model reads every format, and an old format can hold no more than it could when it was released."""

import json

import pytest

from ledger.core.format import base, records
from ledger.core.format.records import Prior
from tests.core.format.examples import PRIOR


def fields(**settings):
    found = PRIOR.to_json()
    found["settings"] |= settings
    return found


@pytest.mark.parametrize("framing", ["blind", "directed"])
def test_format_1_cannot_hold_a_later_field_even_at_its_default(framing):
    with pytest.raises(ValueError, match="format 1 cannot hold"):
        records.validate(fields(framing=framing))
    assert records.validate(fields(framing=framing) | {"format": 2}).settings.framing == framing


@pytest.mark.parametrize("framing", ["blind", "directed"])
def test_a_new_record_has_the_newest_format_and_leaves_out_later_fields_at_their_default(framing):
    content = {name: value for name, value in fields(framing=framing).items() if name != "format"}
    data = records.encode(records.build(Prior, content))
    assert json.loads(data)["format"] == base.FORMAT
    assert (b'"framing"' in data) == (framing == "directed")
    assert records.parse(data).settings.framing == framing


@pytest.mark.parametrize("format", [0, base.FORMAT + 1])
def test_another_format_is_unknown_and_not_malformed(format):
    with pytest.raises(records.UnknownRecord):
        records.validate(fields() | {"format": format})
