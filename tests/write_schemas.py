"""Write `schemas/` from the models and the word lists. Run it after changing one: `python tests/write_schemas.py`."""

from pathlib import Path

from ledger.core.format import context, schemas, strictjson
from ledger.core.rules.versions import word_lists

if __name__ == "__main__":
    folder = Path(__file__).resolve().parents[1] / "schemas"
    folder.mkdir(exist_ok=True)
    for name, schema in (schemas.generate() | word_lists()).items():
        (folder / name).write_bytes(strictjson.dumps(schema))
    (folder / "context.jsonld").write_bytes(strictjson.dumps(context.document()))
