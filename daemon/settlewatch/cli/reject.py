"""`settlewatch reject`"""

from settlewatch.cli.options import By, CheckId, Config, Note, open_desk, signature
from settlewatch.cli.output import say


def command(check: CheckId, by: By = None, note: Note = None, config: Config = None) -> None:
    """Turn down a proposed correction."""
    from settlewatch.monitor.checking.decisions import reject

    with open_desk(config) as desk:
        say(reject(desk, check, signature(by, note)).sentence)
