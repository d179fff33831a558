"""What a tool call does, as far as its name and arguments tell."""

import re
import shlex

from ..model import Call
from .fields import fields, string
from .jsonl import MALFORMED, decode_any
from .values import as_text

_SHELLS = {"bash", "shell", "shell_command", "local_shell", "exec_command", "run_shell_command"}
_SHELLS |= {"execute_bash", "bash_command"}
_EDITORS = {"edit", "multiedit", "write", "write_file", "replace", "str_replace_editor", "str_replace_based_edit_tool"}
_WEB = re.compile(r"(google_)?web_?(search|fetch)|(browser|web)(\..*)?")
_MCP = re.compile(r"mcp__(.+?)__|mcp_([^_]+)|read_mcp_resource")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)


def embedded(value: object) -> object:
    """The object that a string holds as JSON, or else the value as it is."""
    if isinstance(value, str) and value.startswith("{"):
        try:
            return decode_any(value.encode(errors="surrogatepass"))
        except MALFORMED:
            pass
    return value


def call(call_id: object, tool: object, arguments: object, server: object = None) -> Call:
    arguments = embedded(arguments)
    made = Call(string(call_id), string(tool), "" if arguments is None else as_text(arguments))
    name, given = made.tool.lower(), fields(arguments)
    if server:
        made.origin = f"MCP {server}"
    elif name in _SHELLS:
        made.command = _command(given.get("command") or given.get("cmd") or given.get("keystrokes"))
    elif name in _EDITORS and given.get("command") != "view":
        made.changes = string(given.get("file_path") or given.get("filePath") or given.get("path"))
    elif match := _MCP.match(made.tool):
        made.origin = f"MCP {match[1] or match[2] or 'resource'}"
    elif _WEB.fullmatch(name):
        made.origin = "web"
    if "patch" in name or "apply_patch" in made.command:
        patch = made.command or string(given.get("input") or given.get("patchText") or made.arguments)
        made.changes = "\n".join(_PATCHED.findall(patch))
    return made


def _command(command: object) -> str:
    match command:
        case [_, "-c" | "-lc", str(script)]:
            return script
        case list():
            return shlex.join(map(str, command))
    return string(command)
