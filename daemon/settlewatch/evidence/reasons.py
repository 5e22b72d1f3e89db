"""What an analyst reads about a doubt, in prices. Importing this module compiles nothing."""

import math
from collections.abc import Callable

import numpy as np

from settlewatch.contracts import contract_label
from settlewatch.evidence.doubts import Doubts, Fault
from settlewatch.series.panel import NO_SOURCE

Names = Callable[[int], str]

_FEED_FAULTS = {
    Fault.CONFLICT: "contradicts corrections",
    Fault.FACTOR: "is off by the same factor",
    Fault.SIGN: "has the sign reversed",
    Fault.BREAK: "has prices of another size",
    Fault.REVISION: "made large revisions",
    Fault.RIVAL: "disagrees with another source",
    Fault.MISSING: "has settles missing",
    Fault.STALE: "repeats the previous settles",
    Fault.SKIP: "skips to far contracts",
    Fault.GAP: "resumes after missing dates",
}


def sentence(
    doubts: Doubts, at: int, market_name: Names, source_name: Names, markets: int = 1
) -> str:
    """Why this price may be wrong. `markets` is more than one for a fault across a feed."""
    kind = Fault(doubts.kind[at])
    if kind in (Fault.CONTRACT, Fault.MARKET):
        return _surprise(doubts, at, witness_names(doubts, at, market_name, source_name))
    label = contract_label(int(doubts.contract[at]))
    subject = f"{label} settle" if label else "settle"
    if not math.isnan(doubts.settle[at]):
        subject += f" of {_exact(doubts.settle[at])}"
    source = _source(doubts.source[at], source_name, "its source")
    if kind in (Fault.CONFLICT, Fault.REVISION, Fault.RIVAL):
        account = _dispute(doubts, at, source, market_name, source_name)
    else:
        account = _gross_fault(doubts, at, source_name)
    if markets == 1:
        return f"The {subject} {account}."
    feed = f"Source {source}" if doubts.source[at] > NO_SOURCE else "The feed"
    fault = f"{_FEED_FAULTS[kind]} in {markets:,} markets on this date"
    return f"{feed} {fault}; here, the {subject} {account}."


def witness_names(doubts: Doubts, at: int, market_name: Names, source_name: Names) -> list[str]:
    """The sources, contracts and markets that the price was held against."""
    other = int(doubts.other_source[at])
    is_rival = other > NO_SOURCE and doubts.kind[at] != Fault.REVISION
    return [*([source_name(other)] if is_rival else []), *_compared(doubts, at, market_name)]


def _compared(doubts: Doubts, at: int, market_name: Names) -> list[str]:
    labels = map(contract_label, sorted(doubts.neighbours[at].tolist()))
    markets = (market_name(market) for market in doubts.related[at].tolist() if market >= 0)
    return [*filter(None, labels), *markets]


def _surprise(doubts: Doubts, at: int, witnesses: list[str]) -> str:
    move, usual = float(doubts.move[at]), float(doubts.usual_move[at])
    error = float(doubts.settle[at] - doubts.expected[at])
    if math.isnan(move):
        return (
            "This contract has no comparable price on the date before, so nothing vouches for it."
        )
    text = _moved(move).capitalize()
    if math.isnan(error):
        if math.isnan(usual):
            return f"{text}; there is too little history to say what was expected."
        return f"{text}, as this series often does at this time of the month, when it rolls."
    pointed, back = _estimate(move - error, usual), float(doubts.figure[at])
    if back * error < 0 and back * move < 0 and abs(back) > abs(error) / 2:
        against = f", out of line with {_listed(witnesses)}" if witnesses else ""
        text += f" and {_moved(back)} on the next date{against}"
    elif witnesses:
        change = f"a {'rise' if pointed > 0 else 'fall'} of {_exact(abs(pointed))}"
        verb = "points" if len(witnesses) == 1 else "point"
        text += f" while {_listed(witnesses)} {verb} to {change if pointed else 'no change'}"
    else:
        usually = _exact(float(f"{usual:.2g}"))
        text += f", against a usual move of {usually}, and no closely related market vouches for it"
    return f"{text}{_expectation(doubts, at)}."


def _dispute(doubts: Doubts, at: int, source: str, market_name: Names, source_name: Names) -> str:
    other, kind = _exact(doubts.figure[at]), doubts.kind[at]
    if kind == Fault.CONFLICT:
        vendor = _source(doubts.other_source[at], source_name, "the vendor")
        return f"is an analyst's correction, but {vendor} has since sent {other}"
    if kind == Fault.REVISION:
        return f"is a large revision of the {other} that {source} sent before"
    rival = _source(doubts.other_source[at], source_name, "another source")
    witnesses = _listed(_compared(doubts, at, market_name) or ["its own history"])
    verdict = "the other evidence does not decide between them"
    if doubts.chance_wrong[at] > 0.75:
        verdict = f"going by {witnesses}, {source} is wrong"
    elif doubts.expected[at] != doubts.figure[at] or doubts.chance_wrong[at] < 0.1:
        verdict = f"going by {witnesses}, {rival} is wrong"
    return f"from {source} disagrees with {rival}, which has {other}; {verdict}"


def _gross_fault(doubts: Doubts, at: int, source_name: Names) -> str:
    figure, expected = float(doubts.figure[at]), _exact(doubts.expected[at])
    instead = f"{expected} was expected"
    if doubts.other_source[at] > NO_SOURCE:
        instead = f"{source_name(int(doubts.other_source[at]))} has {expected}"
    match doubts.kind[at]:
        case Fault.FACTOR:
            size = f"{max(figure, 1 / figure):.0f} too {'high' if figure > 1 else 'low'}"
            return f"looks a factor of {size}, as after a change of unit; {instead}"
        case Fault.SIGN:
            return f"looks to have its sign flipped; {instead}"
        case Fault.BREAK:
            return f"is of another size than the prices before it; {instead}"
        case Fault.MISSING:
            return f"is missing, though other contracts settled{_expectation(doubts, at)}"
        case Fault.SKIP:
            last = contract_label(int(doubts.neighbours[at, 0]))
            return f"follows prices for {last}, {figure:.0f} months earlier, which is no usual roll"
        case Fault.GAP:
            return f"follows {figure:.0f} weekdays with no price, more than its holidays explain"
    run = f"for {figure:.0f} dates in a row" if figure > 1 else "from the previous date"
    return f"looks stale, repeated {run}"


def _source(source: int, source_name: Names, unknown: str) -> str:
    return source_name(int(source)) if source > NO_SOURCE else unknown


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _moved(change: float) -> str:
    if change == 0:
        return "did not move"
    return f"{'rose' if change > 0 else 'fell'} {_exact(float(f'{abs(change):.7g}'))}"


def _expectation(doubts: Doubts, at: int) -> str:
    expected = _estimate(float(doubts.expected[at]), float(doubts.usual_move[at]))
    return "" if math.isnan(expected) else f"; about {_exact(expected)} was expected"


def _estimate(value: float, usual: float) -> float:
    """An estimate has no digits finer than about a fiftieth of a usual move."""
    if not 0 < usual < math.inf:
        return value
    return round(value, max(0, 1 - math.floor(math.log10(usual / 2))))


def _exact(value: float) -> str:
    return np.format_float_positional(value + 0.0, 12, fractional=False, trim="-")
