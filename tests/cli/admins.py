"""Daemons that serve --admin, and requests to them."""

import http.client
import json
import re

from daemons import BIN, PATIENCE, Daemon, wait_until
from programs import ProgramTest, strict_json


class AdminDaemon(Daemon):
    def __init__(self, *arguments, admin="0", **options):
        super().__init__("--admin", admin, *arguments, **options)
        self.admin = re.search(r"the status page is at http://(\S+)/", self.log)[1]
        self.admin_port = int(self.admin.split(":")[1])

    def request(self, path, method="GET", body=None, headers=None):
        """The response, with its body as `text`."""
        connection = http.client.HTTPConnection(self.admin, timeout=PATIENCE)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            response.text = response.read().decode(errors="replace")
            return response
        finally:
            connection.close()

    def api(self, path):
        response = self.request(f"/api/{path}")
        assert response.status == 200, response.text
        return strict_json(response.text)

    def look_up(self, body):
        """The status and the document."""
        headers = {"Content-Type": "application/json"}
        response = self.request("/api/lookup", "POST", json.dumps(body), headers)
        return response.status, strict_json(response.text)

    def metrics(self):
        lines = self.request("/metrics").text.splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {series: float(value) for series, value in samples}


class AdminTest(ProgramTest):
    def admin_daemon(self, *arguments, **options):
        daemon = AdminDaemon(*arguments, **options)
        self.addCleanup(daemon.close)
        return daemon

    def seed_with_peers(self, count, *arguments):
        """All the daemons are given the arguments."""
        seed = self.admin_daemon(*arguments)
        peers = [self.daemon("--peer", seed.address, *arguments) for _ in range(count)]
        wait_until(lambda: seed.api("status")["peers"] == count, "the seed has its peers")
        return seed, peers

    def daemon_called(self, software, *arguments):
        """A peer that gives another name for its program. No option does that, so it is patched."""
        usual, program = b"hivekad/{}\0", (BIN / "dhtnode").read_bytes()
        self.assertEqual((program.count(usual), len(software) + 1), (1, len(usual)))
        copy = self.file("renamed", program.replace(usual, software + b"\0"))
        copy.chmod(0o700)
        return self.daemon(*arguments, executable=copy)
