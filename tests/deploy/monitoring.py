"""Prometheus and Alertmanager on loopback, with the shipped files and shorter waits."""

import email
import email.policy
import json
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import yaml
from aiosmtpd.controller import Controller

from tests.conftest import REPOSITORY
from tests.servers import free_port, require_program, wait_for
from tests.service.daemons import HTTP

DEPLOY = REPOSITORY / "deploy"
RULES = DEPLOY / "prometheus/rules.yml"
ALERTS = {
    rule["alert"]: rule
    for group in yaml.safe_load(RULES.read_text())["groups"]
    for rule in group["rules"]
    if "alert" in rule
}


def run_tool(name, *arguments):
    done = subprocess.run([require_program(name), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def webhook():
    """Gives its URL, and the list of what was posted to it."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()


@contextmanager
def mail_server():
    """Gives its address, and the list of the mails that it has taken."""
    received = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            mail = envelope.content.replace(b"\r\n", b"\n")
            received.append(email.message_from_bytes(mail, policy=email.policy.default))
            return "250 OK"

    server = Controller(Handler(), "127.0.0.1", free_port(), server_hostname="localhost")
    server.start()
    try:
        yield f"127.0.0.1:{server.port}", received
    finally:
        server.stop()


@contextmanager
def _program(name, folder, config, *options):
    address, file = f"127.0.0.1:{free_port()}", folder / f"{name}.yml"
    file.write_text(yaml.safe_dump(config))
    command = [require_program(name), f"--config.file={file}", f"--web.listen-address={address}"]

    def is_ready():
        assert process.poll() is None, (folder / f"{name}.log").read_text()
        with suppress(httpx.TransportError):
            return HTTP.get(f"http://{address}/-/ready").is_success

    with (
        (folder / f"{name}.log").open("w") as log,
        subprocess.Popen([*command, *options], stderr=log) as process,
    ):
        try:
            wait_for(is_ready)
            yield address
        finally:
            process.kill()


def alertmanager(folder, hook, mail_address):
    """Each receiver mails as shipped, and also posts to a webhook, which tests can take apart."""
    config = yaml.safe_load((DEPLOY / "alertmanager/alertmanager.yml").read_text())
    config["global"] |= {"smtp_smarthost": mail_address, "smtp_require_tls": False}
    config["templates"] = [str(DEPLOY / "alertmanager" / name) for name in config["templates"]]
    for route in (config["route"], *config["route"]["routes"]):
        route |= {"group_wait": "1s", "group_interval": "1s"}
    for receiver in config["receivers"]:
        (mail,) = receiver["email_configs"]
        receiver["webhook_configs"] = [{"url": hook, "send_resolved": mail["send_resolved"]}]
    options = (f"--storage.path={folder / 'silences'}", "--cluster.listen-address=")
    return _program("prometheus-alertmanager", folder, config, *options)


def prometheus(folder, targets, alertmanager_address, token):
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = dict.fromkeys(("scrape_interval", "evaluation_interval"), "1s")
    config["rule_files"] = [str(RULES)]
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [alertmanager_address]}]
    config["scrape_configs"][0]["static_configs"] = [{"targets": targets}]
    (folder / "token").write_text(f"{token}\n")
    config["scrape_configs"][0]["authorization"]["credentials_file"] = str(folder / "token")
    return _program("prometheus", folder, config, f"--storage.tsdb.path={folder / 'series'}")
