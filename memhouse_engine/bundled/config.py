"""The engine's settings file. It reads it once, so a change means a restart."""

from memhouse_engine.bundled.xml_tree import as_xml
from memhouse_engine.house.client import KEY_HEADER

MB = 1 << 20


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
