"""Builds the sources that a config names. No source is read here."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from overlay.contract import ConfigError, Context, Duration, Options, Secrets, Size, Source, SourceConfig
from overlay.contract.secrets import looks_like_a_key
from overlay.keys import key_for

from .document import BadConfig, Document, KeyPath
from .validate import suggest, validate

STORES_VARIABLE = "CTXFS_STORES"  # A folder for every store, `work/` too.
SOURCE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
RESERVED_NAMES = frozenset(["work", "temp", "system", "information_schema", "pg_catalog"])  # Root SQL has these.
_HARMLESS_KEYS = {"description", "path", "paths", "projects", "repos"}
_HARMLESS_VARIABLE = re.compile(r"HOME|LOGNAME|PATH|PWD|TMPDIR|USER|XDG_\w+")
_AGENT_FOLDERS = {".claude", ".codex", ".gemini", ".pi", "opencode"}
_SECRET_KEY = re.compile(r"(^|[_-])(token|secret|password|api_?-?key|authorization|cookie)$", re.IGNORECASE)


class SqlLimits(Options, kw_only=True):
    time_limit: Duration = Duration(60)
    memory_limit: Size = Size(2 * 2**30)
    result_limit: Size = Size(256 * 2**20)


class TopLevel(Options, kw_only=True):
    sources: dict[str, Any]
    work: Path | None = None
    pass_env: list[str] = msgspec.field(default_factory=list)
    history_size: Size = Size(2**30)
    cache_size: Size = Size(2 * 2**30)
    sql: SqlLimits = msgspec.field(default_factory=SqlLimits)


@dataclass(frozen=True)
class Mounted:
    """A source, with what the owner said of it."""

    name: str
    source: Source
    settings: SourceConfig
    fingerprint: str  # Changes with the settings, but for credentials, and with the files that it must not show.

    def is_same_as(self, other: "Mounted") -> bool:
        return (self.settings, self.fingerprint) == (other.settings, other.fingerprint)


@dataclass(frozen=True)
class Config:
    key: str  # Names this config's stores and mounts.
    sources: Sequence[Mounted]
    cache_dir: Path
    data_dir: Path
    cache_size: int
    secrets: Secrets
    mtime: float
    work_dir: Path
    history_size: int = 2**30
    sql: SqlLimits = field(default_factory=SqlLimits)
    credential_variables: frozenset[str] = frozenset()  # What `ctxfs run` withholds.
    path: Path | None = None
    stamp: tuple[int, int] = (0, 0)  # The file's mtime and size.


def load_config(path: Path, secrets: Secrets | None = None, *, with_sources: bool = True) -> Config:
    """A command that needs only `work/` goes without the sources, and so without their credentials."""
    try:
        status, text = path.stat(), path.read_bytes()
    except OSError as error:
        raise BadConfig(
            f"Cannot read {path}: {error.strerror}. Name a config with -c FILE, or run `ctxfs init`."
        ) from None
    real = path.resolve()
    document = Document(str(path), text, skip=() if with_sources else ("sources",))
    config = build(document, str(real), real.parent, status.st_mtime, secrets)
    return replace(
        config,
        sources=list(_kept_from_each_other(config.sources, real)),
        path=real,
        stamp=(status.st_mtime_ns, status.st_size),
    )


def _kept_from_each_other(sources: Sequence[Mounted], config: Path) -> Iterator[Mounted]:
    """No source shows the config, which may hold credentials, or a file in which another source hides something."""
    private = [config, *(path for mounted in sources for path in mounted.source.private_paths)]
    for mounted in sources:
        mounted.source.context.off_limits.extend(private)
        above = [os.path.realpath(path) for path in mounted.source.local_paths]
        below = [path for path in private if any(map(path.is_relative_to, above))]
        yield replace(mounted, fingerprint=key_for(f"{mounted.fingerprint}{below}"))


def config_for(targets: Sequence[str]) -> Config:
    """The config that `--source URL_OR_PATH` options stand for."""
    sources: dict[str, Any] = {}
    for target in targets:
        if "://" in target:
            stem, source = Path(urlsplit(target).path).stem, {"type": "database", "url": target}
        elif not (path := Path(target).expanduser().resolve()).exists():
            raise BadConfig(f"--source {target}: no such file or directory.")
        else:
            stem, source = path.stem, _local_source(path)
        name = base = re.sub(r"[^a-z0-9]+", "_", stem.lower()).strip("_")[:36] or "data"
        while name in sources or name in RESERVED_NAMES:
            name = f"{base}_{len(sources) + 1}"
            base = name
        sources[name] = source
    text = json.dumps({"sources": sources}, ensure_ascii=False)
    return build(Document("--source", text.encode()), Secrets().scrub(text), Path.cwd(), 0)


def _local_source(path: Path) -> dict[str, Any]:
    if _AGENT_FOLDERS & set(path.parts):
        return {"type": "sessions", "paths": [str(path)]}
    if path.is_file():
        with open(path, "rb") as file:
            if re.match(rb"(?s)SQLite format 3|.{8}DUCK", file.read(16)):
                return {"type": "database", "url": str(path)}
    return {"type": "files", "path": str(path)}


def build(document: Document, identity: str, base_dir: Path, mtime: float, secrets: Secrets | None = None) -> Config:
    if not isinstance(document.value, dict):
        raise document.error((), "expected a mapping that starts with `sources:`.")
    top = validate(document, (), document.value, TopLevel, base_dir)
    key = key_for(identity)
    cache_dir = _xdg("XDG_CACHE_HOME", ".cache") / key
    data_dir = _xdg("XDG_DATA_HOME", ".local/share") / key
    work_dir = ((None if os.environ.get(STORES_VARIABLE) else top.work) or data_dir / "work").resolve()
    secrets = secrets or Secrets()
    sources: list[Mounted] = []
    for name, raw in top.sources.items():
        if name.lower() in {*RESERVED_NAMES, *(other.name.lower() for other in sources)}:
            raise document.error(("sources", name), "this name is taken. Choose another.")
        context = Context(name, base_dir, cache_dir / "sources" / name, data_dir / "sources" / name, Secrets(secrets))
        context.off_limits.extend([cache_dir.parent.resolve(), data_dir.parent.resolve(), work_dir])
        for secret in _secrets_in(document, raw, ("sources", name)):
            context.secrets.add(secret)
        sources.append(_mount(document, raw, context))
        for path in sources[-1].source.local_paths:  # Its marks of origin and its locks would be bypassed.
            if Path(os.path.realpath(path)).is_relative_to(work_dir):
                raise document.error(("sources", name), f"{path} is inside work/, which no source may be. Move it.")
    withheld = frozenset(_credential_variables(document, secrets)).difference(top.pass_env)
    return Config(
        key,
        sources,
        cache_dir,
        data_dir,
        int(top.cache_size),
        secrets,
        mtime,
        work_dir,
        int(top.history_size),
        top.sql,
        withheld,
    )


def _mount(document: Document, raw: Any, context: Context) -> Mounted:
    path = ("sources", context.name)
    if not SOURCE_NAME.fullmatch(context.name):
        raise document.error(path, "a source's name is up to 40 letters, digits, _ and -.")
    if not isinstance(raw, dict) or "type" not in raw:
        raise document.error(path, f"a source needs a `type`. {suggest('', installed_adapters())}")
    if (kind := str(raw["type"])) not in installed_adapters():
        raise document.error((*path, "type"), f"unknown type {kind!r}. {suggest(kind, installed_adapters())}")
    adapter: type[Source] = installed_adapters()[kind].load()
    settings = validate(document, path, raw, adapter.Config, context.base_dir)
    if settings.trust == "trusted" and not adapter.may_be_trusted:
        raise document.error((*path, "trust"), f"a {kind} source is always untrusted. Remove this key.")
    try:
        source = adapter(settings, context)
    except ConfigError as error:
        raise document.error((*path, *error.key), context.secrets.scrub(str(error))) from None
    return Mounted(context.name, source, settings, key_for(context.secrets.scrub(repr(raw))))


def _secrets_in(document: Document, value: Any, path: KeyPath) -> Iterator[str]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _secrets_in(document, item, (*path, step))
    elif isinstance(value, str):
        if _SECRET_KEY.search(str(path[-1])):
            yield value
        for variable in document.variables.get(path, ()):
            held = os.environ.get(variable, "")
            if _SECRET_KEY.search(variable) or looks_like_a_key(variable, held):
                yield held


def _credential_variables(document: Document, secrets: Secrets) -> Iterator[str]:
    """Any that a source's settings use, unless plainly harmless, and any other that holds one of their secrets."""
    for path, names in document.variables.items():
        if path[:1] == ("sources",) and not _HARMLESS_KEYS.intersection(path[2:3]):
            yield from (name for name in names if not _HARMLESS_VARIABLE.fullmatch(name))
    for name, value in os.environ.items():
        if any(value == secret or (len(secret) >= 12 and secret in value) for secret in secrets.spellings):
            yield from () if _HARMLESS_VARIABLE.fullmatch(name) else [name]
    if any(source["type"] == "database" for source in document.value["sources"].values()):
        yield from ("PGPASSWORD", "MYSQL_PWD")  # Drivers read these by themselves.


@cache
def installed_adapters() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in sorted(entry_points(group="ctxfs.adapters"))}


def _xdg(variable: str, default: str) -> Path:
    if stores := os.environ.get(STORES_VARIABLE):
        return Path(stores, variable.split("_")[1].lower()).absolute()
    return Path(os.environ.get(variable) or Path.home() / default).absolute() / "ctxfs"
