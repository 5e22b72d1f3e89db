"""A served desk, and the people and scripts that use it."""

import ssl
from urllib.parse import urljoin

import httpx
import polars as pl
from bs4 import BeautifulSoup

from settlewatch.checks.audit import audit_rows
from settlewatch.service.tokens import ANALYST, create_token
from settlewatch.signatures import Signature
from tests.desks import LAST_DATE, changed, simulated

MARKETS = ["COCOA", "CORN", "GOLD", "EUR/USD", "OATS", "RICE"]

# Nothing here speaks TLS, and loading the certificates for each client is slow.
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def morning_prices():
    prices = simulated(MARKETS)
    front = prices.filter(date=LAST_DATE)["contract"].min()
    tenfold = (pl.col("settle") * 10).round(6)
    return changed(prices, tenfold, market="COCOA", date=LAST_DATE, contract=front)


def soup(response):
    return BeautifulSoup(response.text, "html.parser")


def text_of(response, selector):
    return " ".join(soup(response).select_one(selector).get_text(" ").split())


def submit(client, page, selector, **typed):
    """Send a form of a page, as a browser without JavaScript does."""
    form = soup(page).select_one(selector)
    fields = {field["name"]: field.get("value", "") for field in form.select("input")}
    return client.post(urljoin(str(page.url), form["action"]), data=fields | typed)


class Site:
    def __init__(self, app, runner, url, office):
        self.app, self.runner, self.url, self.office = app, runner, url, office
        self._tokens, self._clients = {}, []
        runner.context = office.context

    def configure(self, text):
        self.office.configure(text)
        self.runner.context = self.office.context

    def token(self, name):
        if name not in self._tokens:
            role = "read-only" if name == "reader" else ANALYST
            self._tokens[name] = create_token(
                self.office.context, name, role, Signature("operator")
            )
        return self._tokens[name]

    def stranger(self, **options):
        client = httpx.Client(
            base_url=self.url, trust_env=False, verify=_NO_CERTIFICATES, timeout=120, **options
        )
        self._clients.append(client)
        return client

    def script(self, name="ana"):
        return self.stranger(headers={"Authorization": f"Bearer {self.token(name)}"})

    def person(self, name="ana"):
        client = self.stranger(follow_redirects=True)
        assert client.post("/login", data={"token": self.token(name)}).status_code == 200
        return client

    def item(self, reason):
        return next(item for item in self.office.items() if item["reason"] == reason)

    def trail(self):
        """What analysts did, oldest first."""
        rows = reversed(audit_rows(self.office.context))
        return [
            (row["by"], row["action"])
            for row in rows
            if row["by"] not in ("operator", "settlewatch")
        ]

    def close(self):
        for client in self._clients:
            client.close()
        self.office.context.store.close()
