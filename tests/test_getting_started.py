"""The walk-through, run as a new user would type it."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.test_docs import WALK_THROUGH, blocks


def test_a_new_desk_gets_from_its_first_file_to_its_first_alert(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    script = "\n".join(blocks(WALK_THROUGH, "sh")).replace("9780", str(port))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = subprocess.Popen(
        ["bash", "-eu", "-c", f"{script}\nwait\nsettlewatch alerts --history"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    try:
        shown = shell.communicate(timeout=180)[0]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, shown
    assert "Total exposure of 3 markets, in USD" in shown
    assert ",exchange,True,verified" in shown
    after_revision = shown[shown.index("settlewatch_suspect_prices") :]
    assert "suspect" in next(line for line in after_revision.splitlines() if " WTI " in line)
    assert "retracted" in after_revision
