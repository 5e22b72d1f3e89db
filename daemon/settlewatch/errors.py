"""Every failure that a user can act on. Interfaces show the message and no traceback."""


class SettlewatchError(Exception):
    """The root of all expected failures."""


class SettingsError(SettlewatchError):
    """The settings cannot be used. The message has one line a problem."""


class FeedError(SettlewatchError):
    """A file or source cannot be read. The message names the file, line and cause."""


class StoreError(SettlewatchError):
    """The database cannot be reached, opened or written."""


class InvalidInput(SettlewatchError, ValueError):
    """An argument has the wrong value or shape."""


class NotFound(SettlewatchError):
    """No such market, price, item or token."""


class NotAllowed(SettlewatchError):
    """The user may not do this, so nothing was recorded."""


class Conflict(SettlewatchError):
    """The store changed since the user looked, so nothing was recorded."""


class NeedsConfirmation(SettlewatchError):
    """The action is unusual, and is recorded only once the user insists."""


class TooLittleEvidence(SettlewatchError):
    """The store lacks what an answer needs. The message says what is missing."""
