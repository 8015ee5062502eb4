"""dhttool keys and export, on several nodes as one."""

import http.server
import random
import struct
import threading
import urllib.request

from test_backups import FAR, BackupTest, backup, binary, row


class SeveralNodes(BackupTest):
    def node_with(self, name, rows):
        """A node in no swarm, so that it keeps exactly these records."""
        self.output("import", "-", "--data-dir", self.folder / name, input=backup(rows))
        return self.admin_daemon("--data-dir", self.folder / name)

    def test_nodes_that_differ_merge_as_one_store_would(self):
        chance = random.Random(1)

        def any_row(key, subkeys):
            subkey = b"\xcd" + struct.pack(">H", 256 + chance.randrange(subkeys))
            subkey = b"\xc0" if chance.random() < 1 / subkeys else subkey
            return row(key, binary(chance.randbytes(200)), FAR + chance.randrange(4), subkey)

        # Key 1500 spans several pages of each node.
        parts = [
            [any_row(chance.randrange(3000), 3) for _ in range(4000)]
            + [any_row(1500, 5000) for _ in range(4000)]
            for _ in range(3)
        ]
        nodes = [self.node_with(f"node-{i}", rows) for i, rows in enumerate([*parts, []])]
        self.output("import", "-", "--data-dir", self.state, input=backup(*parts))
        expected = self.held("--data-dir", self.state)
        self.assertGreater(len(expected), 5000)

        admins = [f"--admin={node.admin}" for node in nodes]
        folders = [f"--data-dir={self.folder}/node-{i}" for i in range(4)]
        self.assertTrue(self.held(*admins) == expected)
        self.assertTrue(self.held(*reversed(folders)) == expected)

        whole = self.document("export", self.folder / "one", "--data-dir", self.state)
        merged = self.document("export", self.backup, *admins)
        self.assertEqual((merged["records"], len(set(merged["node_ids"]))), (whole["records"], 4))
        self.output("import", self.backup, "--data-dir", self.folder / "copy")
        self.assertTrue(self.held("--data-dir", self.folder / "copy") == expected)

    def test_a_removal_on_one_node_hides_the_value_on_another(self):
        stale, fresh = self.admin_daemon(), self.admin_daemon()
        for arguments in [["plain"], ["team", "--subkey", "a"], ["team", "--subkey", "b"]]:
            for node in [stale, fresh]:
                self.output("store", *arguments, "v", "--expires", FAR, "--peer", node.address)
        self.output("remove", "plain", "--peer", fresh.address)
        self.output("remove", "team", "--subkey", "a", "--peer", fresh.address)
        both = ("--admin", stale.admin, "--admin", fresh.admin)
        self.assertEqual([record["subkey"] for record in self.held(*both)], ["b"])

        self.assertIn("3 records from 2 nodes", self.output("export", self.backup, *both))
        self.output("import", self.backup, "--peer", stale.address)
        self.assertEqual(self.held("--admin", stale.admin), self.held(*both))

    def test_a_node_that_does_not_answer_gives_no_backup(self):
        node = ("--admin", self.admin_daemon().admin)
        self.backup.write_bytes(b"older")
        for status, listening in [(3, False), (4, True)]:
            _, silent = self.port(listening)
            for command in [["export", self.backup], ["export", "-"], ["keys"]]:
                self.assert_fails(
                    status, silent, *command, *node, "--admin", silent, "--timeout", "1s"
                )
        self.assertEqual(self.backup.read_bytes(), b"older")

    def test_a_node_lost_after_its_first_page_gives_no_backup(self):
        node = self.node_with("node", [row(key) for key in range(1500)])

        class Forward(http.server.BaseHTTPRequestHandler):
            server_version = "hivekad"

            def do_GET(self):
                if self.path.endswith("from=" + "0" * 40):
                    with urllib.request.urlopen(f"http://{node.admin}{self.path}") as page:
                        self.send_response_only(200)
                        self.send_header("Server", self.server_version)
                        self.end_headers()
                        self.wfile.write(page.read())

        server = http.server.HTTPServer(("127.0.0.1", 0), Forward)
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        both = ("--admin", self.admin_daemon().admin, "--admin", server.server_port)

        self.assert_fails(3, str(server.server_port), "export", self.backup, *both)
        self.assertFalse(self.backup.exists())
        with self.backup.open("wb") as output:
            self.assertEqual(self.call("export", "-", *both, stdout=output).returncode, 3)
        self.assert_fails(2, "cut short", "import", self.backup, "--check")

    def test_a_node_named_twice_is_pointed_out(self):
        node = self.node_with("node", [row(1)])
        done = self.call("keys", "--admin", node.admin, "--admin", node.admin_port)
        self.assertEqual((done.returncode, len(done.stdout.splitlines())), (0, 2))
        self.assertIn("named twice", done.stderr)
