"""MySQL's SQL, under the `sql_mode` that every session sets."""

import re

from overlay.contract import QueryError

from ..grammar import COMMON_FUNCTIONS, Grammar, words

FUNCTIONS = words("""
    adddate addtime against any_value bin bin_to_uuid bit_count bit_xor conv convert convert_tz crc32 curdate curtime
    date_add date_format date_sub datediff day dayname dayofmonth dayofweek dayofyear elt field find_in_set from_base64
    from_days from_unixtime group_concat hex hour if ifnull inet6_aton inet6_ntoa inet_aton inet_ntoa insert instr
    isnull json_arrayagg json_contains json_contains_path json_depth json_exists json_extract json_keys json_length
    json_objectagg json_overlaps json_query json_quote json_search json_type json_unquote json_valid json_value
    last_day lcase locate makedate maketime match median microsecond mid minute month monthname oct ord period_add
    period_diff quarter quote rand sec_to_time second sha1 sha2 soundex space st_astext st_asgeojson st_contains
    st_distance st_distance_sphere st_geomfromtext st_x st_y std str_to_date strcmp subdate substring_index subtime
    time_format time_to_sec timediff timestampadd timestampdiff to_base64 to_days to_seconds truncate ucase unhex
    unix_timestamp utc_date utc_time utc_timestamp uuid_to_bin version week weekday weekofyear year yearweek
""")

GRAMMAR = Grammar(
    parser="mysql",
    functions=COMMON_FUNCTIONS | FUNCTIONS,
    string=r"""'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*\"""",
    quoted_name=r"`(?:[^`]|``)*`",
    line_comment=r"(?:--(?![^\0- ])|#)[^\n]*",
    symbols="(),.;*/+-<>=!|%&^~",
    fold=str,
    fold_quoted=str,
    builtin_tables=words("dual DUAL"),
)


def refuse_double_minus(sql: str) -> None:
    """The server reads `5--1` as a subtraction, where the guard's parser may see a comment."""
    if "--" in re.sub(f"(?s){GRAMMAR.string}|{GRAMMAR.quoted_name}", " ", sql):
        raise QueryError("-- is ambiguous here", "Put a space after it for a comment, or between two minus signs.")
