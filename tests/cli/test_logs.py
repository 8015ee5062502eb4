"""dhtnode's log: its forms, its news of health, and its bound."""

import re
from datetime import datetime

from daemons import wait_until
from programs import ProgramTest, strict_json


class Logs(ProgramTest):
    def entries(self, node):
        return [strict_json(line) for line in node.log.split("\n")[:-1]]

    def test_json_has_one_object_a_line_whatever_the_text(self):
        key = self.folder / 'a "key"\\\n{}%v é'
        self.output("keygen", key)
        node = self.daemon("--log-format", "JSON", "--log-level", "debug", "--swarm-key", key)
        node.stop()
        entries = self.entries(node)
        for entry in entries:
            self.assertEqual(list(entry), ["time", "level", "message"])
            datetime.strptime(entry["time"], "%Y-%m-%dT%H:%M:%S.%fZ")
        self.assertLessEqual({"info", "warning"}, {entry["level"] for entry in entries})
        (private,) = [e["message"] for e in entries if e["message"].startswith("private")]
        self.assertIn('a "key"\\\\n{}%v é', private)
        self.assert_fails(2, "text", "--log-format", "xml", program="dhtnode")

    def test_each_change_of_health_is_told(self):
        _, closed = self.port(listening=False)
        node = self.daemon(
            *("--peer", closed, "--log-format", "json", "--max-bytes", "4KiB"),
            *("--refresh_period", "100ms"),
        )

        def await_news(level, text):
            wait_until(
                lambda: any(
                    e["level"] == level and text in e["message"] for e in self.entries(node)
                ),
                f"the log says {text}",
            )

        await_news("warning", "cannot join through a seed")
        other = self.daemon("--peer", node.address)
        await_news("info", f"in a swarm: met {other.peer_id}")
        other.stop()
        await_news("warning", "no peers are left")
        self.assert_fails(5, "", "store", "k", "v" * 5000, "--peer", node.address)
        await_news("warning", "the store refuses records")

    def test_lines_of_one_kind_are_bounded_and_the_rest_counted(self):
        seeds = [self.port(listening=False)[1] for _ in range(30)]
        node = self.daemon("--log-level", "debug", env={"HIVEKAD_PEERS": ",".join(seeds)})
        wait_until(lambda: node.log.count(" warning cannot join") == 20, "the bound is reached")
        self.daemon("--peer", node.address)
        wait_until(lambda: "info in a swarm" in node.log, "other news has got through")
        node.stop()
        self.assertEqual(node.log.count(" warning cannot join"), 20)
        left_out = re.search(r"similar lines left out: (\d+); the last was: cannot join", node.log)
        self.assertEqual(int(left_out[1]), 10)

    def test_a_peer_that_is_refused_again_and_again_gets_few_lines(self):
        node = self.daemon("--allow", self.document("identity", self.folder / "member")["peer_id"])
        for _ in range(40):
            self.assert_fails(3, "allow list", "get", "k", "--peer", node.address)
        self.assertIn(node.log.count("cannot accept"), range(1, 21))
