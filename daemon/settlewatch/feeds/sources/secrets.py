"""Fill settings from the environment, and keep what was filled in out of messages."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from settlewatch.errors import FeedError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@|(?:password|pwd)=([^&;]+)", re.IGNORECASE)

# Shorter parts of a URL or header are words such as "csv", and messages need those.
_SHORTEST_TOKEN = 8


@dataclass
class Secrets:
    hidden: set[str] = field(default_factory=set)

    def header(self, template: str) -> str:
        value = _VARIABLE.sub(self._value, template)
        self._hide_tokens(value.split())
        return value

    def url(self, template: str) -> str:
        def fill(match: re.Match[str]) -> str:
            in_query, in_login = "?" in template[: match.start()], "@" in template[match.end() :]
            value = self._value(match)
            return quote(value, safe="") if in_query or in_login else value

        url = _VARIABLE.sub(fill, template)
        for match in _PASSWORD.finditer(url):
            self.hidden |= {match[1] or match[2], unquote(match[1] or match[2])}
        tokens = re.findall(r"=([^&]+)", url)
        self._hide_tokens([*tokens, *map(unquote, tokens)])
        return url

    def redact(self, message: object) -> str:
        text = str(message)
        for secret in sorted(filter(None, self.hidden), key=len, reverse=True):
            text = text.replace(secret, "***")
            if len(secret) > _SHORTEST_TOKEN:  # A message may have cut it short.
                text = re.sub(re.escape(secret[:_SHORTEST_TOKEN]) + r"[^\s']*\.\.\.", "***", text)
        return text

    def _hide_tokens(self, texts: list[str]) -> None:
        self.hidden.update(text for text in texts if len(text) >= _SHORTEST_TOKEN)

    def _value(self, match: re.Match[str]) -> str:
        value = os.environ.get(match[1], "").strip()
        if not value:
            raise FeedError(f"the environment variable {match[1]} is not set")
        self.hidden |= {value, quote(value, safe="")}
        return value
