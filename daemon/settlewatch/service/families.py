"""Build Prometheus metric families from plain values."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

DAY_SECONDS = 86_400


class _Families:
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def exposition(families: Iterable[Metric]) -> bytes:
    return generate_latest(_Families(families))


def gauge(
    name: str, meaning: str, labels: Sequence[str], samples: Iterable[Sequence[Any]]
) -> Metric:
    """Build a gauge from samples of label values and then a value. Unknown ones are left out."""
    family = GaugeMetricFamily(f"settlewatch_{name}", meaning, labels=labels)
    for *values, value in samples:
        if isinstance(value, datetime):
            family.add_metric(values, value.timestamp())
        elif value is not None and math.isfinite(value):
            family.add_metric(values, value)
    return family


def single(name: str, meaning: str, value: Any) -> Metric:
    return gauge(name, meaning, (), [(value,)])


def label(name: str, value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace("\n", "\\n").replace('"', '\\"')
    return f'{name}="{escaped}"'


def long_gauge(name: str, meaning: str, labels: Sequence[str], values: Sequence[float]) -> bytes:
    """Render a gauge of many samples, for which the client would take ten times as long."""
    samples = zip(labels, values, strict=True)
    lines = [
        f"settlewatch_{name}{{{own}}} {value}\n" for own, value in samples if math.isfinite(value)
    ]
    return exposition([gauge(name, meaning, (), ())]) + "".join(lines).encode()
