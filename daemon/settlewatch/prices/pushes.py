"""Prices that a token's holder sends, instead of a source being polled for them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.errors import NotAllowed
from settlewatch.feeds.files import read_bytes
from settlewatch.feeds.reading import Reading
from settlewatch.prices.in_force import CORRECTION, prices_in_force
from settlewatch.prices.intake import Receipt, receive
from settlewatch.prices.keys import look_up
from settlewatch.settings.feeds import ReadOptions
from settlewatch.settings.schema import INBOX
from settlewatch.settings.sources import Source
from settlewatch.signatures import Signature
from settlewatch.store import checks, markets, sources
from settlewatch.wording import counted

_PLAIN = ReadOptions(decimal="point", daily_contracts=True)


@dataclass(frozen=True)
class Push:
    """A file or table of prices sent to the API."""

    data: bytes
    file: str
    source: str
    options: dict[str, Any]
    """Fields of `ReadOptions`, over those that the source has in the settings."""
    is_plain: bool = False
    """The data is in our own layout, so the source's way of writing files does not apply."""


def push_prices(
    context: Context, push: Push, signature: Signature, *, dry_run: bool = False
) -> Receipt:
    """Store the prices, all or none. The audit trail and each price's origin name the sender."""
    configured = _configured_source(context, push.source, signature)
    general = _PLAIN if push.is_plain else configured or ReadOptions()
    options, today = general.model_copy(update=push.options), context.latest_trade_date()
    reading = read_bytes(push.data, push.file, options, today=today, quoting=context.quoting)
    reading = replace(reading, name=f"{push.file}, pushed by {signature.by}")
    by, is_own = signature.by, signature.is_by(push.source)
    with context.store.write() as connection:
        source_id = sources.ensure_source(connection, push.source)
        if context.settings.checks.second_approval and not (configured and is_own):
            receipt = _receive_without_overruling(
                context, connection, source_id, reading, by, is_own
            )
        else:
            [receipt] = receive(context, connection, source_id, [reading], by=by)
        note = (
            f"{push.file} as source {push.source}: {receipt.new:,} new,"
            f" {receipt.revised:,} revised, {receipt.unchanged:,} unchanged"
        )
        checks.add_audit_entry(
            connection, context.clock(), signature.by, "pushed prices", note=note
        )
        if dry_run:
            connection.rollback()
    return receipt


def _configured_source(context: Context, name: str, signature: Signature) -> Source | None:
    key = name.casefold()
    if key == CORRECTION:
        raise NotAllowed(f"The name {CORRECTION} is kept for the prices that analysts correct.")
    polled = next((s for s in context.settings.polled_sources if s.name.casefold() == key), None)
    if polled and key != INBOX and not signature.is_by(polled.name):
        raise NotAllowed(
            f"{polled.name} is a source in the settings, so only a token of that name may push"
            " prices as it."
        )
    return polled


def _receive_without_overruling(
    context: Context,
    connection: Connection,
    source_id: int,
    reading: Reading,
    by: str,
    is_own: bool,
) -> Receipt:
    """Refuse a push that changes another's price, whether by revising or by outranking it."""
    firsts = reading.prices.group_by("market").agg(pl.col("day").min())
    known = markets.ensure_markets(connection, firsts["market"].to_list())
    from_days = {known[name.casefold()].id: day for name, day in firsts.rows()}
    before = prices_in_force(connection, context.settings, from_days, corrected=False).prices
    [receipt] = receive(context, connection, source_id, [reading], by=by)
    after = prices_in_force(connection, context.settings, from_days, corrected=False).prices
    now = look_up(after.key, after.settle, before.key, np.nan)
    changed_sources = before.source[now != before.settle]
    overruled = np.count_nonzero(changed_sources != source_id) + (0 if is_own else receipt.revised)
    if overruled:
        raise NotAllowed(
            f"This would change {counted(int(overruled), 'price')} that someone else delivered, and"
            " corrections need a second person. Nothing was recorded."
        )
    return receipt
