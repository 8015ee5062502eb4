"""dhttool --config, which reads a daemon's file."""

from admins import AdminTest
from programs import wait_for_swarm


class ToolConfig(AdminTest):
    def config(self, lines):
        return ("--config", self.file("node.conf", lines))

    def test_a_seeds_own_file_is_enough(self):
        self.output("keygen", self.folder / "swarm.key")
        lines = "swarm-key = swarm.key\ndata-dir = state\nidentity = seed.id\nmax-bytes = 1GB\n"
        seed = self.daemon(*self.config(lines), cwd=self.folder)
        port = seed.host_port.split(":")[1]
        for listen in [seed.host_port, port]:
            config = self.config(f"{lines}listen = {listen}\n")
            self.output(*config, "store", "k", listen, "--replace", cwd=self.folder)
            self.assertEqual(self.output("get", "k", *config, cwd=self.folder), f"{listen}\n")
        self.assertIn("ok       dial-back", self.output("doctor", *config, cwd=self.folder))
        self.assertEqual(self.document("status", *config, cwd=self.folder)["peer_id"], seed.peer_id)
        self.output("export", "backup", *config, cwd=self.folder)
        self.output("import", "backup", *config, cwd=self.folder)
        ranks = ("run", "-n", 1, "--raw", "--", "printenv", "HIVEKAD_PEERS")
        self.assertIn(f"/tcp/{port}", self.output(*config, *ranks, cwd=self.folder))

        self.assert_fails(2, "swarm-key 'swarm.key' is not in the working", "get", "k", *config)
        self.assert_fails(2, "data-dir 'state' is not in the working", "keys", *config)
        key = {"HIVEKAD_SWARM_KEY_FILE": str(self.folder / "swarm.key")}
        self.assertEqual(self.output("get", "k", *config, env=key), f"{port}\n")

        seed.stop()
        self.assertEqual(len(self.document("keys", *config, cwd=self.folder)["records"]), 1)
        self.assertEqual(self.document("salvage", *config, cwd=self.folder)["records"], 1)

    def test_flags_win_then_the_environment_then_the_file(self):
        nodes = {name: self.admin_daemon() for name in ["flag", "environment", "file"]}
        for name, node in nodes.items():
            self.output("store", "k", name, "--peer", node.address)
        stopped = self.port(listening=False)[1]
        own = nodes["file"]
        config = self.config(f"listen = {stopped}\npeer = {own.address}\nadmin = {own.admin}")
        env = {"HIVEKAD_PEERS": nodes["environment"].address}
        flag = ("--peer", nodes["flag"].address)
        for name, arguments, variables in [
            ("file", (), None),
            ("environment", (), env),
            ("flag", flag, env),
        ]:
            self.assertEqual(
                self.output("get", "k", *config, *arguments, env=variables), name + "\n"
            )
            status = self.document("status", *config, *arguments, env=variables)
            self.assertEqual(status["peer_id"], nodes[name].peer_id)
        for name, arguments in [("file", ()), ("flag", ("--admin", nodes["flag"].admin))]:
            records = self.document("keys", *config, *arguments)["records"]
            self.assertEqual([record["value"] for record in records], [name])

    def test_the_file_gives_the_number_of_replicas(self):
        seed = self.daemon()
        wait_for_swarm([seed, self.daemon("--peer", seed.address)])
        config = self.config(f"peer = {seed.address}\nreplicas = 1\nrequest-timeout = 1m")
        self.assertEqual(self.document("store", "a", "v", *config)["replicas"], 1)
        self.assertEqual(self.document("store", "b", "v", *config, "--replicas", 2)["replicas"], 2)

    def test_an_allow_list_needs_an_identity_of_our_own(self):
        identity = self.folder / "admin.id"
        lines = f"allow = {self.document('identity', identity)['peer_id']}\n"
        seed = self.admin_daemon(*self.config(lines))
        config = self.config(f"{lines}listen = {seed.host_port}\nadmin = {seed.admin}")
        self.assert_fails(2, "give --identity FILE", "store", "k", "v", *config)
        self.output("store", "k", "v", *config, "--identity", identity)
        self.assertEqual(len(self.document("keys", *config)["records"]), 1)

    def test_a_file_that_does_not_help(self):
        self.assert_fails(2, "listens on a fixed port", "get", "k", *self.config("listen = 0"))
        self.assert_fails(2, "has one of them", "keys", *self.config("admin = 0"))
        self.assert_fails(2, ":2: unknown setting 'pear'", "get", "k", *self.config("\npear = a:1"))
