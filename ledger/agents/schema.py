"""The answer's schema, cut down to what constrained decoders accept. The full rules are applied afterwards."""

from typing import Any

_SCALARS = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_KEPT = ("type", "enum", "description")


class _Inexpressible(Exception):
    pass


def response_format(schema: dict[str, Any]) -> dict[str, Any]:
    """Return a chat-completions `response_format`, strict if the schema can be."""
    strict = for_strict_mode(schema)
    return {
        "type": "json_schema",
        "json_schema": {"name": "judgment", "strict": strict is not None, "schema": strict or plain(schema)},
    }


def plain(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop the dialect's name, which a validator for an older draft refuses."""
    return {key: value for key, value in schema.items() if key not in ("$schema", "$id")}


def for_strict_mode(schema: dict[str, Any]) -> dict[str, Any] | None:
    """Close every object, require every field, inline references, and drop the keywords that only narrow a type.

    Return None if an `extra_schema` cannot be put so: it has a free-form object, an untyped value or recursion.
    """
    try:
        return _strict(schema, schema, [0], close=True)
    except (_Inexpressible, RecursionError):
        return None


def for_tool(schema: dict[str, Any]) -> dict[str, Any]:
    """Do the same for a tool's input, where an optional field can stay optional."""
    try:
        return _strict(schema, schema, [0], close=False)
    except (_Inexpressible, RecursionError):
        return plain(schema)


def _strict(node: Any, root: Any, visited: list[int], *, close: bool) -> dict[str, Any]:
    visited[0] += 1
    if not isinstance(node, dict) or "allOf" in node or "prefixItems" in node or visited[0] > 5000:
        raise _Inexpressible
    if "$id" in node:
        root = node
    if "$ref" in node:
        return _strict(_target(node["$ref"], root), root, visited, close=close)
    result = {key: node[key] for key in _KEPT if key in node}
    if "const" in node:
        result["enum"] = [node["const"]]
    if "type" not in result:
        if options := node.get("anyOf") or node.get("oneOf"):
            return result | {"anyOf": [_strict(option, root, visited, close=close) for option in options]}
        result["type"] = "object" if "properties" in node else _type_of(result.get("enum", []))
    types = result["type"] if isinstance(result["type"], list) else [result["type"]]
    if "object" in types:
        fields = {name: field for name, field in node.get("properties", {}).items() if field is not False}
        if not fields or not set(node.get("required", [])) <= fields.keys():
            raise _Inexpressible
        result["properties"] = {name: _strict(field, root, visited, close=close) for name, field in fields.items()}
        result["required"] = list(fields if close else node.get("required", []))
        if close or (node.get("additionalProperties") is False and "patternProperties" not in node):
            result["additionalProperties"] = False
    if "array" in types:
        result["items"] = _strict(node.get("items"), root, visited, close=close)
    return result


def _type_of(choices: list[Any]) -> str | list[str]:
    if not choices or any(type(choice) not in _SCALARS for choice in choices):
        raise _Inexpressible
    types = list(dict.fromkeys(_SCALARS[type(choice)] for choice in choices))
    return types[0] if len(types) == 1 else types


def _target(reference: str, root: Any) -> Any:
    if not reference.startswith("#/"):
        raise _Inexpressible
    for part in reference[2:].split("/"):
        root = root.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(root, dict) else None
    return root
