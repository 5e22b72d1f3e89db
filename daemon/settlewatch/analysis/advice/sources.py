"""Advises which feed is worst, and what a second one is worth."""

import math
from typing import Any

from settlewatch.analysis.advice.rates import CONFIDENCE, Rate, plain_rate
from settlewatch.analysis.advice.run import Advice
from settlewatch.analysis.advice.second_feed import LARGEST_ATTACK, FeedGame, Payoffs
from settlewatch.analysis.backtest.run import Period, read_past
from settlewatch.analysis.source_records import LEAST_SAMPLE, SourceRecord, read_source_records
from settlewatch.context import Context
from settlewatch.days import to_date
from settlewatch.errors import TooLittleEvidence
from settlewatch.wording import counted, figure_text


def advise_sources(context: Context, period: Period, price: float | None) -> Advice:
    """Give a row for each source. With payoffs there is one more, for a feed with no record."""
    past, unit = read_past(context, period)
    with context.store.read() as connection:
        records = read_source_records(connection, context.settings, past.first_day, past.last_day)
    rates = {record.name: rate for record in records if (rate := record.rate)}
    rows = [_source_row(record) | _payoff_row(None, unit) for record in records]
    basis = (
        f"Prices from {to_date(past.first_day)} to {to_date(past.last_day)}; intervals are"
        f" {CONFIDENCE:.0%}. The error rate is against the reference source if there is one, else"
        " by spot checks alone, weighted by their chances;"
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


def _require_two_measured(records: list[SourceRecord], rates: dict[str, Rate]) -> None:
    missing = []
    if len(records) < 2:
        missing.append("a second source (`settlewatch ingest --source NAME` loads a trial file)")
    if len(rates) < min(2, sum(not record.is_reference for record in records)) or not rates:
        most = max((len(record.spot) for record in records if record.name not in rates), default=0)
        missing.append(
            f"{LEAST_SAMPLE} finished spot checks of each source's prices ({most or 'none'} so far)"
        )
    if missing:
        raise TooLittleEvidence(
            f"There is too little evidence to compare feeds: it takes {' and '.join(missing)}."
        )


def _source_row(record: SourceRecord) -> dict[str, Any]:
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
        "reference_checks": record.compared,
        "reference_errors": record.differing,
        **_rate_row("reference_rate", record.reference_rate),
        "faulty_deliveries": record.faulty_deliveries,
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


def _lemon(records: list[SourceRecord], rates: dict[str, Rate]) -> str:
    if worst := _clearly_worst(rates):
        return f"The lemon is {worst}, with {rates[worst].share:.1%} of its prices wrong"
    witness = "The reference" if any(record.compared for record in records) else "Spot checks"
    unproven = f"{witness} cannot tell the feeds apart yet"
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
