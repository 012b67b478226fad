"""An engine that is killed just as it begins to answer."""

import io

from clickhouse_connect.driver.httpclient import HttpClient
from urllib3 import HTTPResponse


def test_an_answer_that_ends_within_its_headers_is_asked_for_again(instance, monkeypatch):
    client = instance.house.client
    cut = [HTTPResponse(io.BytesIO(), {"X-ClickHouse-Summary": "{}"}, 200, preload_content=False)]
    whole = HttpClient.raw_stream
    monkeypatch.setattr(
        HttpClient, "raw_stream", lambda *given, **named: cut.pop() if cut else whole(*given, **named)
    )
    assert client.column(int, "SELECT 7") == [7]
    assert not cut
