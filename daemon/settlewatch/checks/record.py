"""Confirm and correct prices. The page, the API and the command line all come here."""

from sqlalchemy import Connection

from settlewatch.checks.audit import write_audit
from settlewatch.checks.far import require_near
from settlewatch.checks.refresh import put_in_force, reassess
from settlewatch.checks.verdicts import Verdict, repeat_of, verdict_of
from settlewatch.checks.verification import Unseen, Verification, chosen_quote
from settlewatch.context import Context
from settlewatch.days import to_day
from settlewatch.errors import Conflict, InvalidInput
from settlewatch.feeds.limits import MAX_NUMBER
from settlewatch.plan import items
from settlewatch.prices.lookup import find_market
from settlewatch.prices.quotes import Quote, quotes_on
from settlewatch.signatures import Signature
from settlewatch.store import checks
from settlewatch.store.markets import AnyRow, Market
from settlewatch.wording import price_text


def verify(context: Context, word: Verification, signature: Signature) -> Verdict:
    if word.price is not None and not abs(word.price) <= MAX_NUMBER:
        raise InvalidInput(f"a price is a number of at most {MAX_NUMBER:.0e}, not {word.price}")
    with context.store.write() as connection:
        market = find_market(connection, word.market)
        if word.price == 0 and not context.settings.market(market.key).allow_zero:
            raise InvalidInput(f"zero is not a price in {market.name} unless allow_zero is set")
        quote = chosen_quote(context, connection, market, word)
        verdict = _record(context, connection, market, quote, word, signature)
    if verdict.action == "corrected" or quote.is_corrected:
        reassess(context, market.id)
    return verdict


def _record(
    context: Context,
    connection: Connection,
    market: Market,
    quote: Quote,
    word: Verification,
    signature: Signature,
) -> Verdict:
    day = to_day(word.date)
    value = quote.settle if word.price is None else word.price
    corrects = value != quote.settle
    made = checks.checks_of_price(connection, market.id, quote.contract, day)
    standing = [check for check in made if check.state in checks.STANDING]
    if repeat := _repeat(standing, quote, value, word, signature):
        return repeat
    _require_unchanged(standing, quote, word)
    if corrects and not word.insists:
        require_near(context, connection, market, quote, day, word.price or 0.0)

    needs_approval = corrects and context.settings.checks.second_approval
    vendors = quotes_on(connection, context.settings, market.id, day, corrected=False)
    vendor = vendors.get(quote.contract, Quote(quote.contract))
    listed = items.on_current_list(connection, market.id, day)
    check_id = checks.add_check(
        connection,
        market_id=market.id,
        contract=quote.contract,
        day=day,
        settle=value,
        vendor_settle=vendor.settle,
        source_id=vendor.source_id,
        corrects=corrects,
        state="proposed" if needs_approval else "active",
        made_by=signature.by,
        made_at=context.clock(),
        note=signature.note,
        item_id=next((item.id for item in listed if item.contract == quote.contract), None),
    )
    check = checks.find_check(connection, check_id)
    assert check is not None
    action = "proposed" if needs_approval else "corrected" if corrects else "confirmed"
    values = {"old_value": quote.settle, "new_value": value, "check_id": check_id}
    write_audit(context, connection, signature, action, check, **values)
    if needs_approval:
        items.finish(connection, check, action, context.clock())
    else:
        put_in_force(context, connection, check)
    return verdict_of(check, action, quote.settle)


def _repeat(
    standing: list[AnyRow],
    quote: Quote,
    value: float | None,
    word: Verification,
    signature: Signature,
) -> Verdict | None:
    """The same word again, as from a double click or a rerun script, is recorded once."""
    is_settled = value == quote.settle and (quote.is_verified or value is None)
    for check in reversed(standing):
        is_waiting = check.state == "proposed"
        if check.settle != value or not (is_waiting or is_settled):
            continue
        is_own = signature.is_by(check.made_by)
        saw_another = word.price is None and word.seen not in (Unseen.PRICE, value)
        if saw_another or not (is_own or word.seen is Unseen.PRICE):
            return None
        action = "proposed" if is_waiting else "corrected" if check.corrects else "confirmed"
        return repeat_of(check, action)
    return None


def _require_unchanged(standing: list[AnyRow], quote: Quote, word: Verification) -> None:
    last = standing[-1] if standing else None
    if last and last.state == "proposed":
        raise Conflict(
            f"{last.made_by} has proposed {price_text(last.settle)} for this price. Approve or"
            f" reject that first (check {last.id}). Nothing was recorded."
        )
    if word.seen is Unseen.PRICE:
        return
    is_checked = last is not None and (quote.is_verified or quote.settle is None)
    if word.seen != quote.settle:
        who = f"{last.made_by} corrected" if last and quote.is_corrected else "The source changed"
        now = "none" if quote.settle is None else price_text(quote.settle)
        raise Conflict(f"{who} this price to {now} after you loaded it. Nothing was recorded.")
    if last and is_checked and (word.item_id is not None or word.price in (None, quote.settle)):
        raise Conflict(f"{last.made_by} has checked this price already. Nothing was recorded.")
