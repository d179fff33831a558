import json
from decimal import Decimal

import openpyxl

from overlay.contract import Scan
from overlay.contract.datafiles import Conventions, LocalFile, describe, tables_in


class Saved:
    """A file, written and then read as a table."""

    def __init__(self, path, content, **conventions):
        if isinstance(content, dict):
            write_workbook(path, content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.file = LocalFile.at(path, conventions=Conventions(**conventions))
        self.tables = tables_in([self.file])

    def rows(self, *columns):
        [table] = self.tables
        lines = b"".join(table.rows(Scan(columns=columns or None))).splitlines()
        return [json.loads(line, parse_float=Decimal) for line in lines]

    def column(self, name):
        return [row[name] for row in self.rows(name)]

    def facts(self):
        return describe(self.file)


def write_workbook(path, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
