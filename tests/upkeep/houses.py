"""Ways to compare two houses."""

import re

from memhouse_engine.house.rows import session_rows
from memhouse_engine.house.segments import live_ends, live_rows
from memhouse_engine.ingest.sink import ORDER


def texts(instance):
    return [text for (text,) in instance.select("text", "parts", "ORDER BY ref, seq")]


def everything(instance):
    """Every row, earlier epochs and the archive included. Derived rows only where they are live."""
    house = instance.house
    live = {segment: end for row in session_rows(house, "1", {}) for segment, end in live_ends(row).items()}

    def rows(table):
        columns = "* EXCEPT (base, written)" if table.role == "derived" else "*"
        where = live_rows(live) if table.role == "derived" else "1"
        sql = f"SELECT {columns} FROM {house.table(table)} FINAL WHERE {where} ORDER BY ALL"
        return house.client.raw(sql, "TSV")

    return {table.suffix: rows(table) for table in ORDER}


def definitions(instance):
    sql = (
        "SELECT replace(create_table_query, database, '') FROM system.tables"
        " WHERE database IN ({db:String}, {db:String} || '_archive') ORDER BY name"
    )
    created = instance.house.client.column(str, sql, {"db": instance.settings.database})
    # A setting that was added later is listed last.
    pieces = (re.fullmatch(r"(.*) SETTINGS (.*) (COMMENT .*)", text).groups() for text in created)
    return [(table, sorted(settings.split(", ")), comment) for table, settings, comment in pieces]
