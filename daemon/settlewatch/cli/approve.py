"""`settlewatch approve`"""

from settlewatch.cli.options import By, CheckId, Config, Note, open_context, signature
from settlewatch.cli.output import say


def command(check: CheckId, by: By = None, note: Note = None, config: Config = None) -> None:
    """Approve a colleague's proposed correction."""
    from settlewatch.checks.decisions import approve

    with open_context(config) as context:
        say(approve(context, check, signature(by, note)).sentence)
