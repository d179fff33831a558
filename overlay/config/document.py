"""YAML as plain values, with variables filled in and the line of every key remembered."""

import os
import re
from typing import Any

import yaml

KeyPath = tuple[str | int, ...]

MAX_VALUES = 200_000  # Aliases can multiply a small file.
MAX_DEPTH = 40
_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_KEYWORD_KEYS = ("type", "trust")  # Of a source. Any letter case will do.


class BadConfig(Exception):
    """The message names the file, the line and the likely fix."""


class Document:
    def __init__(self, name: str, text: bytes, skip: KeyPath = ()) -> None:
        self.name, self.skip = name, skip
        self.lines: dict[KeyPath, int] = {}
        self.variables: dict[KeyPath, list[str]] = {}
        try:
            node = yaml.compose(text, yaml.SafeLoader)
            self.value: Any = self._value(node, ()) if node else None
        except yaml.MarkedYAMLError as error:  # Its own text would quote the line, which may hold a password.
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            hint = " Indent with spaces, not tabs." if "\\t" in str(error.problem) else ""
            problem = re.sub(r"(alias|tag handle) .*", r"\1 (put the value in quotes)", str(error.problem))
            raise BadConfig(f"{name}:{line}: not valid YAML: {problem}.{hint}") from None
        except yaml.reader.ReaderError as error:
            raise BadConfig(f"{name}: not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
        except (ValueError, OverflowError):
            raise BadConfig(f"{name}: a \\U escape is no character. Put text with a \\ in single quotes.") from None
        except RecursionError:
            raise BadConfig(f"{name}: nested more than {MAX_DEPTH} levels deep.") from None

    def error(self, path: KeyPath, message: str) -> BadConfig:
        known = next((path[:n] for n in range(len(path), 0, -1) if path[:n] in self.lines), ())
        where = ".".join(map(str, path)) + ": " if path else ""
        return BadConfig(f"{self.name}:{self.lines.get(known, 1)}: {where}{message}")

    def _value(self, node: yaml.Node, path: KeyPath) -> Any:
        self.lines.setdefault(path, node.start_mark.line + 1)
        if len(path) > MAX_DEPTH or len(self.lines) > MAX_VALUES:
            raise self.error(path[:3], f"over {MAX_DEPTH} levels deep or {MAX_VALUES:,} values long.")
        if path and path == self.skip:
            return {}
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*path, n)) for n, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        assert isinstance(node, yaml.ScalarNode)
        # Only what JSON would also call a number or a boolean is one: `no`, `007` and `12:30` stay text.
        if not node.style and node.value.lower() in _WORDS:
            return _WORDS[node.value.lower()]
        if not node.style and re.fullmatch(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?", node.value):
            return float(node.value) if "." in node.value else int(node.value)
        return self._text(_VARIABLE.sub(lambda match: self.expand(match, path), node.value), path)

    def _text(self, text: str, path: KeyPath) -> str:
        """JSON writes a character such as an emoji as two escapes, which PyYAML leaves apart."""
        joined = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        if re.search(r"[\0\ud800-\udfff]", joined):
            raise self.error(path, "holds a NUL or is not UTF-8. Put text with a \\ in single quotes.")
        return joined

    def _mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = key_node.value
            if not isinstance(key, str):
                raise self.error(path, "a key must be a word. Put quotes around values that hold { or [.")
            key = self._text(key, path)
            self.lines[(*path, key)] = key_node.start_mark.line + 1
            if key in own:
                raise self.error((*path, key), "given twice. Remove or rename one.")
            value = self._value(value_node, (*path, key))
            if key in _KEYWORD_KEYS and len(path) == 2 and isinstance(value, str):
                value = value.lower()
            if key != "<<":
                if value_node.value != "" or value is not None:  # A key with nothing after it is left out.
                    own[key] = value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise self.error((*path, key), "only mappings can be merged.")
                merged = other | merged
        return merged | own

    def expand(self, match: re.Match[str], path: KeyPath) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        self.variables.setdefault(path, []).append(name)
        if default is not None:
            return os.environ.get(name) or default
        if name not in os.environ:
            is_withheld = "CTXFS" in os.environ
            advice = (
                "`ctxfs run` withholds it: read the mount at $CTXFS."
                if is_withheld
                else f"Run `export {name}=...` first."
            )
            raise self.error(path, f"the variable {name} is not set. {advice}")
        return os.environ[name]
