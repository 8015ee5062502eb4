"""The metrics under Prometheus's own checker, and docs/monitoring.md beside what is served."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from admins import AdminTest
from daemons import ROOT, wait_until
from programs import wait_for_swarm

MANUAL = (ROOT / "docs/monitoring.md").read_text()
CACHE = os.environ.get("HIVEKAD_CACHE") or Path(
    os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hivekad"
)


class Monitoring(AdminTest):
    def promtool(self, *arguments, input=""):
        program = shutil.which("promtool", path=f"{CACHE}:{os.environ['PATH']}")
        self.assertTrue(program, "promtool is not on PATH; scripts/test.sh installs it")
        done = subprocess.run(
            [program, "check", *arguments], input=input, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def busy_node(self):
        node = self.admin_daemon()
        wait_for_swarm([node, self.daemon("--peer", node.address)])
        self.output("store", "k", "v", "--peer", node.address)
        return node

    def test_promtool_accepts_the_metrics_of_a_new_node_and_a_busy_one(self):
        for node in [self.admin_daemon(), self.busy_node()]:
            text = node.request("/metrics").text
            self.assertIn("hivekad_round_trip_seconds_bucket", text)
            self.promtool("metrics", input=text)

    def test_promtool_accepts_the_manuals_files(self):
        config, rules = re.findall(r"(?s)```yaml\n(.*?)```", MANUAL)
        self.promtool("rules", self.file("hivekad-rules.yml", rules))
        self.promtool("config", self.file("prometheus.yml", config))

    def test_the_manual_names_exactly_the_metrics_that_are_served(self):
        served = re.findall(r"# TYPE (\w+)", self.admin_daemon().request("/metrics").text)
        named = re.findall(r"\b(?:hivekad|process)_\w+", MANUAL)
        self.assertEqual({name.removesuffix("_bucket") for name in named}, set(served))

    def test_the_history_has_the_rates_and_latencies(self):
        node = self.busy_node()

        def busy_samples():
            node.look_up({"key": "k"})
            self.output("get", "k", "--peer", node.address)
            return [s for s in node.api("history")["samples"] if s["served"] and s["sent"]]

        sample = wait_until(busy_samples, "a period with requests has ended", pause=0.2)[-1]
        self.assertTrue(0 < sample["round_trip_p50"] <= sample["round_trip_p99"], sample)
        self.assertGreater(sample["bytes_received"], 0)
