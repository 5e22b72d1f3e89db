"""The error for a value that cannot be read, and how a message quotes such values."""

from collections.abc import Iterable

from settlewatch.wording import first_few


class BadValue(Exception):
    """A cell that cannot be read. Whoever knows the column adds the file and line."""

    def __init__(self, text: str, problem: str) -> None:
        super().__init__(f"{quoted(text)} {problem}")
        self.text = text


def quoted(text: str) -> str:
    """Someone else's text, short and printable enough for a message."""
    return repr(text if len(text) <= 70 else text[:67] + "...")


def listed(texts: Iterable[str], most: int = 30) -> str:
    return first_few([quoted(text) for text in texts if text], most)
