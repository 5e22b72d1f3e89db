"""Poll the sources that are due. One source's failure spares the others."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta

from settlewatch.context import Context
from settlewatch.errors import FeedError, InvalidInput, StoreError
from settlewatch.feeds.reading import Fetched, Reading
from settlewatch.feeds.sources.common import Poll
from settlewatch.feeds.sources.poll import fetch_new, offered_keys
from settlewatch.feeds.sources.reader import ChildReader, Reader
from settlewatch.prices.intake import Receipt, receive
from settlewatch.settings.sources import Source
from settlewatch.store import sources

log = logging.getLogger(__name__)

# Small files share a transaction, since a commit costs more than reading one.
_FILES_AT_ONCE, _ROWS_AT_ONCE = 1000, 1_000_000
_HUGE_ROWS = 5_000_000
_TOO_LARGE = "takes more memory to store than there is; split it into smaller parts"


def poll_sources(context: Context, *, all_are_due: bool, keep_going: Callable[[], bool]) -> int:
    """Poll, and return the number of new and revised prices."""
    with context.store.read() as connection:
        polled = {row.name.casefold(): row.polled_at for row in sources.all_sources(connection)}
    return sum(
        _poll(context, source, keep_going)
        for source in context.settings.polled_sources
        if all_are_due or _is_due(source, polled.get(source.name.casefold()), context.clock())
        if keep_going()
    )


def _is_due(source: Source, polled_at: datetime | None, now: datetime) -> bool:
    if source.folder is not None or polled_at is None:
        return True
    # The slack keeps a poll from slipping a whole cycle for the sake of a few milliseconds.
    return not polled_at <= now < polled_at + timedelta(minutes=source.poll_minutes, seconds=-5)


def _poll(context: Context, source: Source, keep_going: Callable[[], bool]) -> int:
    now, started = context.local_now(), time.perf_counter()
    # Only a power cut can undo the notes of a poll's start and end, and then it is made again.
    with context.store.write(durable=False) as connection:
        source_id = sources.ensure_source(connection, source.name)
        seen = sources.fingerprints(connection, source_id)
        last = next(row for row in sources.all_sources(connection) if row.id == source_id)
        sources.begin_poll(connection, source_id, now)
    reader = Reader() if last.polling_since is None else ChildReader()
    latest = context.latest_trade_date()
    poll = Poll(source, seen, now, latest, context.quoting, reader, last.succeeded_at)
    changed, gone, error = 0, set[str](), None
    try:
        if source.folder is not None and source.folder == context.settings.inbox:
            source.folder.mkdir(parents=True, exist_ok=True)
        for batch in _batches(fetch_new(poll), keep_going):
            if last.polling_since is not None:
                _refuse_in_advance(context, source_id, batch[-1])
            changed += _save(context, source, source_id, batch)
        gone = seen.keys() - offered_keys(poll)
    except StoreError:
        raise
    except Exception as failure:
        # The text of an unforeseen error could hold a secret, so only its kind is kept.
        is_foreseen = isinstance(failure, FeedError | InvalidInput | OSError)
        error = str(failure) if is_foreseen else f"unexpected {type(failure).__name__}"
    finally:
        reader.close()
    if error != last.error:
        _log_turn(source, error)
    with context.store.write(durable=False) as connection:
        sources.forget_files(connection, source_id, gone)
        sources.end_poll(connection, source_id, now, time.perf_counter() - started, error)
    return changed


def _log_turn(source: Source, error: str | None) -> None:
    if error is None:
        extra = {"event": "source_recovered", "source": source.name}
        log.info("Source %s works again", source.name, extra=extra)
    else:
        extra = {"event": "source_failed", "source": source.name}
        log.error("Source %s failed: %s", source.name, error, extra=extra)


def _batches(found: Iterator[Fetched], keep_going: Callable[[], bool]) -> Iterator[list[Fetched]]:
    """Group items for storing. What was fetched before a failure is yielded before it is raised."""
    batch: list[Fetched] = []
    rows = 0
    try:
        for item in found:
            batch.append(item)
            rows += item.reading.prices.height if item.reading else 0
            if not keep_going():
                break
            if len(batch) >= _FILES_AT_ONCE or rows >= _ROWS_AT_ONCE:
                yield batch
                batch, rows = [], 0
    except FeedError:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def _save(context: Context, source: Source, source_id: int, batch: Sequence[Fetched]) -> int:
    """Store a batch. If that fails, halve it until the item at fault is found, and refuse that."""
    try:
        with context.store.write() as connection:
            readings = [item.reading for item in batch if item.reading]
            receipts = receive(context, connection, source_id, readings)
            files = {item.key: (item.fingerprint, item.error) for item in batch}
            sources.remember_files(connection, source_id, files)
    except (FeedError, InvalidInput, MemoryError) as error:
        if half := len(batch) // 2:
            parts = batch[:half], batch[half:]
            return sum(_save(context, source, source_id, part) for part in parts)
        if batch[0].reading is None:
            raise
        why = _TOO_LARGE if isinstance(error, MemoryError) else str(error)
        return _save(context, source, source_id, [_refused(batch[0], batch[0].reading, why)])
    for item in batch:
        if item.error:
            extra = {"event": "file_refused", "source": source.name}
            log.error("Refused %s", item.error, extra=extra)
    if receipts:
        _log_receipts(source, receipts)
    return sum(receipt.new + receipt.revised for receipt in receipts)


def _refused(item: Fetched, reading: Reading, why: str) -> Fetched:
    error = why if why.startswith(reading.name) else f"{reading.name}: {why}"
    return Fetched(item.key, item.fingerprint, error=error)


def _refuse_in_advance(context: Context, source_id: int, item: Fetched) -> None:
    """Mark a huge item as refused, which storing it undoes. If that kills us too, it stays so."""
    if item.reading and item.reading.prices.height >= _HUGE_ROWS:
        why = "the daemon died twice with it in hand; split it, or touch it to try again"
        refused = _refused(item, item.reading, why)
        with context.store.write() as connection:
            files = {item.key: (item.fingerprint, refused.error)}
            sources.remember_files(connection, source_id, files)


def _log_receipts(source: Source, receipts: Sequence[Receipt]) -> None:
    log.info(
        "Read %s from %s: %d new, %d revised, %d unchanged, %d skipped",
        receipts[0].file if len(receipts) == 1 else f"{len(receipts)} files",
        source.name,
        sum(receipt.new for receipt in receipts),
        sum(receipt.revised for receipt in receipts),
        sum(receipt.unchanged for receipt in receipts),
        sum(sum(receipt.skipped.values()) for receipt in receipts),
        extra={"event": "prices_read", "source": source.name},
    )
