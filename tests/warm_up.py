"""Compile the numerical code once, before the test workers would each do it for themselves."""

import tempfile
from pathlib import Path

from tests.desks import Office, simulated

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Office(Path(folder), f"{folder}/settlewatch.db").cycle(simulated())
