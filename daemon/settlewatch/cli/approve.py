"""`settlewatch approve`"""

from settlewatch.cli.options import By, CheckId, Config, Note, open_desk, signature
from settlewatch.cli.output import say


def command(check: CheckId, by: By = None, note: Note = None, config: Config = None) -> None:
    """Approve a colleague's proposed correction."""
    from settlewatch.monitor.checking.decisions import approve

    with open_desk(config) as desk:
        say(approve(desk, check, signature(by, note)).sentence)
