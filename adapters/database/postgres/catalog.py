"""Reads PostgreSQL's catalog in five queries, none of which waits for a table's lock."""

from collections import Counter

from overlay.contract import Column, Reference

from ..dialect import Session, quote
from ..relation import Order, Relation
from .values import sql_type

KINDS = {"r": "table", "p": "partitioned table", "v": "view", "m": "materialized view", "f": "foreign table"}
INTEGERS = {"smallint", "integer", "bigint"}
GUESSED_ROW_BYTES = 100

# A partition is no table of its own here: its rows and its size count towards its root.
RELATIONS = """
with locked as (select relation from pg_locks where mode = 'AccessExclusiveLock' and relation is not null),
pieces as (
    select coalesce(pg_partition_root(oid), oid)::oid as root, relkind, relpersistence, reltuples, relpages,
           case when oid in (select * from locked) then relpages * 8192::bigint
                else pg_relation_size(oid) end as heap,
           case when oid in (select * from locked) or reltoastrelid in (select * from locked) then 0
                else pg_relation_size(nullif(reltoastrelid, 0)) end as toast
    from pg_class where relkind in ('r', 'p', 'v', 'm', 'f') and relpersistence <> 't'
), sizes as (
    select root, coalesce(sum(heap), 0)::bigint as heap, coalesce(sum(toast), 0)::bigint as toast,
           case when bool_and(heap = 0 or (reltuples > 0 and relpages > 0))
                then coalesce(sum(reltuples::float8 / nullif(relpages, 0) * heap / 8192), 0)::bigint
           end as rows,
           bool_or(relkind in ('v', 'f')) as computed, bool_or(relpersistence = 'u') as unlogged
    from pieces group by root
)
select c.oid, nspname, relname, nspname = coalesce(current_schema(), 'public'), relkind::text,
       coalesce(description, ''), heap, toast, rows, computed,
       unlogged or relrowsecurity or (relhassubclass and relkind = 'r'), relhassubclass, relispopulated,
       has_schema_privilege(n.oid, 'usage'), has_table_privilege(c.oid, 'select')
from pg_class c join sizes on root = c.oid join pg_namespace n on n.oid = relnamespace
left join pg_description on (objoid, classoid, objsubid) = (c.oid, 'pg_class'::regclass, 0)
where nspname !~ '^pg_' and nspname <> 'information_schema'
"""

COLUMNS = """
select attrelid, attnum, attname, format_type(atttypid, atttypmod), not attnotnull, coalesce(description, ''),
       has_column_privilege(attrelid, attnum, 'select'), typcategory::text,
       case typtype when 'd' then format_type(typbasetype, typtypmod) else format_type(atttypid, atttypmod) end,
       case when attgenerated <> '' then array(
           select found[1]::int from pg_attrdef, regexp_matches(adbin::text, ':varattno (\\d+)', 'g') found
           where (adrelid, adnum) = (attrelid, attnum)) end
from pg_attribute join pg_type on pg_type.oid = atttypid
left join pg_description on (objoid, classoid, objsubid) = (attrelid, 'pg_class'::regclass, attnum)
where attrelid in (select unnest($1::oid[])) and attnum > 0 and not attisdropped order by attrelid, attnum
"""

CONSTRAINTS = """
select conrelid, contype::text, conkey, confrelid, confkey from pg_constraint
where contype in ('p', 'u', 'f') order by contype, conname
"""

# What each view reads, and each parent through inheritance. A whole row is recorded only in the rule itself.
READS = """
select ev_class, coalesce(pg_partition_root(refobjid), refobjid)::oid,
       case when whole_rows then '*' else coalesce(attname, '') end
from (select oid, ev_class, strpos(ev_action::text, ':varattno 0 ') > 0 as whole_rows
      from pg_rewrite where ev_type = '1' and ev_class in (select unnest($1::oid[])) offset 0) r
join pg_depend on (classid, objid, refclassid) = ('pg_rewrite'::regclass, r.oid, 'pg_class'::regclass)
left join pg_attribute on (attrelid, attnum) = (refobjid, refobjsubid)
where refobjid <> ev_class
union
select inhparent, inhrelid, attname
from pg_inherits join pg_class c on c.oid = inhrelid join pg_attribute on attrelid = inhparent
where not relispartition and attnum > 0
"""

# Views that call what may run a query or read a file, or that read the system's tables, which hold sample values.
OPAQUE = r"""
select distinct ev_class
from pg_rewrite, regexp_matches(ev_action::text, ':(relid|funcid|opfuncid|aggfnoid|winfnoid) (\d+)', 'g') found
where ev_type = '1' and ev_class in (select unnest($1::oid[])) and case found[1]
    when 'relid' then found[2]::oid < 16384 and found[2] <> '0'
    else (select case when p.oid < 16384 then proname ~ '_to_xml|^(pg_(?!size|typeof)|lo_|loread|ts_stat|ts_rewrite)'
                      else provolatile <> 'i' or lanname <> 'c' end
          from pg_proc p join pg_language l on l.oid = prolang where p.oid = found[2]::oid) end
"""


def read_catalog(session: Session) -> list[Relation]:
    relations: dict[int, Relation] = {}
    sizes: dict[int, tuple[int, int]] = {}
    paged, out_of_reach = set(), set()
    for row in session.query(RELATIONS):
        oid, schema, table, is_default, kind, comment, heap, toast, rows, computed = row[:10]
        volatile, has_children, populated, may_enter, may_select = row[10:]
        relations[oid] = Relation(
            name=table if is_default else f"{schema}.{table}",
            sql=f"{quote(schema)}.{quote(table)}",
            kind=KINDS[kind],
            comment=comment,
            stored=not computed,
            volatile=computed or volatile,
            rows=None if computed else rows,
            problem="" if populated else "the view is not populated: run REFRESH MATERIALIZED VIEW",
        )
        if not computed:
            sizes[oid] = (heap // GUESSED_ROW_BYTES if rows is None else rows, heap + toast)
        if kind in "rm" and may_select and not has_children:
            paged.add(oid)
        if not may_enter:
            out_of_reach.add(oid)
    uses = Counter(relation.name for relation in relations.values())
    for relation in relations.values():
        if uses[relation.name] > 1:  # The table "a.b", and the table b in the schema a.
            relation.name = relation.sql

    oids = "{" + ",".join(map(str, relations)) + "}"
    columns: dict[tuple[int, int], Column] = {}
    generated: dict[tuple[int, str], list[int]] = {}
    for oid, number, name, type, nullable, comment, readable, category, base, inputs in session.query(COLUMNS, [oids]):
        columns[oid, number] = Column(name, type, nullable, comment, sql_type(base, category))
        if inputs:
            generated[oid, name] = inputs
        relations[oid].columns.append(columns[oid, number])
        if not readable or oid in out_of_reach:
            relations[oid].denied.add(name)
    for (oid, name), inputs in generated.items():
        relations[oid].derived[name] = {columns[oid, number].name if number else "*" for number in inputs}

    for oid, kind, numbers, other, targets in session.query(CONSTRAINTS):
        if oid not in relations:
            continue
        relation, members = relations[oid], [columns[oid, number] for number in numbers]
        names = tuple(column.name for column in members)
        if kind == "p":
            relation.key = names
        if kind != "f" and not any(column.nullable for column in members):
            relation.orders.append(Order(names, integer=len(names) == 1 and members[0].type in INTEGERS))
        if kind == "f" and other in relations:
            theirs = tuple(columns[other, number].name for number in targets)
            relation.references.append(Reference(names, relations[other].name, theirs))

    for oid, other, column in session.query(READS, [oids]):
        if oid in relations and other in relations:
            relations[oid].reads.add((relations[other].name, column))
    for (oid,) in session.query(OPAQUE, [oids]):
        relations[oid].opaque = True
    for oid in paged:
        relations[oid].orders.append(Order(("ctid",), paged=True))
    for oid, (rows, data_bytes) in sizes.items():
        relations[oid].weight = relations[oid].json_bytes(rows, data_bytes)
    return list(relations.values())
