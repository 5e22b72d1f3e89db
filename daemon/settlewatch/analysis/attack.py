"""Replay the strongest attack on one series' window. No price is written."""

from dataclasses import replace
from typing import Any

import numpy as np

from settlewatch.analysis.explain import assess_window, exposure_of, stored_price_rows, window_row
from settlewatch.analysis.history import SeriesWindow
from settlewatch.risk import strongest_attack
from settlewatch.series.residuals import room_scales


def attack_row(
    window: SeriesWindow,
    size: float | None = None,
    target: float | None = None,
    effort: float = 0.0,
) -> dict[str, Any]:
    """The attack and its effect, with a row in `prices` for each stored price.

    `size` replaces the configured size, in the configured unit. Verified prices are not attacked,
    and the others only within the room that the evidence leaves them.
    """
    if size is not None:
        threat = replace(window.method.threat, size=size)
        window = replace(window, method=replace(window.method, threat=threat))
    scales = room_scales(window.room, float(assess_window(window).attack_size[0]))
    found = strongest_attack(
        window.values,
        window.method.model,
        window.method.threat,
        splice_matrix=window.splice.matrix(0) * scales,
        verified=np.flatnonzero(window.verified).tolist(),
        target=target,
        effort=effort,
    )
    changes = zip(stored_price_rows(window), (found.attack * scales).tolist(), strict=True)
    return window_row(window) | {
        "attack_size": found.attack_size,
        "target": target,
        "loss": found.loss,
        "first_order_loss": found.first_order_loss,
        "replayed_loss": found.replayed_loss,
        "exposure": exposure_of(window, found.loss),
        "replayed_exposure": exposure_of(window, found.replayed_loss),
        "forecast": found.forecast.tolist(),
        "attacked_forecast": found.attacked_forecast.tolist(),
        "prices": [
            row | {"attack": change, "attacked_settle": row["settle"] + change}
            for row, change in changes
        ],
    }
