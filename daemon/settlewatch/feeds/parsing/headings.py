"""What a column's heading says that it holds."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import NamedTuple

from settlewatch.feeds.limits import MAX_COLUMNS
from settlewatch.feeds.parsing.dates import plain

ENGLISH_DATES = (  # noqa: SIM905
    "tradedate tradingdate tradingday tradeday tradedt traddt trddt businessdate businessday bizdt "
    "sessiondate pricedate quotedate exchangedate asofdate asof valuationdate cobdate "
    "observationdate date dates "
    "dateutc reportdate rptdt dt day datetime timestamp time period settledate settlementdate"
).split()

# Each role's headings, best first, as `heading_key` writes them.
ROLES = {
    role: spellings.split()
    for role, spellings in {
        "date": " ".join(ENGLISH_DATES) + " datum handelstag fecha data tarih dato дата 日期 日付",
        "market": "market marketname marketcode productsymbol productcode commoditycode root "
        "rootsymbol symbol ticker tickersymbol tckrsymb sym ric contractcode contractsymbol "
        "product commodity instrument instrumentid security secid securityid "
        "quandlcode seriesid series underlying asset "
        "productname commodityname contractname code name metal markt produkt marche produit",
        "contract": "contract contractmonth deliverymonth delivery contractdate deliverydate "
        "contractperiod deliveryperiod monthyear maturitymonthyear mmy expirymonth "
        "expirationmonth maturitymonth strip futures future contractcode contractsymbol "
        "contractname monthcode month prompt promptdate promptmonth tenor liefermonat kontrakt "
        "contrat",
        "month": "contractmonth deliverymonth expirymonth expirationmonth maturitymonth "
        "monthcode month",
        "year": "contractyear deliveryyear expiryyear expirationyear maturityyear year",
        "day": "contractday deliveryday",
        "week": "contractweek deliveryweek",
        "expiry": "lasttradedate lasttradingdate lasttradingday lasttradeday lasttrddt "
        "expiry expirydate expirydt xprydt expiration expirationdate expdate expires maturity "
        "maturitydate matdt falligkeit verfall verfallstag echeance",
        "status": "settlestatus settlementstatus pricestatus settletype settlementtype final "
        "isfinal preliminary ispreliminary prelim status",
        "strike": "strike strikeprice strikepr strikepx strkpric strkpx exerciseprice",
        "right": "optiontype optiontyp opttype optntp putcall callput putorcall cp pc right",
        "kind": "instrumenttype securitytype sectype sectyp contracttype producttype "
        "instrumentname instrument segment assetclass type",
        "exchange": "exchange exch exchangecode venue mic",
        "field": "field fieldname attribute datatype pricetype measure variable",
    }.items()
}

# Headings that describe the product, where another column gives its symbol.
PRODUCT_ROLES = {
    "product_id": ["productid"],
    "product_name": ["productname", "productdescription", "product", "commodityname", "commodity"],
    "hub": ["hub", "hubname"],
}

_CURRENCY = "usd|eur|gbp|jpy|chf|cad|aud|inr|cny|brl|cents"
_AROUND = "(?:px|daily|official|final|todays?|current|exchange)*(?:{})(?:price|pric|prc?|px|value)?"

# Kinds of price column, best first.
_PRICES = [
    re.compile(f"(?:{pattern})(?:{_CURRENCY})?")
    for pattern in (
        _AROUND.format("d?settle(?:ment|[dms])?|sett?l?|stl|sttlm|dsp")
        + "(?<!^set)|(?:abrechnungs|settlement)(?:preis|kurs)|(?:coursde)?compensation",
        _AROUND.format("close|closing|cls|closelast")
        + "|schluss(?:kurs)?|(?:coursde)?cloture|今?收盘价?",
        _AROUND.format("last|latest|lasttraded|ltp")
        + "|trade(?:price|px)|zuletzt|letzter(?:kurs|preis)?|dernier(?:cours)?",
        "price|prices|px|kurs|preis|cours|prix",
        "adj(?:usted)?close",
        "value|obsvalue",
    )
]
LAST_RANK, VALUE_RANK = 2, len(_PRICES) - 1
_TRADE_RANKS = (1, LAST_RANK, 4)
_PRICE_WORDS = {"settle": 0, "settlement": 0, "close": 1, "last": 2, "price": 3}
_PRICE_WORD = re.compile(rf"(?<![a-z])(?:{'|'.join(_PRICE_WORDS)}|px)(?![a-z])", re.IGNORECASE)

# The other figures of a quote, in the languages that vendors export.
_FIGURES = re.compile(
    r"(?:px|total|est|day)?(?:open|opening|high|low|bid|ask|offer|vol|oi|openint|opint|vwap|turnover"
    r"|trades|ouv|ouverture|(?:plus)?(?:haut|bas)|eroffnung|erster|hoch|tief|apertura|abertura|maxim[oa]"
    r"|minim[oa]|massimo|max|min|hoog|laag|otwarcie|acılıs|откр|открытие|开盘价?|始値)(?:price)?"
)
_PRIOR = "prior|prev|prvs|yest|vortag|veille|precedent"
_NOT_TODAYS_PRICE = re.compile(
    rf"{_PRIOR}|^pre(?:sett|clos)|lag\d*$|(?:settle|close|price)[td]1$|(?<!ex)change|chg"
    r"|volume|openinterest|underlying|strike|expir"
)
_NOT_A_PRICE_WORD = re.compile(
    r"[\W_](?:open|high|low|bid|ask|vol|oi|date|time|type|flag|status|currency|method|diff)$|%"
)
_NAMELESS = re.compile(
    rf"{_CURRENCY}|\d|rate|level|index|spot|mid|mark|quote|data|amount|val|[xy]|precio|cierre|preco"
    r"|prezzo|ultimo|fechamento|valor|wert|daily|official|final|todays?|current"
)

_DERIVED = re.compile(
    r"(?<![a-z])(?:rets?|returns?|logret|log|ln|pct|percent|diff|delta|spread|ratio|z ?score"
    r"|[se]ma\d*|ma ?\d+|\d+d? ?ma|ewma|rolling|moving|avg|average|mean|median|std|stdev"
    r"|volatility|rsi|pnl|cum|total|sum|weekday|week|quarter)(?![a-z])"
)
_FIGURE_OF = re.compile(
    r"(.{1,100}?)[-_. ]+(?:(?:pct[_ ]?|% ?)?(?:chg|change)|%|lag|vol|norm(?:ali[sz]ed)?"
    r"|rebased|scaled)[_ ]?\d*d?",
    re.IGNORECASE,
)
# Markets are named with some of those words too.
_TRADED = re.compile(r"(?:total|excess) return|crack|crush|spark|index|futures?|swap")


class PriceHeading(NamedTuple):
    """The kind of price that a heading names.

    `rank` 0 is a settle, and a lower rank is preferred. A heading that is not `exact` has other
    words too, such as `CL Settle`.
    """

    rank: int
    exact: bool


@lru_cache(MAX_COLUMNS * 2)
def heading_key(heading: str) -> str:
    """The heading without case, accents, spaces or punctuation."""
    return re.sub(r"[\W_]", "", plain(heading))


@lru_cache(MAX_COLUMNS * 2)
def role_key(heading: str) -> str:
    """The key without a remark in brackets, such as a unit."""
    return heading_key(re.sub(r"(?<=.)[(\[].*", "", heading)) if len(heading) < 200 else ""


@lru_cache(MAX_COLUMNS * 2)
def roles_of(heading: str) -> dict[str, int]:
    """The roles that the heading can have, and its rank in each."""
    key = role_key(heading)
    return {role: keys.index(key) for role, keys in ROLES.items() if key in keys}


@lru_cache(MAX_COLUMNS * 2)
def is_other_figure(heading: str) -> bool:
    """Whether it heads a number that must never be taken for the settle."""
    return bool(
        _FIGURES.fullmatch(role_key(heading))
        or _NOT_TODAYS_PRICE.search(heading_key(heading))
        or _NOT_A_PRICE_WORD.search(plain(heading))
    )


@lru_cache(MAX_COLUMNS * 2)
def price_heading(heading: str) -> PriceHeading | None:
    if is_other_figure(heading) or roles_of(heading):
        return None
    for rank, pattern in enumerate(_PRICES):
        if pattern.fullmatch(role_key(heading)):
            return PriceHeading(rank, True)
    words = [_PRICE_WORDS.get(word.lower(), 3) for word in _PRICE_WORD.findall(heading)]
    if "settle" in heading_key(heading):
        words.append(0)
    return PriceHeading(min(words), False) if words else None


def is_last_trade(heading: str) -> bool:
    """Whether it heads a last trade or a close, which only stands in for a settle."""
    kind = price_heading(heading)
    return kind is not None and kind.rank in _TRADE_RANKS


def are_figures(texts: list[str]) -> bool:
    """Whether a column's cells name a quote's numbers, as PX_SETTLE and PX_VOLUME do."""
    has_price = any(kind and kind.exact for kind in map(price_heading, texts))
    return has_price or (bool(texts) and all(map(is_other_figure, texts)))


def is_derived(heading: str, headings: Container[str]) -> bool:
    """Whether it heads a figure worked out from other columns, as CL_ret, MA20 and CL-NG do."""
    text = plain(re.sub(r"(?<=[A-Za-z])(?=[A-Z][a-z])|_", " ", heading))
    if _DERIVED.search(text) and not _TRADED.search(text):
        return True
    operands = re.split(r"\s*[-+/*]\s*|[ _](?:minus|over|vs)[ _]", heading)
    return len(operands) > 1 and all(operand in headings for operand in operands)


def is_figure_of_another(heading: str, headings: Container[str]) -> bool:
    """Whether it adds a word to another series' heading, as CL_change and CL_lag1 do to CL."""
    match = _FIGURE_OF.fullmatch(heading)
    return match is not None and match[1] in headings and not is_known(match[1])


def is_prior(heading: str) -> bool:
    return len(heading) < 20 and bool(re.match(_PRIOR, heading_key(heading)))


def is_known(heading: str) -> bool:
    if len(heading) > 60 or heading[:1].isdigit():
        return False
    return bool(roles_of(heading) or is_other_figure(heading) or price_heading(heading))


def name_in(heading: str) -> str:
    """The market that a heading such as `CL Settle` or `Gold` names, if any."""
    name = _PRICE_WORD.sub("", heading).strip(" _-.:/()[]")
    return "" if _NAMELESS.fullmatch(heading_key(name)) or is_known(name) else name
