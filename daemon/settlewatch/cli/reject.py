"""`settlewatch reject`"""

from settlewatch.cli.options import By, CheckId, Config, Note, open_context, signature
from settlewatch.cli.output import say


def command(check: CheckId, by: By = None, note: Note = None, config: Config = None) -> None:
    """Turn down a proposed correction."""
    from settlewatch.checks.decisions import reject

    with open_context(config) as context:
        say(reject(context, check, signature(by, note)).sentence)
