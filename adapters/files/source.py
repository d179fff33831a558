"""The `files` source and its settings."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from overlay.contract import Context, Directory, Snapshot, Source, SourceConfig, SourceError, Table
from overlay.contract.datafiles import Conventions

from .fence import Fence, Found
from .nodes import LocalFolder, Site


class FilesConfig(SourceConfig, kw_only=True):
    path: Path
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{self.encoding!r} is not an encoding such as cp1250 or shift_jis") from None


class FilesSource(Source):
    Config = FilesConfig
    kind = "local files"
    ttl = Source.LOCAL_TTL

    def __init__(self, config: FilesConfig, context: Context) -> None:
        super().__init__(config, context)
        self.path, self.origin, self.local_paths = config.path, str(config.path), [config.path]
        self.conventions = Conventions(config.encoding, config.decimal, config.date_order)

    def load(self) -> Snapshot:
        """A new root that has read nothing yet, so a load costs the same for a directory of any size."""
        fence = Fence(self.path, self.context.off_limits)
        if any(fence.top.is_relative_to(barred) for barred in self.context.off_limits):
            raise SourceError(f"{self.path} is inside the mount or ctxfs's own folders", "Choose another `path`.")
        try:
            with fence.folder(()) as top:
                found = Found((), os.fstat(top))
        except OSError as error:
            raise SourceError(f"cannot open {self.path}: {error.strerror}", "Set `path` to a directory.") from None
        return Snapshot(LocalFolder(Site(fence, self.conventions), found))

    def tables(self, root: Directory) -> Iterable[Table]:
        assert isinstance(root, LocalFolder)
        return root.all_tables()
