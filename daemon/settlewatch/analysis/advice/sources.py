"""Which feed is the lemon, and what a second one is worth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from settlewatch.analysis.advice.rates import CONFIDENCE, Rate, plain_rate, weighted_rate
from settlewatch.analysis.advice.run import Advice
from settlewatch.analysis.advice.second_feed import LARGEST_ATTACK, FeedGame, Payoffs
from settlewatch.analysis.backtest.run import Period, read_past
from settlewatch.context import Context
from settlewatch.days import to_date
from settlewatch.errors import TooLittleEvidence
from settlewatch.store import quality
from settlewatch.store.markets import AnyRow
from settlewatch.wording import counted, figure_text

_LEAST_SPOT_CHECKS = 10


@dataclass
class _Finding:
    """One source's word on one checked price."""

    said: float
    truth: float | None
    probability: float | None

    @property
    def is_wrong(self) -> bool:
        return self.truth is None or not math.isclose(self.said, self.truth, rel_tol=1e-9)


@dataclass(frozen=True)
class _Record:
    name: str
    prices: int
    revised: int
    spot: list[_Finding]
    other: list[_Finding]

    @property
    def rate(self) -> Rate | None:
        if len(self.spot) < _LEAST_SPOT_CHECKS:
            return None
        is_wrong = np.array([each.is_wrong for each in self.spot])
        return weighted_rate(is_wrong, np.array([each.probability for each in self.spot]))

    @property
    def other_rate(self) -> Rate | None:
        errors = sum(each.is_wrong for each in self.other)
        return plain_rate(errors, len(self.other)) if self.other else None


def advise_sources(context: Context, period: Period, price: float | None) -> Advice:
    """A row for each source. With payoffs there is one more, for a feed with no record."""
    past, unit = read_past(context, period)
    records = _read_records(context, past.first_day, past.last_day)
    rates = {record.name: rate for record in records if (rate := record.rate)}
    rows = [_source_row(record) | _payoff_row(None, unit) for record in records]
    basis = (
        f"Prices from {to_date(past.first_day)} to {to_date(past.last_day)}; intervals are"
        f" {CONFIDENCE:.0%}. The error rate uses spot checks alone, weighted by their chances;"
        " other checks seek out errors, and revisions show only those that a source admits."
    )
    try:
        _require_two_measured(records, rates)
        game = FeedGame.of(past, context.settings.plan.flag_rate)
    except TooLittleEvidence as missing:
        return Advice(rows, str(missing), basis)

    payoffs = {name: game.payoffs(rate.expected) for name, rate in rates.items()}
    # A seller with a better feed would show its record, so one who shows none gets the worst.
    unknown = game.payoffs(max(rate.high for rate in rates.values()))
    rows = [row | _payoff_row(payoffs.get(row["source"]), unit) for row in rows]
    rows.append(dict.fromkeys(rows[0]) | _payoff_row(unknown, unit))
    return Advice(
        rows,
        f"{_lemon(records, rates)}; {_worth(payoffs, unknown, price, unit)}.",
        f"{basis} Payoffs are in {unit} for each attack on an average market, of up to"
        f" {LARGEST_ATTACK:g} usual moves. The second feed covers that market and is not attacked,"
        " and false alarms cost what your flag rate implies. A short record is assumed to be worse"
        " than it looks, and a feed with none to be as bad as any of yours could be.",
    )


def _read_records(context: Context, first: int, last: int) -> list[_Record]:
    with context.store.read() as connection:
        sources = quality.deliveries_and_revisions(connection, first, last)
        findings = _findings(quality.checked_values(connection, first, last))
    records = []
    for source in sources:
        own = [finding for key, finding in findings.items() if key[0] == source.id]
        spot = [finding for finding in own if finding.probability]
        other = [finding for finding in own if not finding.probability]
        records.append(_Record(source.name, source.prices, source.revised, spot, other))
    return records


def _findings(values: Sequence[AnyRow]) -> dict[tuple[int, ...], _Finding]:
    """What each source said when a price was first checked, against the analysts' last word.

    A later revision does not clear a source. One that came late is judged on its first value.
    """
    findings: dict[tuple[int, ...], _Finding] = {}
    first_checked: dict[tuple[int, ...], datetime] = {}
    for row in values:
        key = (row.source_id, row.market_id, row.day, row.contract)
        finding = findings.setdefault(key, _Finding(row.settle, row.truth, row.probability))
        finding.truth = row.truth
        if row.arrived_at <= first_checked.setdefault(key, row.made_at):
            finding.said = row.settle
    return findings


def _require_two_measured(records: list[_Record], rates: dict[str, Rate]) -> None:
    missing = []
    if len(records) < 2:
        missing.append("a second source (`settlewatch ingest --source NAME` loads a trial file)")
    if len(rates) < min(2, len(records)) or not rates:
        most = max((len(record.spot) for record in records if record.name not in rates), default=0)
        missing.append(
            f"{_LEAST_SPOT_CHECKS} finished spot checks of each source's prices"
            f" ({most or 'none'} so far)"
        )
    if missing:
        raise TooLittleEvidence(
            f"There is too little evidence to compare feeds: it takes {' and '.join(missing)}."
        )


def _source_row(record: _Record) -> dict[str, Any]:
    spot, other = (sum(each.is_wrong for each in found) for found in (record.spot, record.other))
    return {
        "source": record.name,
        "prices": record.prices,
        "spot_checks": len(record.spot),
        "spot_errors": spot,
        **_rate_row("error_rate", record.rate),
        "other_checks": len(record.other),
        "other_errors": other,
        **_rate_row("other_rate", record.other_rate),
        "revisions": record.revised,
        **_rate_row("revision_rate", plain_rate(record.revised, record.prices)),
    }


def _rate_row(key: str, rate: Rate | None) -> dict[str, float | None]:
    parts = {key: "share", f"{key}_low": "low", f"{key}_high": "high"}
    return {name: getattr(rate, part, None) for name, part in parts.items()}


def _payoff_row(payoffs: Payoffs | None, unit: str) -> dict[str, Any]:
    cases = ("one_feed", "second_hidden", "second_known")
    row = {f"payoff_{case}": getattr(payoffs, case, None) for case in cases}
    rate, worth = (getattr(payoffs, name, None) for name in ("error_rate", "worth"))
    return {"assumed_error_rate": rate, **row, "worth": worth, "unit": unit}


def _lemon(records: list[_Record], rates: dict[str, Rate]) -> str:
    if worst := _clearly_worst(rates):
        return f"The lemon is {worst}, with {rates[worst].share:.1%} of its prices wrong"
    unproven = "Spot checks cannot tell the feeds apart yet"
    other = {record.name: rate for record in records if (rate := record.other_rate)}
    if worst := _clearly_worst(other):
        return f"{unproven}, though other checks point to {worst}"
    return unproven


def _clearly_worst(rates: dict[str, Rate]) -> str | None:
    """The source whose interval starts highest, if it lies wholly above another's."""
    least_high = min((rate.high for rate in rates.values()), default=1.0)
    above = [name for name, rate in rates.items() if rate.low > least_high]
    return max(above, key=lambda name: rates[name].low, default=None)


def _worth(payoffs: dict[str, Payoffs], unknown: Payoffs, price: float | None, unit: str) -> str:
    name = max(payoffs, key=lambda name: payoffs[name].worth)
    worth = payoffs[name].worth
    sentence = (
        f"a second feed as good as {name} saves {figure_text(worth)} {unit} an attack, against"
        f" {figure_text(unknown.worth)} for one with no record"
    )
    if price is None or worth <= 0:
        return sentence
    attacks = counted(math.ceil(price / worth), "attack")
    return f"{sentence}, so at {figure_text(price)} a year it pays if you expect {attacks} a year"
