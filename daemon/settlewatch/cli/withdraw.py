"""`settlewatch withdraw`"""

from settlewatch.cli.options import By, CheckId, Config, Note, open_desk, signature
from settlewatch.cli.output import say


def command(check: CheckId, by: By = None, note: Note = None, config: Config = None) -> None:
    """Undo a confirmation or a correction."""
    from settlewatch.monitor.checking.decisions import withdraw

    with open_desk(config) as desk:
        say(withdraw(desk, check, signature(by, note)).sentence)
