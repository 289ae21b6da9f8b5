"""The JSON Schemas in `schemas/`, generated from the models."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from ledger.core.format.answer import DIALECT, answer_schema, answer_schema_2
from ledger.core.format.draft import DraftFile
from ledger.core.format.prior import Manifest
from ledger.core.format.records import TYPES


class _Untitled(GenerateJsonSchema):
    """A title that repeats a field's name is noise."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def generate() -> dict[str, dict[str, Any]]:
    """Map each file's name to its schema. Each is self-contained."""
    models: dict[str, type[BaseModel]] = {"Draft": DraftFile, "Manifest": Manifest, **TYPES}
    schemas = {"answer.schema.json": answer_schema(), "answer-2.schema.json": answer_schema_2()}
    for name, model in models.items():
        schema = model.model_json_schema(schema_generator=_Untitled)
        del schema["title"]
        schemas[f"{name.lower()}.schema.json"] = {"$schema": DIALECT, "title": name, **schema}
    return schemas
