"""`settlewatch withdraw`"""

from settlewatch.cli.options import By, CheckId, Config, Note, open_context, signature
from settlewatch.cli.output import say


def command(check: CheckId, by: By = None, note: Note = None, config: Config = None) -> None:
    """Undo a confirmation or a correction."""
    from settlewatch.checks.decisions import withdraw

    with open_context(config) as context:
        say(withdraw(context, check, signature(by, note)).sentence)
