"""The engine's settings and users files. It reads them once, so a change means a restart."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from memhouse_engine.bundled.folder import ADMIN, Identity
from memhouse_engine.house import plan, policies, schema
from memhouse_engine.house.client import KEY_HEADER
from memhouse_engine.house.plan import Account, Share
from memhouse_engine.house.server_settings import BUNDLED_MARK

MB = 1 << 20
# An insert hardly ever repeats a key, and reads allow for one that does, so looking for them is wasted.
_QUICK_INSERTS = {"optimize_on_insert": 0}
# By default a statement gets one thread for each free gigabyte, which under our cap on memory is just one.
_EVERY_CORE = {"max_threads_min_free_memory_per_thread": 128 << 20}
LOW_LATENCY = {
    # Compiling an expression to machine code holds up a search for longer than the whole of it takes.
    "compile_expressions": 0,
    "compile_aggregate_expressions": 0,
    "compile_sort_description": 0,
    # Handing reads and output to other threads costs a short statement a fifth of its processor time.
    "local_filesystem_read_method": "pread",
    "output_format_parallel_formatting": 0,
}
# Each of these rewrites walks a statement's subqueries again and again, and ours have nothing for it to find.
_IDLE_REWRITES = (
    "optimize_aggregators_of_group_by_keys",
    "optimize_and_compare_chain",
    "optimize_extract_common_expressions",
    "optimize_group_by_function_keys",
    "optimize_injective_functions_in_group_by",
    "optimize_injective_functions_in_limit_by",
    "optimize_limit_by_function_keys",
    "optimize_redundant_comparisons",
    "optimize_redundant_functions_in_order_by",
    "optimize_syntax_fuse_functions",
    "optimize_truncate_order_by_after_group_by_keys",
    "query_plan_remove_unused_columns",
    "query_plan_split_filter",
)
_FOR_MEMBERS = _QUICK_INSERTS | _EVERY_CORE | LOW_LATENCY | dict.fromkeys(_IDLE_REWRITES, 0)


def server_xml(port: int, key: str, memory_mb: int) -> str:
    """With no default handlers, a request that lacks the key gets 404 whatever its password."""
    handler = {"type": "dynamic_query_handler", "query_param_name": "query"}
    return as_xml(
        {
            "listen_host": "127.0.0.1",
            "http_port": port,
            "users_config": "users.xml",
            "timezone": "UTC",
            "http_handlers": {"rule": {"headers": {KEY_HEADER: key}, "handler": handler}},
            "max_server_memory_usage": memory_mb * MB,
            # Two merges at a time. The default of four can take nearly all of that memory after a backlog.
            "background_merges_mutations_concurrency_ratio": 1,
            # A deletion would pause for up to a second after every two data parts.
            "background_processing_pool_thread_sleep_seconds_if_nothing_to_do": 0.004,
            "background_processing_pool_task_sleep_seconds_when_no_work_random_part": 0.002,
            # Left alone, each cache may grow past the limit above.
            "mark_cache_size": 64 * MB,
            "columns_cache_size": 0,
            "uncompressed_cache_size": 256 * MB,
            "text_index_tokens_cache_size": 32 * MB,
            "text_index_header_cache_size": 64 * MB,
            "text_index_postings_cache_size": 32 * MB,
            "merge_tree": {
                # A checkpoint moves when an insert returns, so by then the rows must survive power loss.
                "fsync_after_insert": 1,
                "fsync_part_directory": 1,
                "min_rows_to_fsync_after_merge": 1,
                # Past these, the engine would refuse to start rather than set broken parts aside.
                "max_suspicious_broken_parts": 1 << 40,
                "max_suspicious_broken_parts_bytes": 1 << 60,
                "old_parts_lifetime": 5,
                "cleanup_delay_period": 5,
                "max_cleanup_delay_period": 30,
                "merge_max_block_size": 1024,
                # Fresh parts wait for each other, so that a backlog is merged once and not over and over.
                "merge_selector_small_parts_threshold": 32 * MB,
                "merge_selector_small_parts_min_count": 64,
                "merge_selector_small_parts_max_age": 45,
                "text_index_max_memory_usage_before_flush": 128 * MB,
            },
        }
    )


def users_xml(
    identity: Identity,
    database: str,
    invited: Sequence[Account] = (),
    shares: Sequence[Share] = (),
    full: Sequence[str] = (),
) -> str:
    """Write the access plan in the engine's terms. A share counts only while both of its ends can log in."""
    accounts = [Account(identity.member, plan.digest_of(identity.password)), *invited]
    users = {account.name: _user(account.digest, "member") for account in accounts}
    grants = [grant for name in users for grant in plan.member_grants(database, name, full=name in full)]
    by_ends = defaultdict(list)
    for share in shares:
        if share.owner in users and share.reader in users:
            by_ends[share.owner, share.reader].append(share)
    for (owner, reader), given in by_ends.items():
        if all(share.paused for share in given):
            continue
        grants += plan.reader_grants(database, owner, reader)
        for table in plan.SHARED:
            home, name = schema.place(database, owner, table)
            # The owner gets a filter too, so that it never matters what a user with none is shown.
            for user, condition in (
                (owner, "1"),
                (reader, policies.row_filter(database, owner, table, given)),
            ):
                users[user].setdefault("databases", {}).setdefault(home, {})[name] = {"filter": condition}
    for user, rights, target in grants:
        users[user]["grants"]["query"].append(f"GRANT {rights} ON {target}")

    users[ADMIN] = _user(plan.digest_of(identity.admin_password), "admin", "GRANT ALL ON *.*")
    # The boot query logs in as `default` with no password, and holds its one session for good.
    fenced = ["GRANT SYSTEM LISTEN ON *.*", "GRANT SELECT ON system.numbers"]
    users["default"] = {"password": "", "profile": "boot", "grants": {"query": fenced}}
    pinned = {"async_insert": 0, "constraints": {"async_insert": {"readonly": ""}}}
    profiles = {
        "default": {},
        "boot": {"max_sessions_for_user": 1},
        "admin": pinned | LOW_LATENCY,
        "member": pinned | {"log_comment": BUNDLED_MARK} | _FOR_MEMBERS,
    }
    networks = {"networks": {"ip": "127.0.0.1"}}
    return as_xml({"profiles": profiles, "users": {name: user | networks for name, user in users.items()}})


def _user(digest: str, profile: str, *grants: str) -> dict[str, Any]:
    return {"password_sha256_hex": digest, "profile": profile, "grants": {"query": list(grants)}}


def as_xml(tree: Mapping[str, Any]) -> str:
    root = Element("clickhouse")
    _fill(root, tree)
    indent(root)
    return tostring(root, encoding="unicode")


def _fill(element: Element, value: Any) -> None:
    if not isinstance(value, Mapping):
        element.text = str(value)
        return
    for tag, content in value.items():
        for item in content if isinstance(content, list) else [content]:
            _fill(SubElement(element, tag), item)
