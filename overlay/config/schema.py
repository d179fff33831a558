"""The JSON Schema of `mounts.yaml`, made from the config's types. `python -m overlay.config.schema` ships it anew."""

import json
from pathlib import Path
from typing import Any

from msgspec import NODEFAULT, inspect

from overlay.contract import Duration, Size, Source, SourceConfig

from .loader import SOURCE_NAME, TopLevel, installed_adapters

SHIPPED = Path(__file__).with_name("mounts.schema.json")

Schema = dict[str, Any]

_VARIABLE = {"type": "string", "pattern": r"\$\{"}  # It may stand for any single value.
_SCALARS = {inspect.IntType: "integer", inspect.FloatType: "number", inspect.BoolType: "boolean"}


def built_in_adapters() -> dict[str, type[Source]]:
    return {
        name: entry.load()
        for name, entry in installed_adapters().items()
        if entry.module.startswith("overlay_adapters.")
    }


def generate() -> Schema:
    """Of a plugin's source, only the keys that every source takes are checked."""
    known: dict[str, Schema] = {}
    adapters = built_in_adapters()
    source: Schema = _mapping(inspect.type_info(SourceConfig), known) | {"additionalProperties": True}
    source["properties"]["type"] = {"type": "string", "examples": list(adapters)}
    source["allOf"] = [
        {
            "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
            "then": _schema(inspect.type_info(adapter.Config), known),
        }
        for name, adapter in adapters.items()
    ]
    top = _mapping(inspect.type_info(TopLevel), known)
    names = {"pattern": f"^{SOURCE_NAME.pattern}$"}
    top["properties"]["sources"] = {"type": "object", "propertyNames": names, "additionalProperties": source}
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "ctxfs config", **top, "definitions": known}


def _schema(kind: inspect.Type, known: dict[str, Schema]) -> Schema:
    match kind:
        case inspect.StructType(cls=cls):
            known[cls.__name__] = _mapping(kind, known)
            return {"$ref": f"#/definitions/{cls.__name__}"}
        case inspect.UnionType():
            members = [_schema(member, known) for member in kind.types if not isinstance(member, inspect.NoneType)]
            members += [{"type": "null"}] * kind.includes_none
            return {"anyOf": members}
        case inspect.CollectionType():
            return {"type": "array", "items": _schema(kind.item_type, known)}
        case inspect.DictType():
            return {"type": "object", "additionalProperties": _schema(kind.value_type, known)}
        case inspect.LiteralType():
            return {"anyOf": [{"enum": list(kind.values)}, _VARIABLE]}
        case inspect.CustomType(cls=cls) if issubclass(cls, Duration | Size):
            return {"type": ["string", "number"], "pattern": r"^\s*\d|\$\{", "description": f"Takes {cls.example}."}
        case inspect.StrType() | inspect.CustomType():
            return {"type": "string"}
        case inspect.AnyType():
            return {}
    return _VARIABLE | {"type": [_SCALARS[type(kind)], "string"]}


def _mapping(kind: inspect.Type, known: dict[str, Schema]) -> Schema:
    assert isinstance(kind, inspect.StructType)
    tag = {kind.tag_field: {"const": kind.tag}} if kind.tag_field else {}
    properties: Schema = dict(tag)
    for field in kind.fields:
        has_default = field.default is not NODEFAULT and type(field.default) in (str, int, bool) and field.default != ""
        properties[field.encode_name] = _schema(field.type, known) | ({"default": field.default} if has_default else {})
    required = [*tag, *(field.encode_name for field in kind.fields if field.required)]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


if __name__ == "__main__":
    SHIPPED.write_text(json.dumps(generate(), indent=1) + "\n")
