"""Put a panel together from runs of other panels' rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from settlewatch.columns import Indexes
from settlewatch.compiled import compiled
from settlewatch.series.panel import ROW_COLUMNS, Panel
from settlewatch.series.runs import offsets_of, spans


class Runs(NamedTuple):
    """The rows `begins[i]:ends[i]` of a panel, which go to the new panel's market `markets[i]`."""

    panel: Panel
    begins: Indexes
    ends: Indexes
    markets: Indexes


def gather(parts: Sequence[Runs], count: int) -> Panel:
    """A panel of `count` markets. A part has at most one run for each; earlier parts go first."""
    lengths, starts = np.zeros(count, np.int64), []
    for part in parts:
        starts.append(lengths[part.markets])
        lengths[part.markets] += part.ends - part.begins
    offsets = offsets_of(lengths)
    kinds = {name: getattr(parts[0].panel, name).dtype for name in ROW_COLUMNS}
    columns = {name: np.empty(offsets[-1], kind) for name, kind in kinds.items()}
    disputes = []
    for part, start in zip(parts, starts, strict=True):
        targets = offsets[part.markets] + start
        for name, column in columns.items():
            source = getattr(part.panel, name).view(np.uint8)
            _copy(source, part.begins, part.ends, column.view(np.uint8), targets, column.itemsize)
        disputes.append(_moved_disputes(part, targets))
    moved = np.concatenate(disputes)
    return Panel(offsets, **columns, disputes=moved[np.argsort(moved["row"], kind="stable")])


def _moved_disputes(part: Runs, targets: Indexes) -> NDArray[np.void]:
    disputes = part.panel.disputes
    if not len(disputes):
        return disputes
    first, end = (disputes["row"].searchsorted(edges) for edges in (part.begins, part.ends))
    moved = disputes[spans(first, end)]
    moved["row"] += np.repeat(targets - part.begins, end - first)
    return np.asarray(moved)


@compiled
def _copy(
    source: NDArray[np.uint8],
    begins: Indexes,
    ends: Indexes,
    target: NDArray[np.uint8],
    targets: Indexes,
    size: int,
) -> None:
    """Works on bytes, so that it is compiled once for columns of every type."""
    for run in range(len(begins)):
        read, written = source[begins[run] * size : ends[run] * size], target[targets[run] * size :]
        for at in range(len(read)):
            written[at] = read[at]
