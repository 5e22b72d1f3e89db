import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder of real prices and vendor files, which their publishers do not let us ship."""
    folder = Path(os.environ.get("SETTLEWATCH_SHARED", REPOSITORY.parent / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip(f"no real prices in {folder}")
    return folder
