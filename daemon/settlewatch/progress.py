"""How long work tells its caller how far it has got."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with the number of steps done, and of all."""


def no_progress(done: int, total: int) -> None:
    """For a caller that shows none."""
