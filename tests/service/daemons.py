"""Real Settlewatch processes, and what they serve."""

import json
import multiprocessing
import os
import subprocess
from datetime import UTC, datetime, timedelta

import httpx
from prometheus_client.parser import text_string_to_metric_families

from settlewatch.cli.main import main
from tests.desks import simulated
from tests.servers import require_program, wait_for

IS_FULL = bool(os.environ.get("SETTLEWATCH_FULL_TESTS"))
HTTP = httpx.Client(trust_env=False, timeout=30)

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.service.warm"])


def recent_prices(markets=3, dates=120, **options):
    """Up to yesterday, for a process that runs on the real clock."""
    yesterday = datetime.now(UTC).date() - timedelta(days=1)
    return simulated(markets, dates, last_date=yesterday, **options)


def drop(folder, name, prices):
    """Put a finished file in a folder. `prices` is a table or the file's text."""
    folder.mkdir(exist_ok=True)
    partial = folder / f".{name}"
    partial.write_text(prices if isinstance(prices, str) else prices.write_csv())
    a_while_ago = partial.stat().st_mtime - 600
    os.utime(partial, (a_while_ago, a_while_ago))
    partial.rename(folder / name)


class Scrape:
    """`scrape("exposure", market="A")` is that sample's value, or None."""

    def __init__(self, data):
        self.text = data.decode()
        self.families = list(text_string_to_metric_families(self.text))
        self.samples = [sample for family in self.families for sample in family.samples]

    def __call__(self, name, **labels):
        wanted = (f"settlewatch_{name}", labels)
        return next((s.value for s in self.samples if (s.name, s.labels) == wanted), None)

    def by(self, name, label):
        return {s.labels[label]: s.value for s in self.samples if s.name == f"settlewatch_{name}"}

    def lint(self):
        command = [require_program("promtool"), "check", "metrics"]
        done = subprocess.run(command, input=self.text, text=True, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr


def _enter(folder, name, environment, function, arguments):
    os.chdir(folder)
    os.environ.update(environment)
    for descriptor, ending in ((1, "out"), (2, "err")):
        os.dup2(os.open(f"{name}.{ending}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
    function(*arguments)


class Process:
    """Calls a function in a process of its own, with its output going to files in `folder`."""

    def __init__(self, folder, function, *arguments, name="command", environment=()):
        self._out, self._err = folder / f"{name}.out", folder / f"{name}.err"
        self._err.write_text("")
        entry = (folder, name, dict(environment), function, arguments)
        self._process = FORKS.Process(target=_enter, args=entry, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    @property
    def out(self):
        return " ".join(self._out.read_text().split())

    @property
    def err(self):
        return self._err.read_text()

    def wait(self, seconds=120):
        """The exit status, or None if it still runs."""
        self._process.join(seconds)
        return self._process.exitcode

    def signal(self, number):
        os.kill(self.pid, number)

    def kill(self):
        self._process.kill()
        return self.wait()


def run_command(folder, *arguments, status=0):
    process = Process(folder, main, [str(argument) for argument in arguments])
    assert process.wait() == status, process.err
    assert "Traceback" not in process.err
    return process


def configure(folder, database="settlewatch.db", more="", schedule="* * * * * *"):
    text = f"database: {database}\ntimezone: UTC\nschedule: '{schedule}'\nlog: {{format: json}}\n"
    (folder / "settlewatch.yaml").write_text(text + more)


class Daemon(Process):
    def __init__(self, folder, name="daemon", environment=(), port=0):
        arguments = ["run", "--listen", f"127.0.0.1:{port}"]
        super().__init__(folder, main, arguments, name=name, environment=environment)
        wait_for(lambda: "Serving on" in self.err or self.wait(0) is not None)
        assert self.wait(0) is None, self.err
        self.url = self.logged("started")[0].split()[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def logged(self, event):
        entries = map(json.loads, self.err.split("\n")[:-1])
        return [entry["message"] for entry in entries if entry["event"] == event]

    def status(self, path):
        return HTTP.get(self.url + path).status_code

    def scrape(self):
        return Scrape(HTTP.get(f"{self.url}/metrics").content)

    def until(self, name, value, **labels):
        """The first scrape in which a metric has this value."""
        return wait_for(lambda: (found := self.scrape())(name, **labels) == value and found)
