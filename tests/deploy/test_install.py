"""The wheel, away from the checkout, and an installation that cannot be written to."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.conftest import REPOSITORY
from tests.service.daemons import Process, Scrape, drop, recent_prices, run_command


def docker_context(folder):
    """The files that .dockerignore lets into an image."""
    folder.mkdir()
    for line in (REPOSITORY / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            source, target = REPOSITORY / line[1:], folder / line[1:]
            if source.is_dir():
                shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(source, target)
    return folder


def test_the_wheel_runs_a_cycle_outside_the_checkout(tmp_path):
    source, site = docker_context(tmp_path / "source"), tmp_path / "site"
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(site)
    package = source / "daemon"
    shipped = [file.relative_to(package) for file in package.rglob("*.*")]
    assert [file for file in shipped if not (site / file).exists()] == []
    shutil.rmtree(source)

    # Numba knows its cache by the source's content, so the checkout's spares a compilation.
    run_command(tmp_path, "--version")
    for file in (REPOSITORY / "daemon").rglob("*.nb[ic]"):
        (cached := site / file.relative_to(REPOSITORY / "daemon")).parent.mkdir(exist_ok=True)
        shutil.copy(file, cached)

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    assert str(site) in python("-c", "import settlewatch; print(settlewatch.__file__)").decode()
    drop(tmp_path / "inbox", "history.csv", recent_prices())
    python("-m", "settlewatch", "init")
    python("-m", "settlewatch", "run", "--once")
    found = Scrape(python("-m", "settlewatch", "metrics"))
    found.lint()
    assert found("markets", status="ok") == 3


def compile_a_function():
    sys.path.insert(0, str(Path.cwd()))
    from kernel import double

    assert double(21) == 42


@pytest.mark.parametrize("has_home", [True, False])
def test_a_read_only_installation_caches_in_the_home_folder_or_not_at_all(tmp_path, has_home):
    source = "from settlewatch.compiled import compiled\n@compiled\ndef double(x): return 2 * x\n"
    (tmp_path / "kernel.py").write_text(source)
    # A file where a folder is needed stops even root.
    (tmp_path / "__pycache__").touch()
    home = tmp_path / "home"
    home.mkdir() if has_home else home.touch()
    environment = {"HOME": str(home), "XDG_CACHE_HOME": str(home / ".cache")}
    child = Process(tmp_path, compile_a_function, environment=environment)
    assert child.wait() == 0, child.err
    assert bool(list(tmp_path.glob("home/**/*.nbi"))) == has_home
    assert ("NUMBA_CACHE_DIR" in child.err) != has_home
