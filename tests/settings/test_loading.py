from datetime import time
from pathlib import Path

import pytest

from settlewatch.errors import SettingsError
from settlewatch.resources import resource_folder
from settlewatch.service.validation import load_checked_settings
from settlewatch.settings.load import find_settings, load_settings
from settlewatch.settings.schema import Settings


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "s.yaml").write_text(text, encoding)
        return load_checked_settings(tmp_path / "s.yaml")

    return load


def problems(load, text):
    with pytest.raises(SettingsError) as refusal:
        load(text)
    return [line.partition("s.yaml:")[2].strip() for line in str(refusal.value).splitlines()]


def test_every_problem_is_reported_at_once_with_its_line_and_key(load):
    text = """\
modle: {order: 3}
plan:
  budget: many
timezone: Mars/Olympus
schedule: every day
positions: {GOLD: lots}
markets:
  NG: {follow: [June], model: {order: 30}}
  CL: {calendar: NOWHERE}
currency: EUR
currency: USD
"""
    found = problems(load, text)
    assert [problem.split(": ")[:2] for problem in found] == [
        ["1", "modle"], ["3", "plan.budget"], ["4", "timezone"], ["5", "schedule"],
        ["6", "positions.GOLD"], ["8", "markets.NG.follow.0"], ["8", "markets.NG.model"],
        ["9", "markets.CL.calendar"], ["11", "currency"],
    ]  # fmt: skip
    assert "did you mean model?" in found[0]
    assert "'many'" in found[1]


def test_a_general_fault_is_not_repeated_for_each_market(load):
    text = "model: {horizon: 0}\nmarket_defaults: {roll_days: x}\nmarkets: {A: {model: {order: 2}}}"
    assert len(problems(load, text)) == 2


def test_symbols_and_times_that_yaml_would_mangle_stay_as_typed(load):
    settings = load("positions: {NO: 1, ON: 2, 26: 3, 010: 4}\nplan: {issue_at: 7:30}")
    assert settings.positions == {"NO": 1, "ON": 2, "26": 3, "010": 4}
    assert settings.plan.issue_at == time(7, 30)


def test_a_market_overrides_single_keys_and_inherits_the_rest(load):
    settings = load("model: {window: 40}\nmarkets: {Gold: {model: {order: 2}}, Oil: }")
    model = settings.method("GOLD").model
    assert (model.order, model.window) == (2, 40)
    assert settings.method("oil") == settings.method("other")


def test_anchors_and_merge_keys_work(load):
    settings = load(
        "markets:\n  A: &usual {roll_days: 3, point_value: 5}\n  B: {<<: *usual, roll_days: 4}"
    )
    assert (settings.market("B").roll_days, settings.market("B").point_value) == (4, 5)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(load, encoding):
    assert load("plan:\r\n  budget: 3\r\nmodel:\r\n", encoding).plan.budget == 3


def test_paths_are_relative_to_the_file_and_the_environment_overrides_the_store(
    load, tmp_path, monkeypatch
):
    settings = load("positions: p.csv\nsources: [{name: a, folder: in}]")
    assert settings.database == str(tmp_path / "settlewatch.db")
    assert (settings.positions, settings.sources[0].folder) == (tmp_path / "p.csv", tmp_path / "in")
    monkeypatch.setenv("SETTLEWATCH_DATABASE_URL", "sqlite:////data/x.db")
    assert load("").database == "/data/x.db"


def test_settings_are_found_by_option_then_environment_then_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert find_settings(None) is None
    Path("settlewatch.yaml").touch()
    assert find_settings(None) == Path("settlewatch.yaml")
    monkeypatch.setenv("SETTLEWATCH_CONFIG", "env.yaml")
    assert find_settings(None) == Path("env.yaml")
    assert find_settings(Path("own.yaml")) == Path("own.yaml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: [", "not valid YAML"),
        ("- 1", "keys and values"),
        ("[" * 100_000, "nesting"),
        ("a: &a [*a]", "aliases"),
        ("attack: {norm: l1, correlation: 0.5}", "correlation"),
        ("model: {horizon: 30}\nattack: {loss_norm: l1}", "horizon"),
        ("markets: {gold: {}, GOLD: {}}", "twice"),
    ],
    ids=lambda value: value[:20],
)
def test_an_unusable_file_is_refused_with_the_cause(load, text, cause):
    assert cause in problems(load, text)[0]


def test_a_secret_is_not_repeated_in_a_message(load):
    assert "hunter2" not in str(problems(load, "sources: [{name: a, url: 'ftp://u:hunter2@h/'}]"))


def test_the_sample_file_states_the_defaults_and_its_comments_are_valid_too(load, tmp_path):
    sample = (resource_folder("config") / "settlewatch.yaml").read_text()
    (tmp_path / "empty.yaml").touch()
    assert dict(load(sample)) == dict(load_settings(tmp_path / "empty.yaml"))
    keys = tuple(f"# {key}:" for key in Settings.model_fields)
    lines = [
        line[2:] if line.startswith((*keys, "#  ")) and "columns:" not in line else line
        for line in sample.splitlines()
    ]
    assert load("\n".join(lines)).market("ZN").fraction == "32nds"
