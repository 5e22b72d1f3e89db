"""What an analyst reads about a suspect price: the fault, the contract and the expected value."""

import math

import numpy as np

from settlewatch.contracts import contract_label
from settlewatch.evidence.records import Kind

_FEED_FAULTS = {
    Kind.CONFLICT: "contradicts corrections",
    Kind.FACTOR: "is off by the same factor",
    Kind.SIGN: "has the sign reversed",
    Kind.REVISION: "made large revisions",
    Kind.RIVAL: "disagrees with another source",
    Kind.MISSING: "has settles missing",
    Kind.STALE: "repeats the previous settles",
    Kind.SPREAD: "has contracts out of line",
    Kind.JUMP: "shows unusually large moves",
}


def sentence(candidate: np.void) -> str:
    return f"The {_account(candidate)}."


def feed_sentence(candidate: np.void, source: str, markets: int) -> str:
    fault = _FEED_FAULTS[Kind(candidate["kind"])]
    return (
        f"Source {source} {fault} in {markets:,} markets on this date; "
        f"here, the {_account(candidate)}."
    )


def _account(candidate: np.void) -> str:
    label = contract_label(int(candidate["contract"]))
    subject = f"{label} settle" if label else "settle"
    if not math.isnan(candidate["settle"]):
        subject += f" of {_exact(candidate['settle'])}"
    return f"{subject} {_fault(candidate)}"


def _fault(candidate: np.void) -> str:
    other = _exact(candidate["expected"])
    expectation = _expectation(candidate)
    match Kind(candidate["kind"]):
        case Kind.CONFLICT:
            return f"is an analyst's correction, but the vendor has since sent {other}"
        case Kind.REVISION:
            return f"is a large revision of the {other} that its source sent before"
        case Kind.RIVAL:
            return f"disagrees with another source, which has {other}"
        case Kind.FACTOR:
            factor = float(candidate["figure"])
            size = f"{max(factor, 1 / factor):.0f} too {'high' if factor > 1 else 'low'}"
            return f"looks a factor of {size}, as after a change of unit; {other} was expected"
        case Kind.SIGN:
            return f"looks to have its sign flipped; {other} was expected"
        case Kind.MISSING:
            return f"is missing, though other contracts settled{expectation}"
        case Kind.STALE:
            repeats = int(candidate["figure"])
            run = f"for {repeats} dates in a row" if repeats > 1 else "from the previous date"
            return f"looks stale, repeated {run}{_neighbour(candidate, 'while')}{expectation}"
        case Kind.SPREAD:
            move = _move(candidate["figure"])
            return f"looks out of line: it {move}{_neighbour(candidate, 'while')}{expectation}"
        case Kind.JUMP:
            times = abs(candidate["figure"]) / candidate["usual_move"]
            size = f", which is {times:,.0f} times its usual daily move" if times >= 1.5 else ""
            move = _move(candidate["figure"])
            return f"{move}{size}{_neighbour(candidate, 'and')}{expectation}"


def _neighbour(candidate: np.void, link: str) -> str:
    label = contract_label(int(candidate["neighbour"]))
    return f", {link} {label} {_move(candidate['neighbour_move'])}" if label else ""


def _move(change: float) -> str:
    if change == 0:
        return "did not move"
    return f"{'rose' if change > 0 else 'fell'} by {_exact(float(f'{abs(change):.7g}'))}"


def _expectation(candidate: np.void) -> str:
    """An estimate has no digits finer than a hundredth of a usual move or so."""
    expected, usual = float(candidate["expected"]), float(candidate["usual_move"])
    if math.isnan(expected):
        return ""
    if 0 < usual < math.inf:
        expected = round(expected, max(0, 2 - math.floor(math.log10(usual))))
    return f"; about {_exact(expected)} was expected"


def _exact(value: float) -> str:
    return np.format_float_positional(value + 0.0, 12, fractional=False, trim="-")
