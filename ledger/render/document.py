"""A result as the one JSON document that `--json` prints."""

from typing import Any

from ledger.core.format import strictjson
from ledger.render.text import json_for_logs


def json_document(value: Any) -> str:
    return json_for_logs(strictjson.dumps(value.to_json() if hasattr(value, "to_json") else value).decode())
