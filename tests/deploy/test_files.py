"""The files of deploy/, checked by the programs that read them, and against each other."""

import json
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from settlewatch.settings.load import load_settings
from tests.conftest import REPOSITORY
from tests.deploy.monitoring import ALERTS, DEPLOY, run_tool


def test_prometheus_accepts_both_configurations(tmp_path):
    shutil.copy(DEPLOY / "prometheus/rules.yml", tmp_path)
    (tmp_path / "token").touch()
    for folder in ("prometheus", "docker"):
        text = (DEPLOY / folder / "prometheus.yml").read_text()
        copy = tmp_path / "prometheus.yml"
        copy.write_text(re.sub("credentials_file: .*", "credentials_file: token", text))
        run_tool("promtool", "check", "config", "--lint-fatal", copy)


def test_alertmanager_accepts_its_configuration_and_words_a_mail(tmp_path):
    run_tool("amtool", "check-config", DEPLOY / "alertmanager/alertmanager.yml")
    notes = {"page": "https://desk/", "runbook": "docs/runbooks.md#spike"}
    alerts = [
        {"status": "resolved", "annotations": {"summary": "ZINC is spiking", **notes}},
        {"status": "firing", "annotations": {"summary": "GOLD is spiking", **notes}},
        {
            "status": "firing",
            "labels": {"severity": "critical"},
            "annotations": {"summary": "TIN is over", **notes},
        },
    ]
    (data := tmp_path / "data.json").write_text(
        json.dumps({"alerts": alerts, "groupLabels": {"job": "settlewatch"}})
    )
    mail = run_tool(
        "amtool",
        "template",
        "render",
        f"--template.glob={DEPLOY / 'alertmanager/settlewatch.tmpl'}",
        f"--template.data={data}",
        '--template.text={{ template "settlewatch.subject" . }}|'
        '{{ template "settlewatch.text" . }}',
    )
    assert mail == (
        "[settlewatch] Critical: TIN is over (3 alerts)|GOLD is spiking\nhttps://desk/\n"
        "Runbook: docs/runbooks.md#spike\n\nCritical: TIN is over\nhttps://desk/\n"
        "Runbook: docs/runbooks.md#spike\n\nResolved: ZINC is spiking\n"
    )


def test_every_alert_has_a_severity_a_page_a_runbook_and_a_test():
    runbooks = (REPOSITORY / "docs/runbooks.md").read_text()
    assert re.findall(r"^### (\w+)$", runbooks, re.MULTILINE) == list(ALERTS)
    cases = yaml.safe_load((DEPLOY / "prometheus/rules.test.yml").read_text())["tests"]
    checks = [check for case in cases for check in case.get("alert_rule_test", [])]
    assert {check["alertname"] for check in checks if check.get("exp_alerts")} == ALERTS.keys()
    for name, rule in ALERTS.items():
        assert rule["labels"]["severity"] in ("info", "warning", "critical")
        assert rule["annotations"].keys() >= {"summary", "page"}
        assert rule["annotations"]["runbook"] == f"docs/runbooks.md#{name.lower()}"


def test_the_rules_and_the_dashboard_name_only_documented_metrics():
    manual = (REPOSITORY / "docs/metrics.md").read_text()
    for file in ("prometheus/rules.yml", "prometheus/rules.test.yml", "grafana/settlewatch.json"):
        named = set(re.findall(r"(?<!:)\bsettlewatch_\w+", (DEPLOY / file).read_text()))
        assert {name for name in named if f"`{name}`" not in manual} == set()


def test_the_settings_of_the_unit_and_the_container_are_valid():
    assert load_settings(DEPLOY / "systemd/settlewatch.yaml").database.startswith("/var/lib/")
    assert load_settings(DEPLOY / "docker/settings/settlewatch.yaml").database.startswith(
        "postgres"
    )


def test_the_compose_file_mounts_what_exists_and_publishes_on_loopback_only():
    compose = yaml.safe_load((DEPLOY / "docker/compose.yaml").read_text())
    for service in compose["services"].values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        for source in (volume.partition(":")[0] for volume in service["volumes"]):
            assert source in compose["volumes"] or (DEPLOY / "docker" / source).exists()


def test_the_containers_share_the_token_for_the_metrics():
    compose = yaml.safe_load((DEPLOY / "docker/compose.yaml").read_text())
    (job,) = yaml.safe_load((DEPLOY / "docker/prometheus.yml").read_text())["scrape_configs"]
    (secret,) = compose["services"]["prometheus"]["secrets"]
    assert job["authorization"]["credentials_file"] == f"/run/secrets/{secret}"
    given = compose["services"]["settlewatch"]["environment"]["SETTLEWATCH_METRICS_TOKEN"]
    assert given.startswith(f"${{{compose['secrets'][secret]['environment']}:?")


def test_a_tables_unit_is_set_for_one_column_and_never_for_its_names():
    panels = json.loads((DEPLOY / "grafana/settlewatch.json").read_text())["panels"]
    tables = [panel for panel in panels if panel["type"] == "table"]
    assert tables and not any("unit" in table["fieldConfig"]["defaults"] for table in tables)
    for table in tables:
        value = table["transformations"][0]["options"].get("renameByName", {}).get("Value")
        assert all(own["matcher"]["options"] == value for own in table["fieldConfig"]["overrides"])


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    text = (DEPLOY / "systemd/settlewatch.service").read_text()
    unit = tmp_path / "settlewatch.service"
    text = text.replace("/opt/settlewatch/bin/settlewatch", sys.executable)
    unit.write_text(text.replace("/bin/kill", sys.executable))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert unit.name not in done.stderr
