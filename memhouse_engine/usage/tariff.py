"""A model's rates for each kind of token, by date, hour and length of prompt."""

from dataclasses import dataclass

import msgspec

DAY = 86400
Rates = tuple[float, ...]
"""Dollars for a million tokens: input, output, cache read, 5-minute cache write, 1-hour cache write."""

_WEEKDAY_OF_EPOCH = 3
_SATURDAY = 5


@dataclass
class Quote:
    """A missing cache rate is that of the next more general kind of token."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None

    @property
    def rates(self) -> Rates:
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        return (
            self.input,
            self.output,
            read,
            write,
            write if self.cache_write_1h is None else self.cache_write_1h,
        )


class Price(msgspec.Struct):
    tiers: list[tuple[int, Rates]]
    """Rising sizes of prompt, each with the rates for every token of a response whose prompt is longer."""
    start: int = 0
    """When it took effect, in epoch seconds."""
    daily: tuple[int, int] = (0, DAY)
    """The seconds of the UTC day between which it applies."""
    weekends: bool = True
    """Whether it applies on Saturdays and Sundays, in UTC."""

    def applies(self, moment: int) -> bool:
        if not self.weekends and (moment // DAY + _WEEKDAY_OF_EPOCH) % 7 >= _SATURDAY:
            return False
        begin, end = self.daily
        return moment >= self.start and (moment - begin) % DAY < ((end - begin) % DAY or DAY)

    def times(self, factor: float) -> "Price":
        tiers = [(above, tuple(round(rate * factor, 9) for rate in rates)) for above, rates in self.tiers]
        return msgspec.structs.replace(self, tiers=tiers)


class Tariff(msgspec.Struct):
    prices: list[Price]
    """The last that applies is used, else the first."""

    @classmethod
    def flat(cls, quote: Quote) -> "Tariff":
        return cls([Price([(0, quote.rates)])])

    @property
    def thresholds(self) -> set[int]:
        return {above for price in self.prices for above, _ in price.tiers[1:]}

    def rates(self, moment: int, prompt: int) -> Rates:
        """For a response at `moment` whose prompt, cached tokens included, was `prompt` tokens long."""
        tiers = self.price(moment).tiers
        return next((rates for above, rates in tiers[:0:-1] if prompt > above), tiers[0][1])

    def price(self, moment: int) -> Price:
        return next((price for price in self.prices[:0:-1] if price.applies(moment)), self.prices[0])
