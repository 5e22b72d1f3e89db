"""Replies that come in pages: where the next one is, and all of them as one reading."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import httpx
import polars as pl

from settlewatch.errors import FeedError
from settlewatch.feeds import limits
from settlewatch.feeds.reading import Reading
from settlewatch.feeds.sources.download import Body, is_same_server

MOST_PAGES = 1000

_KEY_PARAMETER = re.compile(r"key|token|auth|secret", re.IGNORECASE)


def next_page_url(first: httpx.URL, body: Body, pages: Sequence[Reading]) -> httpx.URL | None:
    """Return the address of the page after these, or None if there are no more."""
    told = pages[-1].next_page
    if link := body.next_link or (told and told.url):
        try:
            url = body.url.join(link)
        except httpx.InvalidURL:
            raise FeedError("the reply names a next page whose address is not valid") from None
    elif told is None or (told.if_first and len(pages) > 1):
        return None
    elif told.query:
        url = body.url.copy_merge_params(told.query)
    else:
        raise FeedError(
            "the reply says that it is incomplete, but not where it goes on; ask for less at once"
        )
    if not is_same_server(first, url):
        raise FeedError("the reply goes on at another server, or over plain HTTP")
    # Servers leave the caller's key out of the links that they write.
    for name, value in first.params.items():
        if _KEY_PARAMETER.search(name) and name not in url.params:
            url = url.copy_set_param(name, value)
    return url.copy_with(userinfo=first.userinfo)


def joined(pages: Sequence[Reading]) -> Reading:
    """Join pages. Of a price that is on two, a final settle counts, and else the later one."""
    if len(pages) == 1:
        return pages[0]
    limits.check(pages[0].name, sum(len(page.prices) for page in pages), limits.MAX_ROWS, "prices")
    prices = (
        pl.concat(page.prices for page in pages)
        .sort("is_settle", "final", maintain_order=True)
        .unique(["market", "contract", "day"], keep="last", maintain_order=True)
    )
    return replace(
        pages[0],
        prices=prices,
        skipped=dict(sum((Counter(page.skipped) for page in pages), Counter())),
        products={name: product for page in pages for name, product in page.products.items()},
        next_page=None,
    )
