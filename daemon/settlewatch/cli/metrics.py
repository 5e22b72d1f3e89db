"""`settlewatch metrics`"""

import sys

from settlewatch.cli.options import Config, open_desk


def command(config: Config = None) -> None:
    """Print what /metrics serves, less the daemon's own state."""
    from settlewatch.service.metrics import StoreMetrics

    with open_desk(config) as desk:
        sys.stdout.write(StoreMetrics().render(desk).decode())
