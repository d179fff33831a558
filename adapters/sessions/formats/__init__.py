"""One parser for each format, by name. The first that recognises a file reads it."""

from .api_messages import MessageLines, MessageList
from .atif import Atif
from .chatgpt import ChatGpt
from .claude_ai import ClaudeAi
from .claude_code import ClaudeCode
from .codex import Codex
from .gemini import GeminiDocument, GeminiLog
from .kinds import Bundle, Log
from .opencode import OpenCodeDatabase, OpenCodeExport, OpenCodeStorage
from .pi import Pi

_LOGS: list[type[Log]] = [GeminiLog, ClaudeCode, Codex, Pi, MessageLines]
_BUNDLES: list[type[Bundle]] = [
    *(OpenCodeDatabase, OpenCodeExport, OpenCodeStorage),
    *(GeminiDocument, Atif, ChatGpt, ClaudeAi, MessageList),
]
LOGS = {log.name: log for log in _LOGS}
BUNDLES = {bundle.name: bundle for bundle in _BUNDLES}
