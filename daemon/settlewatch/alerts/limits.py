"""Episodes of exposure over its limit, and all episodes as rows."""

from typing import Any

from settlewatch.context import Context
from settlewatch.contracts import series_name
from settlewatch.days import to_date, to_day
from settlewatch.figures import known
from settlewatch.portfolio.reading import current_watchlist
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.prices.lookup import find_series_market
from settlewatch.store import episodes
from settlewatch.store.database import raise_version
from settlewatch.store.episodes import SPIKE, Episode

RESIDUAL = "residual"


def over_limit(watchlist: Watchlist) -> set[int | None]:
    """The ids of the series over their limit, and None if the total is over its own."""
    ids = watchlist.ids[watchlist.is_over_limit]
    total, limit = watchlist.totals.residual_exposure, watchlist.settings.total_residual_limit
    is_total_over = total is not None and limit is not None and total > limit
    return {*ids.tolist(), *([None] if is_total_over else [])}


def update_limit_episodes(context: Context) -> None:
    """These depend on positions and checks, so they are dated by the desk's clock."""
    watchlist, today = current_watchlist(context), to_day(context.local_now().date())
    running = {row.series_id: row.id for row in watchlist.alerting if row.kind == RESIDUAL}
    over = over_limit(watchlist)
    if over == running.keys():
        return
    with context.store.write() as connection:
        opened = [
            {"kind": RESIDUAL, "series_id": s, "opened": today} for s in over - running.keys()
        ]
        episodes.add_episodes(connection, opened)
        closed = [{"episode": running[s], "closed": today} for s in running.keys() - over]
        episodes.change_episodes(connection, closed)
        raise_version(connection)


def alert_rows(
    context: Context, name: str | None = None, *, history: bool = False
) -> list[dict[str, Any]]:
    """Newest first: the episodes that alert now, or all."""
    watchlist = current_watchlist(context)
    with context.store.read() as connection:
        if name is not None:
            find_series_market(connection, name)
        ids = None if name is None else set(watchlist.ids[watchlist.find(name)].tolist())
        if history:
            found = episodes.episode_history(connection, ids)
        else:
            found = [row for row in watchlist.alerting if ids is None or row.series_id in ids]
    rows = [_row(watchlist, episode) for episode in found]
    rows = [row for row in rows if history or row["state"] in ("open", "missed")]
    rows.sort(key=lambda row: (-row["opened"].toordinal(), row["series"] or ""))
    return rows


def _row(watchlist: Watchlist, episode: Episode) -> dict[str, Any]:
    place = None if episode.series_id is None else watchlist.place_of(episode.series_id)
    state, closed = "open", episode.closed
    if episode.retracted_at:
        state = "retracted"
    elif closed is not None:
        state = "missed" if episode.id in watchlist.missed_episodes else "closed"
    elif episode.kind == SPIKE and (place is None or not watchlist.is_live[place]):
        # The series has stopped, and its spike ends with its last price.
        last_day = episode.opened if place is None else watchlist.figures.day[place]
        state, closed = "closed", int(last_day)
    is_spiking = state == "open" and episode.kind == SPIKE and place is not None
    ratio = known(float(watchlist.spike_ratio[place])) if is_spiking else None
    return {
        "kind": episode.kind,
        "market": episode.market,
        "series": episode.market and series_name(episode.market, episode.follows or 0),
        "opened": to_date(episode.opened),
        "closed": None if closed is None else to_date(closed),
        "state": state,
        "retracted": state == "retracted",
        "spike_ratio": ratio,
    }
