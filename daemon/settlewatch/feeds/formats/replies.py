"""What a JSON reply says about itself: that it failed, or that more pages follow."""

import json
import re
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
_MESSAGES = ("message", "msg", "retmsg", "errmsg", "detail", "description", "reason", "note")
_SUCCESS = ("success", "ok", "issuccess", "succeeded")
_STATUS_PARTS = ("meta", "metadata", "status", "header")
_CODES = ("status", "code", "statuscode", "retcode", "errcode", "resultcode", "errno")
_FAILED = {"error", "fail", "failed", "failure", "notauthorized", "unauthorized", "forbidden"}
# Below zero, or 400 and above. Services disagree on whether 1 is a success.
_ERROR_CODE = re.compile(r"-\d+|[4-9]\d\d|[1-9]\d{3,}")
_ALL_IS_WELL = re.compile(r"ok\b|success|no (?:data|results?|records?|errors?)\b", re.IGNORECASE)
_TROUBLE = re.compile(
    r"invalid|denied|unauthori|forbidden|expired|exceed|limit|too many|error|fail|unavailable"
    r"|maintenance|api.?key|token|subscri",
    re.IGNORECASE,
)
_TOTALS = ("total", "totalcount", "totalresults", "totalrecords", "totalitems", "totalelements")
_PAGE_SIZES = ("perpage", "pagesize", "limit")
_OTHER_CURSOR = re.compile(r"next.*(?:cursor|token|marker).*|continuation.*|scrollid")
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
    own = {heading_key(key): value for key, value in document.items()}
    parts = (own[key] for key in _STATUS_PARTS if isinstance(own.get(key), dict))
    said = {heading_key(key): value for part in parts for key, value in part.items()} | own
    reason = next((said[key] for key in (*_MESSAGES, *_ERRORS) if said.get(key)), None)
    denies = any(_word(own.get(key)) in ("false", "0") for key in _SUCCESS)
    if denies or _word(own.get("status")) in _FAILED or (_is_empty(document) and _complains(said)):
        raise failure(name, reason)


def _word(value: Any) -> str:
    return "" if isinstance(value, list | dict) else heading_key(str(value)[:100])


def _is_empty(document: dict[str, Any]) -> bool:
    """Whether a reply holds nothing that could be a price."""
    return not any(
        any(value.values()) if isinstance(value, dict) else value
        for key, value in document.items()
        if not is_about_reply(key) and heading_key(key) not in _STATUS_PARTS
        if isinstance(value, list | dict) or price_heading(key)
    )


def _complains(said: dict[str, Any]) -> bool:
    """Whether the remarks of an empty reply tell of a failure, and not of a closed day."""
    if any(said.get(key) not in (None, 0, "", "0", [], {}) for key in _ERRORS):
        return True
    if any(_word(said.get(key)) in {*_FAILED, "false"} for key in ("status", "result", "s")):
        return True
    words = " ".join(said[key] for key in _MESSAGES if isinstance(said.get(key), str))
    if _ALL_IS_WELL.match(words):
        return False
    codes = (str(said.get(key)) for key in _CODES)
    return bool(_TROUBLE.search(words)) or any(map(_ERROR_CODE.fullmatch, codes))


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
    cursors = (value for key, value in said.items() if _OTHER_CURSOR.fullmatch(key))
    goes_on = has_more or said.get("next") or (rows and any(cursors))
    return _counted_page(said, rows) or (NextPage() if goes_on else _beyond_total(said, rows))


def _paging_values(holder: dict[str, Any], depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in holder.items():
        if isinstance(value, list) and key == "links":
            links = (link for link in value if isinstance(link, dict))
            yield from ((str(link.get("rel")), link.get("href")) for link in links)
        elif isinstance(value, dict) and key == "next" and value.keys() & {"href", "url"}:
            yield key, value.get("href") or value.get("url")
        elif isinstance(value, dict) and depth:
            if key == "next":
                yield key, any(value.values())
            if heading_key(key) in {*_PAGING, "result", "response", "data"}:
                yield from _paging_values(value, depth - 1)
        elif not isinstance(value, list | dict):
            yield key, value


def _counted_page(said: dict[str, Any], rows: int) -> NextPage | None:
    """The next page of a reply that gives its own number or offset, and the total."""
    counts = {key: value for key, value in said.items() if isinstance(value, int)}
    page = counts.get("page", counts.get("currentpage"))
    total, size = _first_count(said, _TOTALS), _first_count(said, _PAGE_SIZES)
    pages = _first_count(said, ("totalpages", "pages", "lastpage"))
    if page and (page < pages if pages else rows and 0 < page * size < total):
        return NextPage(query={"page": str(page + 1)})
    if "offset" in counts and rows and counts["offset"] + rows < total:
        return NextPage(query={"offset": str(counts["offset"] + rows)})
    return None


def _beyond_total(said: dict[str, Any], rows: int) -> NextPage | None:
    """The rest of a reply that counts more records than it holds, and gives no way to them."""
    return NextPage(if_first=True) if 0 < rows < _first_count(said, _TOTALS) else None


def _first_count(said: dict[str, Any], keys: tuple[str, ...]) -> int:
    return next((said[key] for key in keys if isinstance(said.get(key), int)), 0)
