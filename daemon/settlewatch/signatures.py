"""Who records something, and why."""

from dataclasses import dataclass

from settlewatch.errors import InvalidInput

MOST_NAME, MOST_NOTE = 100, 2000


@dataclass(frozen=True)
class Signature:
    by: str
    note: str | None = None

    def __post_init__(self) -> None:
        if not (self.by.strip() and self.by.isprintable() and len(self.by) <= MOST_NAME):
            raise InvalidInput(f"a name is 1 to {MOST_NAME} printable characters")
        if self.note and (len(self.note) > MOST_NOTE or not _is_text(self.note)):
            raise InvalidInput(f"a note is plain text of at most {MOST_NOTE:,} characters")
        object.__setattr__(self, "by", self.by.strip())
        object.__setattr__(self, "note", (self.note or "").strip() or None)

    def is_by(self, name: str | None) -> bool:
        return name is not None and name.casefold() == self.by.casefold()


def _is_text(note: str) -> bool:
    return not any(c == "\0" or "\ud800" <= c <= "\udfff" for c in note)
