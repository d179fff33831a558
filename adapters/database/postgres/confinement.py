"""What a reader's SQL may call in PostgreSQL, and the checks that only the server can make."""

import re
import string

from ..grammar import COMMON_FUNCTIONS, Grammar, words

FUNCTIONS = COMMON_FUNCTIONS | words("""
    age array_append array_cat array_dims array_length array_lower array_ndims array_position array_positions
    array_prepend array_remove array_replace array_to_json array_to_string array_upper bool btrim cardinality
    convert_from convert_to date_bin date_part daterange decode encode factorial family float4 float8 gcd
    generate_series generate_subscripts host initcap int2 int4 int4range int8 int8range isempty isfinite json_agg
    json_array_elements json_array_elements_text json_array_length json_build_array json_build_object json_each
    json_each_text json_extract_path json_extract_path_text json_object_agg json_object_keys json_strip_nulls
    json_typeof jsonb_agg jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_array
    jsonb_build_object jsonb_each jsonb_each_text jsonb_extract_path jsonb_extract_path_text jsonb_object_agg
    jsonb_object_keys jsonb_path_exists jsonb_path_match jsonb_path_query jsonb_path_query_array
    jsonb_path_query_first jsonb_pretty jsonb_set jsonb_strip_nulls jsonb_typeof justify_days justify_hours
    justify_interval lcm make_date make_interval make_time make_timestamp make_timestamptz masklen mode network
    num_nonnulls num_nulls numrange overlay pg_size_pretty pg_typeof phraseto_tsquery plainto_tsquery quote_ident
    quote_literal regexp_match regexp_matches regexp_split_to_array regexp_split_to_table regr_avgx regr_avgy
    regr_count regr_r2 row_to_json scale sha224 sha256 sha384 sha512 string_to_array string_to_table text timezone
    to_char to_date to_hex to_json to_jsonb to_number to_timestamp to_tsquery to_tsvector trim_scale ts_headline
    ts_rank ts_rank_cd tsrange tstzrange websearch_to_tsquery
""")

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

GRAMMAR = Grammar(
    "postgres",
    FUNCTIONS,
    symbols="(),.;*/+-<>=!|%[]:~^&#@?",
    fold=lambda name: name.translate(_ASCII_LOWER),
    fold_quoted=str,
)

# The guard sees only names. A listed name may also be a function of the owner's, `value.f` calls f(value), and an
# operator is a call too. The cast fails on purpose, so that the statement sent behind this one is never run.
# $1: the names called; $2: those after a dot; $3: the statement. Built-in objects have ids below 16384.
REFUSE_HIDDEN_CALLS = """
select ('<<' || name || '>>')::int from (
    select proname::text from pg_proc
    where proname = any($1::name[]) and oid >= 16384 and provolatile <> 'i' and pg_function_is_visible(oid)
    union all
    select proname::text from pg_proc
    where proname = any($2::name[]) and provolatile <> 'i' and pronargs > 0 and pronargs - pronargdefaults <= 1
      and pg_function_is_visible(oid)
    union all
    select oprname::text from pg_operator
    where oid >= 16384 and strpos($3, oprname) > 0 and (select provolatile = 'v' from pg_proc p where p.oid = oprcode)
) found (name)
"""
REFUSED_NAME = re.compile(r"<<(.*)>>")

# $1: relations as SQL spells them; $2: a column of each, or '' for any.
MAY_READ = """
select from unnest($1::text[], $2::text[]) hidden (relation, name)
join pg_namespace n on nspname = (parse_ident(relation))[1]::name
join pg_class c on relnamespace = n.oid and relname = (parse_ident(relation))[2]::name
where has_schema_privilege(n.oid, 'usage')
  and case name when '' then has_any_column_privilege(c.oid, 'select')
                else has_column_privilege(c.oid, name, 'select') end
"""
