"""Ask again about a correction that is far from the current price."""

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.days import FIRST_DAY
from settlewatch.errors import NeedsConfirmation
from settlewatch.figures import known
from settlewatch.prices.quotes import Quote, previous_settle
from settlewatch.store import figures
from settlewatch.store.markets import Market
from settlewatch.wording import price_text


class FarCorrection(NeedsConfirmation):
    """A correction may be a slip of the hand, and is recorded only if its author insists."""

    def __init__(self, message: str, *, is_plausible: bool) -> None:
        super().__init__(message)
        self.is_plausible = is_plausible
        """The new value is near the previous settle, as when it undoes a gross fault."""


def require_near(
    context: Context, connection: Connection, market: Market, quote: Quote, day: int, price: float
) -> None:
    """Raise FarCorrection if `price` is more than `checks.far_moves` daily moves away."""
    previous = previous_settle(connection, context.settings, market.id, quote.contract, day)
    current = previous if quote.settle is None else quote.settle
    if current is None:
        return
    reach = context.settings.checks.far_moves * _mean_move(connection, market, day, current)
    if abs(price - current) > reach:
        which = "previous" if quote.settle is None else "current"
        raise FarCorrection(
            f"{price_text(price)} is far from the {which} price of {price_text(current)}: more"
            f" than {context.settings.checks.far_moves:g} usual daily moves.",
            is_plausible=previous is not None and abs(price - previous) <= reach,
        )


def _mean_move(connection: Connection, market: Market, day: int, price: float) -> float:
    """Read the mean daily move before `day`, whose own price may be wild, else 1% of `price`."""
    ids = figures.read_latest(connection, [market.id]).series_id
    before = figures.read_as_of(connection, ids, day - 1)
    newest = before.mean_move[before.day == before.day.max(initial=FIRST_DAY)]
    return next((move for move in newest.tolist() if known(move)), abs(price) / 100)
