"""Prices that the genai-prices library lacks or cannot express.

The sources are:

- Mythos: Anthropic's pricing page.
- Opus 4.6 and 4.7 in fast mode: Anthropic's fast mode page and, for 4.7, copies of its pricing page.
- DeepSeek V3.2: DeepSeek's pricing page and a copy of it.
- DeepSeek V4's peak hours: the library's notes and reports of DeepSeek's page. Chinese holidays are ignored.
- Mistral's and Devstral's aliases: the source of Mistral's documentation.
"""

from datetime import UTC, datetime

from msgspec.structs import replace

from memhouse_engine.usage.tariff import DAY, Price, Quote

SAME_PRICE = {
    "claude-mythos-5": "claude-fable-5",
    "claude-mythos-5-1": "claude-fable-5-1",
    "devstral-latest": "devstral-2512",
    "devstral-medium-latest": "devstral-2512",
}
FAST_FACTORS = {"claude-opus-4-6": 6, "claude-opus-4-7": 6}
"""Fast modes that were withdrawn before the library listed any, as multiples of the usual rates."""


def _from(moment: str, quote: Quote) -> Price:
    return Price([(0, quote.rates)], int(datetime.fromisoformat(moment).replace(tzinfo=UTC).timestamp()))


_V3_2 = Quote(0.28, 0.42, cache_read=0.028)
_LATER_PRICES = {
    "mistral-large-latest": (_from("2025-12-02", Quote(0.5, 1.5, cache_read=0.05)),),  # Large 3
}
"""For aliases that moved to a newer model while the library kept the old one's price."""


def corrected(name: str, prices: list[Price]) -> list[Price]:
    """Fix the prices that the library gives as a maker's own."""
    if later := _LATER_PRICES.get(name):
        return sorted([*prices, *later], key=lambda price: price.start)
    if name in ("deepseek-v3.2", "deepseek-v3.2-exp"):  # The library has a reseller's price for these.
        return [Price([(0, _V3_2.rates)])]
    if name.startswith(("deepseek-v4", "deepseek-flash")):
        return _with_dated_peaks(prices, from_launch=name.startswith("deepseek-flash"))
    return prices


def _with_dated_peaks(prices: list[Price], *, from_launch: bool) -> list[Price]:
    """Peak hours double the price of their day, on weekdays. They came with V4's first change of price."""
    peaks = [price.daily for price in prices if price.daily != (0, DAY)]
    all_day = [price for price in prices if price.daily == (0, DAY)]
    dated = []
    for price in all_day:
        dated.append(price)
        if price.start or from_launch:
            dated += [replace(price.times(2), daily=hours, weekends=False) for hours in peaks]
    return dated
