"""Confirm and correct prices. The page, the API and the command line all come here."""

from sqlalchemy import Connection

from settlewatch.checks.audit import write_audit
from settlewatch.checks.far import require_near
from settlewatch.checks.refresh import reassess, reopen_from
from settlewatch.checks.sentences import NOT_RECORDED, value_text
from settlewatch.checks.staleness import Seen, Unseen, require_current
from settlewatch.checks.verdicts import Verdict, repeat_of, verdict_of
from settlewatch.checks.verification import Verification, chosen_price
from settlewatch.context import Context
from settlewatch.errors import Conflict, InvalidInput
from settlewatch.feeds.limits import MAX_NUMBER
from settlewatch.plan import items
from settlewatch.plan.items import PriceRecord
from settlewatch.prices.lookup import find_market
from settlewatch.prices.quotes import Quote, quotes_on
from settlewatch.signatures import Signature
from settlewatch.store import checks, plans
from settlewatch.store.checks import ACTIVE, CONFIRMED, CORRECTED, PROPOSED, PriceKey
from settlewatch.store.markets import Market


def verify(context: Context, request: Verification, signature: Signature) -> Verdict:
    """Record a confirmation or a correction, and bring the market's figures up to date."""
    if request.price is not None and not abs(request.price) <= MAX_NUMBER:
        raise InvalidInput(f"a price is a number of at most {MAX_NUMBER:.0e}, not {request.price}")
    with context.store.write() as connection:
        market = find_market(connection, request.market)
        if request.price == 0 and not context.settings.market(market.key).allow_zero:
            raise InvalidInput(f"zero is not a price in {market.name} unless allow_zero is set")
        key = chosen_price(context, connection, market, request)
        verdict = _check_once(context, connection, market, key, request, signature)
    if verdict.action != PROPOSED and not verdict.is_repeat:
        reassess(context, market.id)
    return verdict


def vendor_quote(context: Context, connection: Connection, key: PriceKey) -> Quote:
    """Read the value that the sources give for a price, whatever analysts have made of it."""
    quotes = quotes_on(connection, context.settings, key.market_id, key.day, corrected=False)
    return quotes.get(key.contract, Quote(key.contract))


def _check_once(
    context: Context,
    connection: Connection,
    market: Market,
    key: PriceKey,
    request: Verification,
    signature: Signature,
) -> Verdict:
    price = items.price_record(connection, context.settings, key)
    value = price.quote.settle if request.price is None else request.price
    if repeat := _repeat(price, value, request, signature):
        return repeat
    _require_no_proposal(price)
    require_current(context, price, Seen(request.seen, request.last_decision), signature)
    _require_unchecked(price, value, request)
    if value is not None and value != price.quote.settle and not request.insists:
        require_near(context, connection, market, price.quote, key.day, value)
    return _record(context, connection, key, price.quote.settle, value, signature)


def _record(
    context: Context,
    connection: Connection,
    key: PriceKey,
    old_value: float | None,
    value: float | None,
    signature: Signature,
) -> Verdict:
    corrects, vendor = value != old_value, vendor_quote(context, connection, key)
    needs_approval = corrects and context.settings.checks.second_approval
    check = checks.add_check(
        connection,
        **key._asdict(),
        settle=value,
        vendor_settle=vendor.settle,
        source_id=vendor.source_id,
        corrects=corrects,
        state=PROPOSED if needs_approval else ACTIVE,
        made_by=signature.by,
        made_at=context.clock(),
        note=signature.note,
        item_id=_take_up_item(connection, key),
    )
    action = PROPOSED if needs_approval else CORRECTED if corrects else CONFIRMED
    values = {"old_value": old_value, "new_value": value, "check_id": check.id}
    write_audit(context, connection, signature, action, key, **values)
    if not needs_approval:
        reopen_from(connection, key.market_id, key.day, repriced=corrects)
    return verdict_of(check, action, old_value, signature.by)


def _take_up_item(connection: Connection, key: PriceKey) -> int | None:
    """Return the price's item on the current list, which is no longer deferred or left over."""
    listed = plans.current_items(connection, key.market_id, key.day)
    item = next((item for item in listed[::-1] if item.contract == key.contract), None)
    if item is None:
        return None
    if item.state == items.OVERFLOW:
        plans.promote_item(connection, item.id)
    elif item.state == items.DEFERRED:
        plans.change_item(
            connection, item.id, state=items.OPEN, done_by=None, done_at=None, note=None
        )
    return item.id


def _repeat(
    price: PriceRecord, value: float | None, request: Verification, signature: Signature
) -> Verdict | None:
    """Recognise the same request again, as from a double click or a rerun script."""
    check = next(
        (c for c in (price.proposal, price.covering_check) if c and c.settle == value), None
    )
    if check is None:
        return None
    seen = request.seen
    saw_another = request.price is None and seen not in (Unseen.PRICE, value)
    if saw_another or not (signature.is_by(check.made_by) or seen is Unseen.PRICE):
        return None
    return repeat_of(check, price.last_decision_on(check))


def _require_no_proposal(price: PriceRecord) -> None:
    if proposal := price.proposal:
        raise Conflict(
            f"{proposal.made_by} has proposed {value_text(proposal.settle)} for this price."
            f" Approve or reject that first (check {proposal.id}). {NOT_RECORDED}"
        )


def _require_unchecked(price: PriceRecord, value: float | None, request: Verification) -> None:
    """A checked price can be corrected, but not from an item that looked open."""
    check = price.covering_check
    if check is None or request.seen is Unseen.PRICE:
        return
    if request.item_id is not None or value == price.quote.settle:
        raise Conflict(f"{check.made_by} has checked this price already. {NOT_RECORDED}")
