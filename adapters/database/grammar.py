"""What the guard must know of a dialect's SQL, and what it hands back."""

from collections.abc import Callable
from typing import NamedTuple

from overlay.contract import QueryError

from .relation import Relation


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Free of side effects in every dialect that has them.
COMMON_FUNCTIONS = words("""
    abs acos array_agg ascii asin atan atan2 avg bit_and bit_length bit_or bool_and bool_or cast cbrt ceil ceiling
    char_length character_length chr coalesce concat concat_ws corr cos cosh cot count covar_pop covar_samp cume_dist
    current_date current_time current_timestamp date date_trunc degrees dense_rank every exp extract first_value floor
    format greatest grouping json_array json_object lag last_value lead least left length ln localtime localtimestamp
    log log10 log2 lower lpad ltrim max md5 min mod now nth_value ntile nullif octet_length percent_rank
    percentile_cont percentile_disc pi position pow power radians random rank regexp_count regexp_instr regexp_like
    regexp_replace regexp_substr regr_intercept regr_slope repeat replace reverse right round row_number rpad rtrim
    sign sin sinh split_part sqrt starts_with stddev stddev_pop stddev_samp string_agg strpos substr substring sum tan
    tanh translate trim trunc unnest upper var_pop var_samp variance width_bucket
""")


class Grammar(NamedTuple):
    """The patterns must end each token exactly where the server does."""

    parser: str  # sqlglot's name for the dialect.
    functions: frozenset[str]  # All that may be called, table functions too, in lower case.
    string: str = r"'(?:[^']|'')*'"
    quoted_name: str = r'"(?:[^"]|"")*"'
    line_comment: str = r"--[^\r\n]*"
    symbols: str = "(),.;*/+-<>=!|%[]"  # Any other punctuation is refused.
    fold: Callable[[str], str] = str.lower  # How the server reads a table's name without quotes...
    fold_quoted: Callable[[str], str] = str.lower  # ...and with them. `str` keeps the case.
    builtin_tables: frozenset[str] = frozenset()  # Harmless ones, such as `dual`.


class Statement(NamedTuple):
    """A SELECT that the guard has passed."""

    sql: str  # With no comment and no closing semicolon.
    relations: list[Relation]  # Those that it names.
    calls: frozenset[str]  # The words before a `(`, folded.
    fields: frozenset[str]  # The words after a dot, folded.


def not_allowed(function: str) -> QueryError:
    return QueryError(
        f"the function {function!r} is not among those that a query may call",
        "Only built-in functions that compute a value are. The root .sql/ has DuckDB's.",
    )
