"""`settlewatch metrics`"""

import sys

from settlewatch.cli.options import Config, open_context


def command(config: Config = None) -> None:
    """Print what /metrics serves, less the daemon's own state."""
    from settlewatch.service.metrics import StoreMetrics

    with open_context(config) as context:
        sys.stdout.write(StoreMetrics().render(context).decode())
