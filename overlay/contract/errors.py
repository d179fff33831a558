"""The few errors that cross from an adapter to the tree."""


class SourceError(Exception):
    """The data cannot be had. The message gives the cause, and `remedy` what the owner can do about it."""

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.remedy = remedy


class QueryError(SourceError):
    """The reader's question is wrong or past a limit. The source itself is well."""


class ConfigError(Exception):
    """A setting is wrong. `key` is its path below the source, such as ("resources", 0, "name")."""

    def __init__(self, message: str, key: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.key = key
