"""What a JSON reply says about itself: that it failed, or that more pages follow."""

import json
from collections.abc import Iterator
from typing import Any

from settlewatch.feeds.parsing.bad_values import quoted
from settlewatch.feeds.parsing.headings import heading_key, price_heading
from settlewatch.feeds.parsing.tables import NoTable
from settlewatch.feeds.reading import NextPage

# Keys are compared as `heading_key` writes them, so next_url and nextUrl are one.
_PAGING = {"meta", "metadata", "links", "paging", "pagination", "page", "pageinfo", "next"}
_PAGING |= {"cursor", "cursors", "responsemetadata"}
_ERRORS = ("error", "errors", "errormessage", "errormsg", "quandlerror", "errorcode")
_MESSAGES = ("message", "msg", "detail", "description", "reason")
_FAILED = {"error", "fail", "failed", "failure", "notauthorized", "unauthorized", "forbidden"}
_FIRST_ERROR_STATUS = 400
_URLS = ("nexturl", "nextpageurl", "nextlink", "odatanextlink", "nextpage", "next")
_HAS_MORE = ("hasmore", "hasnext", "hasnextpage", "more", "istruncated", "truncated")
# The query parameter that by custom takes each key's value.
_PARAMETERS = {
    "next_cursor": "cursor",
    "nextCursor": "cursor",
    "cursor": "cursor",
    "next_page_token": "page_token",
    "nextPageToken": "pageToken",
    "next_token": "next_token",
    "nextToken": "nextToken",
    "next_page": "page",
    "nextPage": "page",
    "next_offset": "offset",
    "nextOffset": "offset",
}


def is_about_reply(key: str) -> bool:
    """Whether a key of a reply holds remarks or paging, and no prices."""
    return heading_key(key) in {*_PAGING, *_ERRORS, "warnings", "request"}


def check_success(document: Any, name: str) -> None:
    """Raise NoTable, with the server's words, if the reply reports a failure."""
    if not isinstance(document, dict):
        return
    said = {heading_key(key): value for key, value in document.items()}
    content = [v for key, v in document.items() if v and not is_about_reply(key)]
    is_empty = not any(isinstance(value, list | dict) for value in content)
    is_empty &= not any(said[key] and price_heading(key) for key in said)
    complains = any(said.get(key) not in (None, 0, "", "0", [], {}) for key in _ERRORS) or any(
        isinstance(said.get(key), int) and said[key] >= _FIRST_ERROR_STATUS
        for key in ("status", "code", "statuscode")
    )
    denies = any(said.get(key) in (False, "false") for key in ("success", "ok"))
    if denies or heading_key(str(said.get("status"))) in _FAILED or (complains and is_empty):
        reason = next((said[key] for key in (*_MESSAGES, *_ERRORS) if said.get(key)), None)
        raise failure(name, reason)


def failure(name: str, reason: Any) -> NoTable:
    """The refusal of a reply that reports a failure, for the reason that it gives."""
    if isinstance(reason, dict):
        reason = next((reason[key] for key in _MESSAGES if reason.get(key)), reason)
    text = reason if isinstance(reason, str) else json.dumps(reason, ensure_ascii=False)
    return NoTable(f"{name}: the reply reports a failure" + (f": {quoted(text)}" if reason else ""))


def next_page(document: Any, rows: int) -> NextPage | None:
    """Where a reply that holds this many rows goes on, if it says that it does."""
    if not isinstance(document, dict):
        return None
    values = dict(_paging_values(document, 3))
    said = {heading_key(key): value for key, value in values.items()}
    has_more = [said[key] for key in _HAS_MORE if isinstance(said.get(key), bool)]
    if has_more and not any(has_more):
        return None
    for key in _URLS:
        if isinstance(url := said.get(key), str) and url.startswith(("http", "/", "?")):
            return NextPage(url)
    if not rows:  # Some services give a cursor with every page, and end with an empty one.
        values.pop("cursor", None)
    for key, parameter in _PARAMETERS.items():
        if (value := values.get(key)) and not isinstance(value, bool):
            return NextPage(query={parameter: str(value)})
    return _counted_page(said, rows) or (NextPage() if has_more or said.get("next") else None)


def _paging_values(holder: dict[str, Any], depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in holder.items():
        if isinstance(value, list) and key == "links":
            links = (link for link in value if isinstance(link, dict))
            yield from ((str(link.get("rel")), link.get("href")) for link in links)
        elif isinstance(value, dict) and key == "next" and value.keys() & {"href", "url"}:
            yield key, value.get("href") or value.get("url")
        elif isinstance(value, dict) and depth:
            if heading_key(key) in {*_PAGING, "result", "response", "data"}:
                yield from _paging_values(value, depth - 1)
        elif not isinstance(value, list | dict):
            yield key, value


def _counted_page(said: dict[str, Any], rows: int) -> NextPage | None:
    """The next page of a reply that gives its own number or offset, and the total."""
    counts = {key: value for key, value in said.items() if isinstance(value, int)}
    page = counts.get("page", counts.get("currentpage"))
    pages = counts.get("totalpages", counts.get("pages", counts.get("lastpage", 0)))
    if page and page < pages:
        return NextPage(query={"page": str(page + 1)})
    if "offset" in counts and rows and counts["offset"] + rows < counts.get("total", 0):
        return NextPage(query={"offset": str(counts["offset"] + rows)})
    return None
