"""Turns a preset's few keys into the config of an `http` source."""

import re
from pathlib import Path
from typing import Any

import msgspec
import yaml

from overlay.contract import ConfigError, Context, Duration, SourceConfig

from ..config import HttpConfig
from ..config.auth import check_url
from ..config.client import Rate
from ..source import HttpSource


class PresetConfig(SourceConfig, kw_only=True):
    base_url: str
    full_sync_every: Duration = Duration(3600)
    rate: Rate | None = None

    def files(self) -> list[str]:
        """The preset's YAML file, then any that amend it."""
        return [self.type]

    def values(self) -> dict[str, Any]:
        """What each `${name}` in those files stands for. None leaves its key out."""
        return msgspec.structs.asdict(self)

    def expand(self) -> HttpConfig:
        check_url(self.base_url, "base_url")
        preset, *amendments = (_filled(_read(name), self.values()) for name in self.files())
        client = preset["client"] | {"base_url": self.base_url}
        if self.rate:
            client["rate"] = {"limit": self.rate.limit, "interval": self.rate.interval}
        resources = {resource["name"]: resource for resource in preset["resources"]}
        for amendment in amendments:
            for change in amendment["resources"]:
                old = resources[change["name"]]
                resources[change["name"]] = old | change | {"endpoint": old["endpoint"] | change["endpoint"]}
        common = {key: getattr(self, key) for key in [*SourceConfig.__struct_fields__, "full_sync_every"]}
        whole = common | {"client": client, "resources": list(resources.values())}
        return msgspec.convert(whole, HttpConfig, dec_hook=lambda kind, value: kind(value))


class Preset(HttpSource):
    def __init__(self, config: PresetConfig, context: Context) -> None:
        try:
            expanded = config.expand()
        except ValueError as error:  # The place that msgspec names is in our file, and not in the owner's.
            raise ConfigError(str(error).partition(" - at `")[0]) from None
        super().__init__(expanded, context)


def check_names(names: list[str], pattern: str, key: str, example: str) -> None:
    if not names or not all(re.fullmatch(pattern, name, re.ASCII) for name in names):
        raise ValueError(f"{key} takes a list of one or more names, such as [{example}]")
    if len({name.lower() for name in names}) < len(names):
        raise ValueError(f"{key} lists a name twice")


def _read(name: str) -> Any:
    return yaml.safe_load(Path(__file__).with_name(f"{name}.yaml").read_bytes())


def _filled(template: Any, values: dict[str, Any]) -> Any:
    if isinstance(template, dict):
        filled = {key: _filled(inner, values) for key, inner in template.items()}
        return {key: value for key, value in filled.items() if value is not None or template[key] is None}
    if isinstance(template, list):
        return [_filled(inner, values) for inner in template]
    match = isinstance(template, str) and re.fullmatch(r"\$\{(\w+)\}", template)
    return values[match[1]] if match else template
