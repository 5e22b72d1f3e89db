"""Prices that a token's holder sends, instead of a source being polled for them."""

from dataclasses import dataclass, replace
from typing import Any

from settlewatch.errors import NotAllowed
from settlewatch.feeds.files import read_bytes
from settlewatch.monitor.checks import Signature
from settlewatch.monitor.desk import Desk
from settlewatch.monitor.force import CORRECTION
from settlewatch.monitor.intake import Receipt, take_in
from settlewatch.settings.feeds import ReadOptions
from settlewatch.settings.schema import INBOX
from settlewatch.store import checks, sources


@dataclass(frozen=True)
class Push:
    data: bytes
    file: str
    source: str
    options: dict[str, Any]
    """Fields of `ReadOptions`, over those that the source has in the settings."""
    is_plain: bool = False
    """The data is in our own layout, so the source's way of writing files does not apply."""


def push_prices(desk: Desk, push: Push, signature: Signature, *, dry_run: bool = False) -> Receipt:
    """Store the prices, all or none. The audit trail and each price's origin name the sender."""
    options = _options(desk, push, signature)
    today = desk.latest_trade_date()
    reading = read_bytes(push.data, push.file, options, today=today, quoting=desk.quoting)
    reading = replace(reading, name=f"{push.file}, pushed by {signature.by}")
    with desk.store.write() as connection:
        source_id = sources.ensure_source(connection, push.source)
        [receipt] = take_in(connection, source_id, [reading], desk.clock())
        needs_second = desk.settings.checks.second_approval and not signature.is_by(push.source)
        if receipt.revised and needs_second:
            raise NotAllowed(
                f"This would revise {receipt.revised:,} of the prices of {push.source}, and"
                " corrections need a second person. Only a token of the source's name may do it."
            )
        note = (
            f"{push.file} as source {push.source}: {receipt.new:,} new,"
            f" {receipt.revised:,} revised, {receipt.unchanged:,} unchanged"
        )
        checks.add_audit_entry(connection, desk.clock(), signature.by, "pushed prices", note=note)
        if dry_run:
            connection.rollback()
    return receipt


def _options(desk: Desk, push: Push, signature: Signature) -> ReadOptions:
    key = push.source.casefold()
    if key == CORRECTION:
        raise NotAllowed(f"The name {CORRECTION} is kept for the prices that analysts correct.")
    polled = next((s for s in desk.settings.polled_sources if s.name.casefold() == key), None)
    if polled and key != INBOX and not signature.is_by(polled.name):
        raise NotAllowed(
            f"{polled.name} is a source in the settings, so only a token of that name may push"
            " prices as it."
        )
    general = ReadOptions(decimal="point") if push.is_plain else polled or ReadOptions()
    return general.model_copy(update=push.options)
