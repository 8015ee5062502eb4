"""dhttool against three real nodes: store, get, holders and keys."""

import math
import os
import pty
import tempfile
import time
import tty
from pathlib import Path

from daemons import Daemon, wait_until
from programs import ProgramTest, wait_for_swarm

HOSTILE = "\x1b]0;title\x07\x9b2J\r\n\u202e"
ESCAPED = r"\x1b]0;title\x07\x9b2J\r\n\u202e"


class SwarmTest(ProgramTest):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.data_dir = Path(folder.name)
        cls.nodes = []
        for _ in range(3):
            options = ["--peer", cls.nodes[0].address] if cls.nodes else ["--data-dir", folder.name]
            cls.nodes.append(Daemon(*options, "--log-level", "debug"))
            cls.addClassCleanup(cls.nodes[-1].close)
        wait_for_swarm(cls.nodes)
        cls.env = {"HIVEKAD_PEERS": cls.nodes[1].address}

    def held(self, key):
        key_id = self.output("id", key).strip()
        records = self.document("keys", "--data-dir", self.data_dir)["records"]
        return [record for record in records if record["key_id"] == key_id]

    def on_terminal(self, *arguments):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        tty.setraw(terminal)
        self.output(*arguments, stdout=terminal)
        os.write(terminal, b"<end>")
        shown = b""
        while not shown.endswith(b"<end>"):
            shown += os.read(screen, 4096)
        return shown.decode().removesuffix("<end>")

    def test_what_one_node_took_another_gives(self):
        printed = self.output("store", "greeting", "héllo", "--peer", self.nodes[0].host_port)
        self.assertRegex(printed, r"\Astored on 3 replicas, expires in [45]m\d\ds\n\Z")
        for flags in [[], ["--first"]]:
            printed = self.output("get", "greeting", *flags, "--peer", self.nodes[2].address)
            self.assertEqual(printed, "héllo\n")

    def test_values_and_subkeys_are_text_whatever_they_look_like(self):
        for text in ["", "-5", "[a,b]", "--json", "--"]:
            self.output("store", "--subkey", text, "--", "texts", text)
            self.assertEqual(self.output("get", f"--subkey={text}", "texts"), text + "\n")

    def test_forms_of_values(self):
        for form, typed, printed in [
            ("literal", "('step', 120, b'\\x00', {'a': [1.5, None]})", None),
            ("literal", '{"ok": true, "loss": 1.0}', "{'ok': True, 'loss': 1.0}"),
            ("hex", "00ff", r"b'\x00\xff'"),
            ("file", self.file("value", b"a\r\n"), r"b'a\r\n'"),
            ("file", "-", "b'piped'"),
        ]:
            self.output("store", typed, typed, "--value-as", form, input=b"piped")
            self.assertEqual(self.output("get", typed), f"{printed or typed}\n")

    def test_json_loses_nothing(self):
        literal = """[(1, 1.0), b'\\xff', {1: None}, {'$bytes': 'ff'}, {'b': True, 'a': []}, {},
            -inf, nan, -nan, 18446744073709551615, ExtType(5, b'x')]"""
        stored = self.call("store", "json", literal, "--value-as", "literal")
        self.assertEqual(stored.returncode, 0)
        self.assertRegex(stored.stderr, "warning: .* the key 1; a stock hivemind peer .* will hang")
        expected = [
            {"$tuple": [1, 1.0]},
            {"$bytes": "ff"},
            {"$map": [[1, None]]},
            {"$map": [["$bytes", "ff"]]},
            {"b": True, "a": []},
            {},
            {"$float": "-inf"},
            {"$float": "nan"},
            {"$float": "nan", "bits": "fff8000000000000"},
            2**64 - 1,
            {"$ext": 5, "data": "78"},
        ]
        self.assertEqual(repr(self.document("get", "json")["value"]), repr(expected))

    def test_dictionaries(self):
        self.output("store", "job", "replaced by the subkeys", "--ttl", "1m")
        self.assert_fails(1, "holds a plain value", "get", "job", "--subkey", "a")
        self.output("store", "job", "(1,)", "--value-as", "literal", "--subkey", "a")
        self.output("store", "job", "two", "--subkey", "2", "--subkey-as", "literal")
        self.output("store", "job", "raw", "--subkey", "ff", "--subkey-as", "hex")
        lines = ["'a': (1,)", "2: 'two'", r"b'\xff': 'raw'"]
        self.assertCountEqual(self.output("get", "job").splitlines(), lines)
        self.assertEqual(self.output("get", "job", "--subkey", "a", "--first"), "(1,)\n")
        self.assert_fails(1, "no subkey '2'", "get", "job", "--subkey", "2")

        item = self.document("get", "job", "--subkey", "2.0", "--subkey-as", "literal")
        del item["key_id"]
        self.assertEqual((item["subkey"], item["value"]), (2, "two"))
        self.assertIn(item, self.document("get", "job")["items"])
        self.assertCountEqual([r["subkey"] for r in self.held("job")], ["a", 2, {"$bytes": "ff"}])

    def test_one_float_step_later_wins(self):
        early = time.time() + 3600
        late = math.nextafter(early, math.inf)
        for value, when in [("old", early), ("new", late)]:
            stored = self.document("store", "exact", value, "--expires", when)
            self.assertEqual((stored["replicas"], stored["expiration"]), (3, when))
        self.assert_fails(5, "later", "store", "exact", "old", "--expires", early)
        for seen in [self.document("get", "exact"), *self.held("exact")]:
            self.assertEqual((seen["value"], seen["expiration"]), ("new", late))

    def test_a_record_expires(self):
        stored = self.document("store", "brief", "v", "--ttl", "1h")
        self.assertAlmostEqual(stored["expiration"], time.time() + 3600, delta=120)
        wait_until(
            lambda: self.call("store", "briefer", "v", "--ttl", "300ms").returncode == 0,
            "a store beats its own expiration",
        )
        wait_until(lambda: self.call("get", "briefer").returncode == 1, "the record expires")
        self.assertEqual(self.held("briefer"), [])

    def test_absent(self):
        self.assert_fails(1, "", "get", "nothing")
        self.assertEqual(self.document("get", "nothing", status=1)["error"]["code"], "not_found")
        holders = self.document("holders", "nothing", status=1)["holders"]
        self.assertEqual([holder["state"] for holder in holders], ["absent"] * 3)

    def test_unreachable_and_timed_out(self):
        _, closed = self.port(listening=False)
        _, silent = self.port(listening=True)
        for command in [["get", "k"], ["holders", "k"], ["store", "k", "v"]]:
            self.assert_fails(3, closed.split(":")[1], *command, "--peer", closed)
        self.assert_fails(4, "", "get", "k", "--peer", silent, "--timeout", "100ms")
        self.assert_fails(1, "", "get", "k", "--peer", closed, "--peer", self.nodes[0].address)

    def test_a_peer_with_another_identity_is_not_joined(self):
        impostor = self.nodes[0].address.replace(self.nodes[0].peer_id, self.nodes[1].peer_id)
        self.assert_fails(3, self.nodes[0].peer_id, "get", "k", "--peer", impostor)

    def test_holders_shows_versions_and_no_past_client(self):
        self.output("store", "versions", "old", "--ttl", "1h")
        self.output("store", "versions", "new", "--ttl", "2h", "--replicas", "1")
        holders = self.document("holders", "versions")["holders"]
        self.assertCountEqual([h["peer_id"] for h in holders], [n.peer_id for n in self.nodes])
        seen = [(holder["state"], holder["version"]["value"]) for holder in holders]
        self.assertEqual(seen, [("latest", "new"), ("stale", "old"), ("stale", "old")])
        row = self.output("holders", "versions").splitlines()[1]
        self.assertRegex(row, rf"\A{holders[0]['peer_id']}  /ip4/\S+ +latest +\dh\d\dm  'new'\Z")

    def test_keys_shows_a_running_nodes_records(self):
        self.output("store", "listed", "x" * 2000, "--subkey", "s", "--ttl", "3d")
        start = rf"\n{self.output('id', 'listed').strip()}  's' +2\.0KiB +3d00h  "
        self.assertRegex(
            self.output("keys", "--data-dir", self.data_dir), start + r"'x{79}\.\.\.\n"
        )
        full = self.output("keys", "--data-dir", self.data_dir, "--full")
        self.assertRegex(full, start + r"'x{2000}'\n")
        (record,) = self.held("listed")
        self.assertEqual(record["size"], 2003)
        self.assertAlmostEqual(record["seconds_left"], 3 * 86400, delta=120)

    def test_keys_pages_through_a_large_dictionary(self):
        node = self.daemon("--data-dir", self.folder)
        for subkey in "abcde":
            store = ["store", "k", "-", "--value-as", "file", "--subkey", subkey]
            self.output(*store, "--peer", node.address, input=b"x" * 600_000)
        rows = self.output("keys", "--data-dir", self.folder).splitlines()[1:]
        self.assertEqual([row.split()[1] for row in rows], [repr(subkey) for subkey in "abcde"])

    def test_keys_pages_through_many_keys(self):
        node = self.daemon("--data-dir", self.folder)
        values = [str(number) for number in range(66)]
        for value in values:
            self.output("store", value, value, "--peer", node.address)
        records = self.document("keys", "--data-dir", self.folder)["records"]
        self.assertCountEqual([record["value"] for record in records], values)

    def test_control_characters_reach_only_a_script_that_asks_for_the_text(self):
        self.output("store", "hostile", HOSTILE)
        self.output("store", "hostile items", HOSTILE, "--subkey", HOSTILE)
        self.assertEqual(self.output("get", "hostile"), HOSTILE + "\n")
        self.assertEqual(self.document("get", "hostile")["value"], HOSTILE)
        self.assertEqual(self.on_terminal("get", "hostile"), ESCAPED + "\n")
        self.assertEqual(self.on_terminal("get", "hostile items"), f"'{ESCAPED}': '{ESCAPED}'\n")
        tables = [
            self.on_terminal("holders", "hostile"),
            self.output("keys", "--data-dir", self.data_dir),
        ]
        for table in tables:
            self.assertIn(ESCAPED, table)
        logs = [node.log for node in self.nodes]
        for text in [*tables, *logs, self.on_terminal("get", "hostile", "--json")]:
            self.assertTrue(text.replace("\n", "").isprintable(), repr(text))
