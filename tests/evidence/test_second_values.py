from dataclasses import replace

import numpy as np
import pytest

from settlewatch.evidence.doubts import Fault
from settlewatch.series.panel import DISPUTE, Dispute
from tests.evidence.markets import (
    FRONT,
    checked,
    curve,
    found,
    marks,
    newest,
    panel_of,
    sectors,
    suspects,
    words,
)


def disputed(kind, in_force, other, *witnesses):
    """Market 0 has a second value wherever `other` differs."""
    panel = panel_of(in_force, *witnesses)
    rows = np.flatnonzero(in_force != other)
    disputes = [(row, kind, other.flat[row], 2) for row in rows]
    return replace(panel, disputes=np.array(disputes, DISPUTE))


def spoiled(prices, shift=0.0, factor=1.0, dates=1, legs=slice(0, 1)):
    wrong = prices.copy()
    wrong[-dates:, legs] = wrong[-dates:, legs] * factor + shift
    return wrong


@pytest.mark.parametrize(
    ("dispute", "size", "kind"),
    [(Dispute.REPLACED, 1.5, Fault.REVISION), (Dispute.RIVAL, 0.6, Fault.RIVAL)],
)
def test_the_value_in_force_is_suspect_where_its_neighbour_sides_with_the_other(
    dispute, size, kind
):
    right = curve()
    panel = disputed(dispute, spoiled(right, size), right)
    [item] = suspects(panel)
    assert (item.kind, item.expected) == (kind, right[-1, 0])
    assert item.error == pytest.approx(size)
    assert found(checked(panel, marks(panel, 119))) == []


def test_related_markets_decide_between_two_sources():
    right, *others = sectors(count=1)
    [item] = suspects(disputed(Dispute.RIVAL, spoiled(right, 1.5), right, *others))
    assert "from vendor disagrees with exchange" in item.text
    assert item.text.endswith("vendor is wrong.")
    panel = disputed(Dispute.RIVAL, right, spoiled(right, 1.5), *others)
    assert suspects(panel) == []
    assert words(newest(panel)).endswith("exchange is wrong.")


@pytest.mark.parametrize("dates", [1, 5, 120])
@pytest.mark.parametrize("legs", [1, 2])
def test_a_rival_in_the_wrong_unit_puts_no_money_on_the_right_price(dates, legs):
    right = curve(legs=legs)
    panel = disputed(Dispute.RIVAL, right, spoiled(right, 0, 100, dates, slice(None)))
    doubts = newest(panel)
    assert suspects(panel) == []
    assert (doubts.chance_wrong * doubts.error < 0.05).all()


def test_a_wrong_unit_in_force_names_the_source_that_has_it_right():
    right = curve().round(2)
    [item] = suspects(disputed(Dispute.RIVAL, spoiled(right, factor=100), right))
    assert item.text.endswith(f"exchange has {right[-1, 0]:g}.")


@pytest.mark.parametrize("dates", [1, 2, 120])
@pytest.mark.parametrize(("shift", "factor"), [(0, 100), (0, 0.1), (0, 0)])
def test_a_revision_that_repairs_a_price_is_no_suspect(dates, shift, factor):
    right = curve()
    wrong = spoiled(right, shift, factor, dates, slice(None))
    assert found(disputed(Dispute.REPLACED, right, wrong)) == []


def test_a_subtle_repair_is_no_suspect_either():
    right = curve()
    assert found(disputed(Dispute.REPLACED, right, spoiled(right, 3))) == []


def test_rounding_is_no_disagreement_even_in_a_still_market():
    prices = 2.902 + 1e-5 * np.random.default_rng(0).integers(-4, 5, (120, 1))
    prices[-1] = 2.90204
    other = prices.copy()
    other[-1] = 2.902
    assert Fault.RIVAL not in newest(disputed(Dispute.RIVAL, prices, other)).kind


def test_sources_that_always_differ_a_little_are_not_reported_daily():
    prices = curve()
    assert found(disputed(Dispute.RIVAL, prices, spoiled(prices, 0.6, dates=120))) == []


def test_a_conflict_with_a_correction_is_reported_whatever_its_size():
    prices = curve()
    panel = disputed(Dispute.CONFLICT, prices, spoiled(prices, 0.01))
    assert found(checked(panel, marks(panel, 119))) == [(Fault.CONFLICT, 119, FRONT)]


def test_a_source_that_agrees_narrows_the_room_but_may_have_copied_the_error():
    prices = spoiled(curve(), 6)
    panel = panel_of(prices)
    seconded = replace(panel, seconded=panel.day > 0)
    assert 0 < newest(seconded).room[0] < newest(panel).room[0]
    assert found(seconded) == [(Fault.CONTRACT, 119, FRONT)]
