"""The shapes of statement that may pass, in the words of the engine's `parseQueryToJSON`."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


STATEMENTS = {
    "SelectWithUnionQuery": "select",
    "InsertQuery": "insert",
    "DeleteQuery": "delete",
    "AlterQuery": "delete",
}

# Each type of node, with the fields that it may have. A field that is false counts as absent.
NODES = {
    kind: _set(f"type {fields}")
    for kind, fields in {
        "SelectWithUnionQuery": "union_mode list_of_modes list_of_selects format_ast settings_ast",
        "SelectQuery": """with recursive_with cte_aliases distinct select tables prewhere where group_by
            group_by_all group_by_with_totals group_by_with_rollup group_by_with_cube
            group_by_with_grouping_sets having window qualify order_by order_by_all interpolate limit_by
            limit_by_all limit_by_length limit_by_offset limit_length limit_offset limit_with_ties
            settings""",
        "InsertQuery": "database table columns format",
        "DeleteQuery": "database table predicate settings_ast",
        "AlterQuery": "alter_object database table database_ast table_ast command_list settings_ast",
        "AlterCommand": "command_type predicate replace",
        "SetQuery": "changes",
        "WithElement": "name subquery aliases is_materialized",
        "Subquery": "children alias",
        "TablesInSelectQuery": "children",
        "TablesInSelectQueryElement": "table_expression table_join array_join",
        "TableExpression": "database_and_table_name table_function subquery column_aliases final",
        "TableIdentifier": "name name_parts alias",
        "TableJoin": "kind strictness locality is_natural on_expression using_expression_list",
        "ArrayJoin": "kind expression_list",
        "ExpressionList": "children",
        "Identifier": "name name_parts alias",
        "Literal": "value alias",
        "QueryParameter": "name param_type alias",
        "Function": """name arguments parameters alias kind is_operator is_lambda_function is_window_function
            window_name window_definition nulls_action no_empty_args""",
        "Asterisk": "transformers",
        "QualifiedAsterisk": "qualifier transformers",
        "ColumnsRegexpMatcher": "pattern transformers",
        "ColumnsTransformerList": "children",
        "ColumnsExceptTransformer": "children pattern is_strict",
        "ColumnsReplaceTransformer": "children is_strict",
        "ColumnsReplaceTransformerReplacement": "name children",
        "OrderByElement": """expression direction nulls_direction nulls_direction_was_explicitly_specified
            with_fill fill_from fill_to fill_step""",
        "InterpolateElement": "column expr",
        "WindowListElement": "name definition",
        "WindowDefinition": """parent_window_name partition_by order_by frame_is_default frame_type
            frame_begin_type frame_begin_offset frame_begin_preceding frame_end_type frame_end_offset
            frame_end_preceding""",
    }.items()
}

TABLE_FUNCTIONS = _set("numbers mergeTreeTextIndex")
SYSTEM_TABLES = _set("one numbers databases settings")
# These also have each table's size, hidden rows included, so only some of their columns may be named.
LISTINGS = _set("tables columns")
LISTED_COLUMNS = _set("database table name comment engine engine_full type position default_kind")
ANY_COLUMN = _set("Asterisk QualifiedAsterisk ColumnsRegexpMatcher TableJoin")

# None of these has a schema or a template in a file. `Values` is out because its data holds expressions.
INPUT_FORMATS = _set("RowBinary JSONEachRow JSONCompactEachRow CSV TSV TabSeparated")
OUTPUT_FORMATS = INPUT_FORMATS | _set(
    """Native JSON JSONCompact JSONCompactEachRowWithNames CSVWithNames TSVWithNames TabSeparatedWithNames
    TSVRaw TabSeparatedRaw Pretty PrettyCompact Vertical Markdown Null"""
)

# None of these holds a path or an expression, changes how a statement is parsed, or lifts a limit.
SETTINGS = _set(
    """async_insert cancel_http_readonly_queries_on_client_close cast_string_to_dynamic_use_inference
    date_time_input_format date_time_output_format deduplicate_insert input_format_parallel_parsing
    insert_deduplicate join_use_nulls lightweight_deletes_sync merge_tree_min_rows_for_concurrent_read
    mutations_sync join_algorithm enable_join_runtime_filters optimize_read_in_order
    output_format_json_escape_forward_slashes output_format_json_quote_64bit_integers
    output_format_json_validate_utf8 prefer_column_name_to_alias readonly session_timezone
    text_index_like_max_postings_to_read text_index_like_min_pattern_length use_uncompressed_cache
    use_skip_indexes_on_data_read"""
)
