"""Passes a reader's SQL only if it is one SELECT over mounted tables that calls only listed functions.

We cut the text into tokens ourselves, by the server's rules. The parser sees no comment and no escape, and the
server no comment, so the two cannot disagree on what is code.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from overlay.contract import QueryError

from .grammar import Grammar, Statement, not_allowed, words
from .relation import Relation, listed

MAX_CHARACTERS = 1_000_000
ONLY_SELECT = "only one SELECT statement is allowed, and it cannot write or lock"

# Words that stand before `(` without calling anything.
SYNTAX = words("""
    all and any array as between by case cube distinct else escape except exists filter from glob group groups having
    ilike in intersect interval is join lateral like limit materialized not offset on or over range regexp repeatable
    rlike rollup row rows select sets some then to union using values when where zone first next for overlaps
    bernoulli system binary bit char character datetime decimal float numeric time timestamp timestamptz varbinary
    varchar varying div xor
""")
WRITES = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock)

logging.getLogger("sqlglot").setLevel(logging.ERROR)


class Token(NamedTuple):
    kind: str
    text: str
    start: int


class Guard:
    def __init__(self, grammar: Grammar, relations: Sequence[Relation]) -> None:
        self.grammar, self.relations = grammar, relations
        self._pattern = re.compile(
            rf"(?P<space>[ \t\r\n\f]+)|(?P<comment>{grammar.line_comment}|/\*(?:(?!/\*).)*?\*/)"
            rf"|(?P<string>{grammar.string})|(?P<quoted>{grammar.quoted_name})"
            r"|(?P<number>0x[0-9a-fA-F]+|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?![\w$])"
            r"|(?![0-9]|[uU]&['\"]|[eE]')(?P<word>\w[\w$]*)"
            rf"|(?!/\*)(?P<symbol>[{re.escape(grammar.symbols)}])|(?P<unknown>.)",
            re.DOTALL,
        )
        self._by_path: dict[tuple[str, ...], Relation] = {}
        for relation in relations:
            path = tuple(self._name(token) for token in self._tokens(relation.sql) if token.text != ".")
            in_default_schema = grammar.fold_quoted(relation.name) == path[-1]
            for start in range(len(path) if in_default_schema else len(path) - 1):
                self._by_path[path[start:]] = relation

    def check(self, sql: str) -> Statement:
        """Raises QueryError with what is wrong."""
        if len(sql) > MAX_CHARACTERS or re.search(r"[\0\ud800-\udfff]", sql):
            raise QueryError(f"a query must be UTF-8 text of at most {MAX_CHARACTERS:,} characters, with no NUL")
        tokens = []
        for token in self._tokens(sql):
            if token.kind == "unknown":  # At once: each unclosed quote costs a pass over the rest.
                raise QueryError(
                    f"cannot read the query at {sql[token.start : token.start + 20]!r}",
                    "Close each quote and comment. Use plain '...' strings, and no variable or nested comment.",
                )
            tokens.append(token)
        while tokens and tokens[-1].text == ";":
            tokens.pop()
        tree = self._parse(tokens)
        relations = [relation for table in tree.find_all(exp.Table) if (relation := self._relation(table))]
        fields = {self._name(t) for before, t in pairwise(tokens) if before.text == "."}
        return Statement(_spell(tokens), relations, frozenset(self._calls(tokens, tree)), frozenset(fields))

    def _tokens(self, sql: str) -> Iterator[Token]:
        for match in self._pattern.finditer(sql):
            if match.lastgroup not in ("space", "comment"):
                yield Token(str(match.lastgroup), match[0], match.start())

    def _name(self, token: Token) -> str:
        if token.kind != "quoted":
            return self.grammar.fold(token.text)
        return self.grammar.fold_quoted(token.text[1:-1].replace(token.text[-1] * 2, token.text[-1]))

    def _parse(self, tokens: list[Token]) -> exp.Expr:
        for before, token in zip([None, *tokens], tokens, strict=False):
            is_field = before and before.text == "."
            if token.text.lower() in (";", "table", "into") and not is_field:  # `TABLE x` is a SELECT in disguise.
                raise QueryError(ONLY_SELECT)
        try:
            tree = sqlglot.parse_one(_spell(map(_plain, tokens)), self.grammar.parser)
        except sqlglot.errors.SqlglotError as error:
            near = [f" near {each['highlight']!r}" for each in getattr(error, "errors", [])[:1]]
            raise QueryError(f"syntax error{''.join(near)}", ONLY_SELECT.capitalize()) from None
        except RecursionError:
            raise QueryError("the query is nested too deeply", "Name its inner parts in a WITH clause.") from None
        if not isinstance(tree, exp.Query | exp.Values) or tree.find(*WRITES):
            raise QueryError(ONLY_SELECT)
        for type in tree.find_all(exp.DataType):  # These would run the owner's code, or look up any table's name.
            if isinstance(type, exp.ObjectIdentifier) or type.this == exp.DataType.Type.USERDEFINED:
                raise QueryError(f"a query may cast only to built-in types of data, and not to {type.sql()}")
        return tree

    def _calls(self, tokens: list[Token], tree: exp.Expr) -> Iterator[str]:
        aliases = {alias.this.meta.get("start") for alias in tree.find_all(exp.TableAlias) if alias.this}
        for place, token in enumerate(tokens[:-1]):
            if tokens[place + 1].text != "(" or token.kind not in ("word", "quoted") or token.start in aliases:
                continue
            name = self._name(token)
            if place and tokens[place - 1].text == ".":
                raise QueryError(f"call {name}() without a schema")
            is_syntax = token.kind == "word" and name.lower() in SYNTAX
            if not is_syntax and name.lower() not in self.grammar.functions:
                raise not_allowed(name)
            yield name

    def _relation(self, table: exp.Table) -> Relation | None:
        if isinstance(table.this, exp.Func) or table.args.get("rows_from"):
            return None
        path = tuple(map(self._folded, table.parts))
        if len(path) == 1 and (path[0] in self.grammar.builtin_tables or path[0] in self._with_names(table)):
            return None
        if path not in self._by_path:
            names = listed([relation.name for relation in self.relations])
            raise QueryError(f"there is no table {'.'.join(path)!r}. The tables are: {names}")
        return self._by_path[path]

    def _with_names(self, node: exp.Expr) -> Iterator[str]:
        """The names that WITH clauses have defined where this node stands."""
        while parent := node.parent:
            if isinstance(parent, exp.With):
                defined = parent.expressions if parent.recursive else parent.expressions[: node.index or 0]
                if self.grammar.parser == "sqlite":  # There, RECURSIVE goes without saying.
                    defined = parent.expressions
            else:
                clauses = [c for c in parent.args.values() if isinstance(c, exp.With) and c is not node]
                defined = [cte for clause in clauses for cte in clause.expressions]
            yield from (self._folded(cte.args["alias"].this) for cte in defined)
            node = parent

    def _folded(self, name: exp.Expr) -> str:
        return (self.grammar.fold_quoted if name.args.get("quoted") else self.grammar.fold)(name.name)


def _plain(token: Token) -> Token:
    """A string without the characters on which lexers differ."""
    if token.kind != "string":
        return token
    return token._replace(text="'" + re.sub(r"['\"\\]", "_", token.text[1:-1]) + "'")


def _spell(tokens: Iterable[Token]) -> str:
    """Each token in its place, with spaces between."""
    pieces, end = [], 0
    for token in tokens:
        pieces.append(" " * (token.start - end) + token.text)
        end = token.start + len(token.text)
    return "".join(pieces)
