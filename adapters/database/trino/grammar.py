"""Trino's SQL."""

from ..grammar import COMMON_FUNCTIONS, Grammar, words

FUNCTIONS = words("""
    all_match any_match any_value approx_distinct approx_most_frequent approx_percentile arbitrary array_distinct
    array_except array_intersect array_join array_max array_min array_position array_sort array_union at_timezone
    cardinality codepoint contains count_if date_add date_diff date_format date_parse day day_of_month day_of_week
    day_of_year element_at flatten format_datetime from_base64 from_hex from_iso8601_date from_iso8601_timestamp
    from_unixtime from_utf8 geometric_mean histogram hour if infinity is_finite is_infinite is_nan json_array_contains
    json_array_length json_exists json_extract json_extract_scalar json_format json_parse json_query json_size
    json_value kurtosis last_day_of_month levenshtein_distance listagg map map_agg map_entries map_filter
    map_from_entries map_keys map_values max_by min_by minute month nan none_match normalize parse_datetime quarter
    rand reduce regexp_extract regexp_extract_all regexp_split second sequence sha1 sha256 skewness slice split
    to_base64 to_hex to_iso8601 to_unixtime to_utf8 transform transform_keys transform_values truncate try try_cast
    typeof url_decode url_extract_host url_extract_parameter url_extract_path version week with_timezone year zip
    zip_with
""")

GRAMMAR = Grammar(parser="trino", functions=COMMON_FUNCTIONS | FUNCTIONS)
