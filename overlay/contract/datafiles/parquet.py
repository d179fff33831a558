"""Parquet, which root SQL reads by itself."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO

from ..lazy import lazy
from ..table import Column
from .content import Content, Shape


class Parquet(Content):
    def shape(self) -> Shape:
        rows, columns = self._footer
        return Shape(rows, [column.name for column in columns])

    def first_names(self) -> Sequence[str]:
        return super().first_names() if self.file.is_packed else self.shape().names

    def columns(self) -> Sequence[Column]:
        return self._footer[1]

    def parquet(self) -> Iterator[bytes]:
        return self.file.chunks()

    @lazy
    def _footer(self) -> tuple[int, list[Column]]:
        import duckdb

        with self._seekable() as stream, duckdb.connect(config={"threads": 1, "memory_limit": "128MB"}) as database:
            path = f"/dev/fd/{stream.fileno()}"
            try:
                [(rows,)] = database.execute(f"select num_rows from parquet_file_metadata('{path}')").fetchall()
                described = database.execute(f"describe from read_parquet('{path}')").fetchall()
            except duckdb.Error as error:
                raise self.file.unreadable(str(error).splitlines()[0].replace(path, self.file.path.name)) from None
        return rows, [Column(name, kind, sql_type=kind) for name, kind, *_ in described]

    @contextmanager
    def _seekable(self) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() if self.file.is_packed else self.file.open() as stream:
            if self.file.is_packed:
                stream.writelines(self.file.chunks())
                stream.flush()
            yield stream
