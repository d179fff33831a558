import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from datetime import date
from decimal import Decimal

import pytest
import zstandard
from hypothesis import example, given
from hypothesis import strategies as st

from overlay.contract import QueryError
from overlay.contract.datafiles import title_of, unique_names

from .support import Saved

CLEAN = "id,name,zip,amount,day\n1,Zoë,01234,1234.50,2024-01-15\n2,Ann,90210,-5.25,2024-02-03\n"
ROWS = [
    {"id": 1, "name": "Zoë", "zip": "01234", "amount": Decimal("1234.5"), "day": "2024-01-15"},
    {"id": 2, "name": "Ann", "zip": "90210", "amount": Decimal("-5.25"), "day": "2024-02-03"},
]
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)
ONE = '{"id":1,"name":"Zoë","zip":"01234","amount":1234.50,"day":"2024-01-15"}'
TWO = '{"id":2,"name":"Ann","zip":"90210","amount":-5.25,"day":"2024-02-03"}'
CELLS = [list(ROWS[0]), [1, "Zoë", "01234", 1234.5, date(2024, 1, 15)], [2, "Ann", "90210", -5.25, date(2024, 2, 3)]]
PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstandard.compress}


def dated(first, second):
    return CLEAN.replace("2024-01-15", first).replace("2024-02-03", second)


SAME = {
    "clean.csv": CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "no-last-newline.csv": CLEAN.strip(),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "windows.csv": CLEAN.encode("cp1252"),
    "unicode-text.tsv": CLEAN.replace(",", "\t").encode("utf-16"),
    "pipes.csv": CLEAN.replace(",", "|"),
    "spaced.csv": CLEAN.replace(",", ", "),
    "declared.csv": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimal-comma.csv": CLEAN.replace(",", ";").replace(".", ",").replace("1234,", "1.234,"),
    "thousands.csv": CLEAN.replace("1234.50", '"1,234.50"').replace("-5.25", "(5.25)"),
    "day-first.csv": dated("15/01/2024", "03/02/2024"),
    "month-first.csv": dated("1/15/24", "2/3/24"),
    "dots.csv": dated("15.01.2024", "03.02.2024"),
    "month-names.csv": dated("15 Jan 2024", '"February 3, 2024"'),
    "empty-rows.csv": f"\n\n{HEADER}\n{FIRST},,,,\n{SECOND}\n\n",
    "title.csv": f"Orders, by day\n\n{CLEAN}",
    "details-above.csv": f"Report:,Orders,,,\nMade:,2024-03-01,,,\n{CLEAN}",
    "units.csv": f"{HEADER},,,[EUR],\n{FIRST}{SECOND}",
    "total.csv": f"{CLEAN}Total,,,1229.25,\n\nSource: the shop\n",
    "joined.csv": HEADER + FIRST + HEADER + SECOND,
    "joined-marks.csv": f"\ufeff{HEADER}{FIRST}\ufeff{HEADER}{SECOND}",
    "comment.csv": f"# Made by a, b, c, d, and e\n{CLEAN}",
    "padded.csv.xz": lzma.compress(f"{HEADER}{FIRST}".encode()) + bytes(4) + lzma.compress(SECOND.encode()),
    "trailing-separators.csv": CLEAN.replace("\n", ",\n"),
    "fenced.csv": f"```csv\n{CLEAN}```\n",
    "array.json": f"[\n {ONE},\n {TWO}\n]".replace('",', '",\n'),
    "wrapped.json": f'{{"count": 2, "data": [{ONE}, {TWO}]}}',
    "lax.json": f"// Orders\n[{ONE}, {TWO},]",
    "lines.json": f"{ONE}\n{TWO}\n",
    "fenced.json": f"```json\n[{ONE}, {TWO}]\n```\n",
    "utf-16.json": f"[{ONE}, {TWO}]".encode("utf-16"),
    "clean.jsonl": f"{ONE}\n{TWO}\n",
    "untidy.jsonl": f"\ufeff{ONE}\r\n\r\n{TWO}",
    "clean.xlsx": {"Orders": CELLS, "Sheet2": []},
    "offset.xlsx": {"Orders": [[], [None, "Orders"], [], *([None, *row] for row in CELLS)]},
    **{f"packed.csv.{suffix}": pack(CLEAN.encode()) for suffix, pack in PACKERS.items()},
}


@pytest.fixture
def save(tmp_path):
    return lambda name, content, **conventions: Saved(tmp_path / name, content, **conventions)


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_reads_as_the_clean_one(save, name):
    saved = save(name, SAME[name])
    assert saved.rows() == ROWS
    assert saved.facts().startswith("2 rows, 5 columns")


ROWS_OF = {
    "hash.csv": ("# of items,name\nfew,Ann\n", [{"# of items": "few", "name": "Ann"}]),
    "pandas.csv": (",0,1\n0,5,7\n", [{"column1": 0, "0": 5, "1": 7}]),
    "months.csv": ("name,1,2,3\nAnn,5,6,7\n", [{"name": "Ann", "1": 5, "2": 6, "3": 7}]),
    "counting.csv": ("1,2,3\n", [{"column1": 1, "column2": 2, "column3": 3}]),
    "cr-cr-lf.csv": ("a,b\r\r\nAnn,3\r\r\nBo,\r\r\n", [{"a": "Ann", "b": 3}, {"a": "Bo", "b": None}]),
    "bare-quotes.tsv": ('a\tb\n1\t"Al" Lee\n2\t"Bo"\n', [{"a": 1, "b": '"Al" Lee'}, {"a": 2, "b": '"Bo"'}]),
    "one-column.tsv": ("a\nLee, Bo\nWu, Al\n", [{"a": "Lee, Bo"}, {"a": "Wu, Al"}]),
    "nul.csv": ("a,b\n1,x\0\n", [{"a": 1, "b": "x\0"}]),
    "last-byte.csv": ("a,b\n1,café".encode("cp1252"), [{"a": 1, "b": "café"}]),
    "half-pair.jsonl": (r'{"a":"\ud83d\ude00 \\ud83d \ud83d"}', [{"a": r"😀 \ud83d \ud83d"}]),
    "stored-and-typed.xlsx": ({"S": [["a"], [1.234], ["1,5"]]}, [{"a": "1.234"}, {"a": "1,5"}]),
    "typed.xlsx": ({"S": [["a", "b"], ["1.234", "0,5"]]}, [{"a": 1234, "b": Decimal("0.5")}]),
}


@pytest.mark.parametrize("name", ROWS_OF)
def test_no_row_is_lost_and_no_value_changed(save, name):
    content, rows = ROWS_OF[name]
    assert save(name, content).rows() == rows


@pytest.mark.parametrize("suffix", PACKERS)
def test_joined_archives_are_read_whole_or_refused(save, suffix):
    first, second = (PACKERS[suffix](text) for text in (b"a\n" + (b"x" * 999 + b"\n") * 3000, b"y\n"))
    assert save(f"a.csv.{suffix}", first + second).column("a") == ["x" * 999] * 3000 + ["y"]
    with pytest.raises(QueryError, match="damaged"):
        save(f"b.csv.{suffix}", first + b"?" + second[1:]).rows()


REFUSED = {
    "narrow-header.csv": ("name,city\nLee, Bo,Rome\n", "row 2 has 3 cells"),
    "cut-quote.tsv": ('a\tb\n1\t"x"\n2\t"y', "quotes do not pair up"),
    "unmarked-utf-16.csv": ("a,b\n1,2\n".encode("utf-16-le"), "`encoding`"),
    "empty.csv": ("", "it is empty"),
    "ragged.csv": (CLEAN + "3,Lee, Bo,1,2,2024-01-01\n", "row 4 has 6 cells"),
    "one-column.csv": ("name\nAnn\nLee, Bo\nCy\n", "row 3 has 2 cells"),
    "open-quote.csv": (CLEAN + '3,"Bo,1,2,\n', "quotes do not pair up"),
    "cyrillic.csv": ("a,b\nЖильцы,1\n".encode("cp1251"), "`encoding`"),
    "mixed.csv": (CLEAN.encode() + FIRST.encode("cp1252"), "unknown or mixed"),
    "dates.csv": ("a,b\n01/02/2024,1\n", "'01/02/2024' in column 'a'.*`date_order`"),
    "numbers.csv": ("a;b\n1.234;x\n", "'1.234' in column 'a'.*`decimal`"),
    "numbers.tsv": ("a\tb\n1,234\tx\n", "`decimal`"),
    "both-marks.csv": ('a,b\n1.234,"0,5"\n', "`decimal`"),
    "cut.jsonl": (f"{ONE}\n{TWO}\n{ONE[:20]}", "line 3"),
    "deep.json": ("[" * 100_000, "recursion"),
    "text.xlsx": (CLEAN, "is not xlsx"),
    "text.parquet": (CLEAN, "text.parquet cannot be read"),
    **{f"cut.csv.{suffix}": (pack(CLEAN.encode())[:-6], "cut short") for suffix, pack in PACKERS.items()},
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_cause(save, name):
    content, cause = REFUSED[name]
    saved = save(name, content)
    with pytest.raises(QueryError) as refusal:
        assert saved.tables[0].columns
        saved.rows()
    assert re.search(cause, f"{refusal.value} {refusal.value.remedy}")


def test_settings_and_other_columns_settle_what_is_ambiguous(save):
    text = "day;size;city\n01/02/2024;1.234;Москва\n".encode("cp1251")
    saved = save("a.csv", text, encoding="cp1251", decimal=",", date_order="mdy")
    assert saved.rows() == [{"day": "2024-01-02", "size": 1234, "city": "Москва"}]
    assert save("b.csv", "a;b;c;d\n01/02/2024;13/02/2024;1.234;0,5\n").rows("a", "c") == [
        {"a": "2024-02-01", "c": 1234}
    ]
    assert save("c.csv", "a,b\n01/02/2024,7\n").column("b") == [7]


@pytest.mark.parametrize("cell", ["007", "+4915112345678", "12E3", "192.168.100.200", "2024-02-31", "24-01-15", "1\n2"])
def test_what_only_looks_like_a_value_stays_text(save, cell):
    assert save("a.csv", f'a,b\n"{cell}",x\n').column("a") == [cell]


def test_the_description_owns_up_to_what_was_assumed(save):
    assert save("a.csv", SAME["total.csv"]).facts() == "2 rows, 5 columns, 1 note below left out, total row left out"
    assert save("b.csv", FIRST + SECOND).facts() == "2 rows, 5 columns, no header"
    assert "Windows-1252" in save("c.csv", SAME["windows.csv"]).facts()
    assert "column 2 is text" in save("d.csv", "a,b\nx,12 kg\ny,7 kg\n").facts()
    assert "not readable" in save("e.csv", "").facts()


def test_a_row_called_total_that_is_no_sum_stays(save):
    assert save("a.csv", "firm,sales\nShell,3\nBP,4\nTotal,5\n").column("sales") == [3, 4, 5]


def test_names_of_columns_are_unique(save):
    assert list(save("a.csv", ",a,A,a_2,50%\nv,w,x,y,z\n").rows()[0]) == ["column1", "a", "A_3", "a_2", "50%"]


def edited(workbook, pattern, replacement):
    """With its sheet's XML as another program writes it."""
    data = io.BytesIO()
    with zipfile.ZipFile(workbook.file.path) as old, zipfile.ZipFile(data, "w") as new:
        for name in old.namelist():
            xml = old.read(name).decode()
            new.writestr(name, re.sub(pattern, replacement, xml) if "worksheets" in name else xml)
    return data.getvalue()


@pytest.mark.parametrize(
    "edit",
    [
        ("^", ""),
        (r'<c (r="\w+") ([^>]*)>', r"<c \2 \1>"),
        (r"(</?)(?=\w)|(xmlns)(?==)", lambda m: "xmlns:x" if m[2] else f"{m[1]}x:"),
    ],
    ids=["plain", "attribute-order", "prefixed"],
)
def test_errors_and_uncalculated_formulas_in_a_sheet_are_not_lost(save, edit):
    rows = [[], [None, "a", "b"], [None, 1, "#DIV/0!"], [None, 2, "=B4*2"], [None, 3, 4]]
    assert save("b.xlsx", edited(save("a.xlsx", {"S": rows}), *edit)).column("b") == ["#DIV/0!", "=B4*2", "4"]


def test_a_number_stored_in_a_sheet_is_never_read_as_thousands(save):
    saved = save("a.xlsx", {"S": [["a", "b"], [1.234, "0,5"], [1e-07, "1,5"]]}, decimal=",")
    assert saved.column("a") == [Decimal("1.234"), Decimal("1e-07")]


def test_a_stray_far_cell_is_refused_before_the_sheet_fills_memory(save):
    far = edited(save("a.xlsx", {"S": [["a"], ["x"]]}), '<c r="A2"', '<c r="ZZ50000"')  # It still states A1:A2.
    with pytest.raises(QueryError, match="spans over"):
        save("b.xlsx", far).rows()


@pytest.mark.parametrize(
    ("name", "text", "title"),
    [
        ("a.md", "---\ntitle: 'Refunds'\ndescription: >\n  Who pays\n---\n# Other\n", "Refunds: Who pays"),
        ("a.md", "# Refunds\r\n\r\n![x](y)\r\n\r\nHow [we](u) pay\r\nback. More.", "Refunds: How we pay back."),
        ("a.rst", "=====\nSetup\n=====\n\nInstall it. Then run.", "Setup: Install it."),
        ("a.py", '#!/bin/python\n"""Sends mail."""\n', "Sends mail."),
        ("a.html", "<title>Q&amp;A</title>", "Q&A"),
        ("a.bin", "\0\1", ""),
        ("a.csv", SAME["title.csv"], "id, name, zip, amount, day"),
    ],
)
def test_titles(save, name, text, title):
    assert title_of(save(name, text).file) == title


words = st.text(st.sampled_from("xé,;|\t\"'\n\r %\\"), max_size=8).map("w{}".format)


@given(st.lists(st.tuples(st.integers(), words, words), min_size=1, max_size=8), st.sampled_from(",;\t|"))
@example([(1, "w = 1;\nb = 2;\nc = 3;\nd = 4;", "w")], ",")
@example([(0, "w\t\r\t;", "w\r\t;")], ",")
def test_any_written_table_reads_back(tmp_path_factory, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("n", "a", "b"), *rows])
    saved = Saved(tmp_path_factory.mktemp("table") / "a.csv", text.getvalue())
    assert [tuple(row.values()) for row in saved.rows()] == rows


@given(st.sets(st.text("aA_-. ", min_size=1, max_size=3)))
def test_names_never_clash(stems):
    names = unique_names({stem + end: [stem, stem + end] for stem in stems for end in (".csv", ".json")})
    assert len({name.lower() for name in names.values()}) == len(names)
