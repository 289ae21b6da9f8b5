"""A model's JSON Schema, as `schemas/` publishes it."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema


class _Untitled(GenerateJsonSchema):
    """A title that repeats a field's name is noise."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def of(name: str, model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_Untitled)
    del schema["title"]
    return {"$schema": _Untitled.schema_dialect, "title": name, **schema}
