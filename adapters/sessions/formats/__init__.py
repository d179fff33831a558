"""One parser for each format, by name. The first that recognises a file reads it."""

from .claude_code import ClaudeCode
from .kinds import Bundle, Log

LOGS: dict[str, type[Log]] = {log.name: log for log in [ClaudeCode]}
BUNDLES: dict[str, type[Bundle]] = {}
