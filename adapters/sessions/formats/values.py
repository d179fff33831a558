"""JSON values as text that `grep` can search: strings appear as they are, with no escapes."""

import json


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return "\n".join(map(_field, value, value.values()))
    if isinstance(value, list) and value:
        return "\n".join(f"- {as_text(item)}" for item in value)
    return json.dumps(value)


def _field(key: str, value: object) -> str:
    text = as_text(value)
    if "\n" in text or (value and isinstance(value, dict | list)):
        return f"{key}:\n  " + text.replace("\n", "\n  ")
    return f"{key}: {text}"
