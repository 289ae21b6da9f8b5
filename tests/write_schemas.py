"""Write `schemas/` from the models and the word lists. Run it after changing one: `make schemas`."""

from pathlib import Path

from ledger.core.format import context, schemas, strictjson
from ledger.core.format.prior import Manifest
from ledger.core.format.records import TYPES
from ledger.core.protocols.challenge import answer as challenge
from ledger.core.protocols.rules import words
from ledger.core.protocols.rules.schema import answer_schema
from ledger.core.protocols.versions import RULES
from ledger.drafts.draft import DraftFile


def generate():
    """Map each file's name to its schema. Each is self-contained."""
    models = {"Draft": DraftFile, "Manifest": Manifest, **TYPES}
    answers = {f"answer{f'-{version}' * (version > 1)}.schema.json": answer_schema(version) for version in RULES}
    answers["challenge.schema.json"] = challenge.answer_schema()
    return answers | {f"{name.lower()}.schema.json": schemas.of(name, model) for name, model in models.items()}


def word_lists():
    return {f"words-{version}.json": words.published(version) for version in (1, 2)}


if __name__ == "__main__":
    folder = Path(__file__).resolve().parents[1] / "schemas"
    folder.mkdir(exist_ok=True)
    for name, schema in (generate() | word_lists()).items():
        (folder / name).write_bytes(strictjson.dumps(schema))
    (folder / "context.jsonld").write_bytes(strictjson.dumps(context.document()))
