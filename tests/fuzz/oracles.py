"""Promises that several targets share."""

from ledger.core.format import limits, strictjson


def survives_a_record(*parts):
    """Each model is read back unchanged from the bytes that a record would hold."""
    for part in filter(None, parts):
        data = strictjson.dumps({"field": [part.to_json()]})
        again = type(part).model_validate(strictjson.loads(data, limits.RECORD_DEPTH)["field"][0])
        assert again == part, (again, part)


def offsets(data, quote):
    """Find a quote in the slowest and plainest way."""
    return [at for at in range(len(data)) if data[at : at + len(quote)] == quote]


def refusal(error, *families):
    """An error has a code of the right family, and a message that cannot drive a terminal."""
    assert error.code.partition(".")[0] in families, error.code
    assert error.message.replace("\n", "").isprintable() and 0 < len(error.message) < 10_000, ascii(error.message)
    return "refused"
