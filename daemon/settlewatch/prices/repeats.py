"""Recognise the readings that a source has delivered before, under whatever name."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from settlewatch.prices.arrival import Arrival
from settlewatch.prices.notices import explain_repeat
from settlewatch.store import deliveries
from settlewatch.store.deliveries import ACCEPTED, Delivery


def mark_repeats(arrival: Arrival) -> set[int]:
    """Returns the places of the repeats that must be compared with all that came before them.

    Reading an old file again must not undo the revisions that came after it. But a file that is
    overwritten, or a query, may go back to what it said earlier, and that is news.
    """
    files = [arrival.file(place) for place in range(len(arrival.readings))]
    last_said = deliveries.last_digests(arrival.connection, arrival.source_id, set(files))
    known = _by_digest(arrival, set(arrival.digests))
    states = {digest: _newest_with_parts(each)[0].state for digest, each in known.items()}
    apart = set()
    for place, (file, digest) in enumerate(zip(files, arrival.digests, strict=True)):
        goes_back = last_said.get(file, digest) != digest and states.get(digest) == ACCEPTED
        arrival.is_repeat[place] = digest in states and not goes_back
        if not arrival.is_repeat[place]:
            last_said[file], states[digest] = digest, ACCEPTED
        elif digest not in known or _is_another_file(file, known[digest]):
            apart.add(place)
    return apart


def sent_anew(arrival: Arrival, place: int) -> Delivery | None:
    """The delivery that a polled file repeats, if the source seems to mean it as a new one."""
    if arrival.by is not None or arrival.readings[place].path is None:
        return None
    earlier = deliveries.with_digests(
        arrival.connection, arrival.source_id, [arrival.digests[place]]
    )
    return earlier[0] if earlier and _is_another_file(arrival.file(place), earlier) else None


def explain_repeats(arrival: Arrival) -> None:
    """Point the receipt of each repeat that made no delivery to the one that it was."""
    places = np.flatnonzero(arrival.is_repeat).tolist()
    known = _by_digest(arrival, {arrival.digests[place] for place in places}) if places else {}
    for place in places:
        if arrival.digests[place] in known and arrival.receipts[place].delivery is None:
            explain_repeat(arrival, place, _newest_with_parts(known[arrival.digests[place]]))


def _is_another_file(file: str, earlier: list[Delivery]) -> bool:
    """Whether it lies beside an earlier one of its kind, so was not moved, renamed or packed."""
    new, paths = Path(file), [Path(each.file) for each in earlier]
    if any(old.name == new.name for old in paths):
        return False
    return any(old.suffix == new.suffix and old.is_file() for old in paths)


def _by_digest(arrival: Arrival, digests: set[str]) -> dict[str, list[Delivery]]:
    known = defaultdict(list)
    for each in deliveries.with_digests(arrival.connection, arrival.source_id, digests):
        known[each.digest].append(each)
    return known


def _newest_with_parts(alike: list[Delivery]) -> list[Delivery]:
    return alike[max(at for at, each in enumerate(alike) if not each.part_of or at == 0) :]
