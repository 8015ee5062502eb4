"""Swarm keys and allow lists, through the programs."""

from daemons import wait_until
from programs import ProgramTest


class PrivateSwarms(ProgramTest):
    def key(self, name):
        self.output("keygen", self.folder / name)
        return self.folder / name

    def identity(self, name):
        return self.folder / name, self.document("identity", self.folder / name)["peer_id"]

    def test_keygen_writes_the_standard_file_once(self):
        path = self.folder / "swarm.key"
        self.output("keygen", path, umask=0)
        content = path.read_text()
        self.assertRegex(content, r"\A/key/swarm/psk/1\.0\.0/\n/base16/\n[0-9a-f]{64}\n\Z")
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)
        self.assert_fails(2, "never overwritten", "keygen", path)
        self.assertEqual(path.read_text(), content)
        self.assertNotEqual(self.key("other").read_text(), content)
        self.assert_fails(2, "never printed", "keygen", "-")

    def test_only_holders_of_the_key_read_and_write(self):
        key = self.key("swarm.key")
        seed = self.daemon("--swarm-key", key, "--log-level", "debug")
        peer = ("--peer", seed.host_port)
        self.output("store", "k", "v", *peer, "--swarm-key", key)
        for theirs in ((), ("--swarm-key", self.key("other"))):
            self.assert_fails(3, "the swarm may be private", "get", "k", *peer, *theirs)
            self.assert_fails(3, "the swarm may be private", "store", "k", "w", *peer, *theirs)
        env = {"HIVEKAD_SWARM_KEY_FILE": str(key)}
        self.assertEqual(self.output("get", "k", *peer, env=env), "v\n")
        self.assertNotIn(key.read_text().split()[-1][:16], seed.log)

        open_swarm = ("--peer", self.daemon().host_port)
        self.assert_fails(3, "no key at all", "get", "k", *open_swarm, env=env)
        outsider = self.daemon(*peer)
        wait_until(lambda: "the swarm may be private" in outsider.log, "the outsider is told")

    def test_a_bad_key_file_stops_both_programs(self):
        short = self.file("short", "/key/swarm/psk/1.0.0/\n/base16/\nabcd\n")
        for path, why in ((short, "2 bytes, not 32"), (self.folder / "none", "No such file")):
            self.assert_fails(
                2, why, "get", "k", "--peer", self.port(False)[1], "--swarm-key", path
            )
            for more in (("--listen", "127.0.0.1:0"), ("--check",)):
                self.assert_fails(2, why, "--swarm-key", path, *more, program="dhtnode")

    def test_files_that_others_can_read_get_a_warning(self):
        key = self.key("swarm.key")
        node, client = self.identity("node.id")[0], self.identity("client.id")[0]
        self.assertNotIn("other users", self.daemon("--swarm-key", key, "--identity", node).log)
        for path in (key, node, client):
            path.chmod(0o644)
        seed = self.daemon("--swarm-key", key, "--identity", node)
        done = self.call(
            "get", "k", "--peer", seed.address, "--swarm-key", key, "--identity", client
        )
        for text, path in (
            (seed.log, key),
            (seed.log, node),
            (done.stderr, key),
            (done.stderr, client),
        ):
            self.assertIn(f"other users can read the key in '{path}'", text)

    def test_only_listed_peers_read_and_write(self):
        files, ids = zip(*map(self.identity, ("seed", "node", "admin", "outsider")), strict=True)
        self.assertEqual(self.output("identity", files[0]), ids[0] + "\n")
        config = self.file("node.conf", f"allow = {ids[0]}, {ids[1]}\nallow = {ids[2]}\n")
        seed = self.daemon("--identity", files[0], "--config", config)
        self.assertEqual(seed.peer_id, ids[0])
        peer = ("--peer", seed.address)
        self.daemon("--identity", files[1], *peer, "--allow", seed.address, "--allow", ids[2])

        def stored():
            return self.document("store", "k", "v", *peer, "--identity", files[2])["replicas"]

        wait_until(lambda: stored() == 2, "both nodes take a record")
        self.assert_fails(3, f"lacks {ids[3]}", "store", "k", "w", *peer, "--identity", files[3])
        wait_until(lambda: f"{ids[3]} is not on this node's allow list" in seed.log, "it is logged")
        self.assert_fails(3, "the swarm may be private", "get", "k", *peer)
        self.assertEqual(self.output("get", "k", *peer, "--identity", files[2]), "v\n")

        checked = self.output("--config", config, "--check", program="dhtnode")
        self.assertIn("".join(f"allow = {one}\n" for one in ids[:3]), checked)
        for bad in ("", "nobody"):
            self.assert_fails(2, "--allow", "--allow", bad, "--check", program="dhtnode")

    def test_a_list_without_names_does_not_open_the_swarm(self):
        for text in ("allow = []", "allow = ,", 'allow = ""', "allow = [\n# nobody\n]"):
            config = self.file("node.conf", text)
            self.assert_fails(2, "must name", "--config", config, "--check", program="dhtnode")
