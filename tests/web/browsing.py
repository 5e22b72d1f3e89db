"""Browsers for the people of a served site, and a proxy to put in front of it."""

import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

REFRESH_MS = 31_000

expect.set_options(timeout=30_000)


class Browsers:
    """Each person has their own cookies, and a clock that the test can move on.

    `faults` collects script errors, breaches of the security policy and requests to other places.
    """

    def __init__(self, chromium, site):
        self._chromium, self._site, self._contexts, self.faults = chromium, site, [], []

    def log_in(self, name, url=None):
        url, faults = url or self._site.url, self.faults
        context = self._chromium.new_context()
        self._contexts.append(context)
        context.clock.install()
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        context.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
        page = context.new_page()
        page.goto(f"{url}/login?token={self._site.token(name)}")
        return page

    def close(self):
        for context in self._contexts:
            context.close()


def row_of(page, item):
    return page.locator(f"#item-{item['id']}")


def focus_on(page, item):
    row_of(page, item).focus()


def revise(site, item, settle, source="inbox"):
    site.office.load(f"{item['market']},{item['contract']},{item['date']},{settle!r}", source)


@contextmanager
def stripping_proxy(target, prefix):
    """Serve `target` under a path prefix, which it does not pass on. Yields the public address."""

    class Forwarder(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(f"{prefix}/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(HTTPConnection(target.removeprefix("http://"))) as upstream:
                upstream.request(self.command, self.path.removeprefix(prefix), body, self.headers)
                reply = upstream.getresponse()
                self.send_response_only(reply.status)
                for header in reply.getheaders():
                    self.send_header(*header)
                self.end_headers()
                return self.wfile.write(reply.read())

        def do_POST(self):
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.05,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{prefix}"
        finally:
            server.shutdown()
            thread.join()
