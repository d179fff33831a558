"""An example adapter: the manuals of the Python modules that the config names."""

import pydoc

from overlay.contract import Context, Directory, Document, Snapshot, Source, SourceConfig, SourceError


class ManualsConfig(SourceConfig, kw_only=True):
    modules: list[str]


class Manual(Document):
    def __init__(self, name: str) -> None:
        self.module = pydoc.locate(name)
        if self.module is None:
            raise SourceError(f"there is no module {name!r}", "Install it, or take it out of `modules`.")
        self.name = f"{name}.txt"
        self.title = pydoc.getdoc(self.module).partition("\n")[0]

    def text(self) -> str:
        return pydoc.plain(pydoc.render_doc(self.module))


class Shelf(Directory):
    about = "One manual for each Python module."

    def __init__(self, names: list[str]) -> None:
        self.manuals = [Manual(name) for name in sorted(set(names))]

    def children(self) -> list[Manual]:
        return self.manuals


class ManualsSource(Source):
    Config = ManualsConfig
    kind, origin = "Python manuals", "pydoc"

    def __init__(self, config: ManualsConfig, context: Context) -> None:
        super().__init__(config, context)
        self.names = config.modules

    def load(self) -> Snapshot:
        return Snapshot(Shelf(self.names))
