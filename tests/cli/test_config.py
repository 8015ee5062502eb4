"""dhtnode's options and config file, seen through --check, which opens no socket."""

from programs import ProgramTest

CLEAN = """\
listen = 127.0.0.1:4001
peer = 127.0.0.1:4002
peer = [::1]:4003
data-dir = my state
sync = true
max-bytes = 2GB
"""


class Config(ProgramTest):
    program = "dhtnode"

    def settings(self, *arguments, **options):
        return self.output("--check", *arguments, **options).splitlines()

    def from_file(self, content, *arguments, **options):
        return self.settings("--config", self.file("node.conf", content), *arguments, **options)

    def test_the_file_has_the_flags_names(self):
        flags = "--listen 127.0.0.1:4001 --peer 127.0.0.1:4002 --peer [::1]:4003 --max-bytes 2GB"
        expected = self.settings(*flags.split(), "--data-dir", "my state", "--sync")
        self.assertEqual(self.from_file(CLEAN), expected)
        self.assertEqual(self.from_file("\n".join(expected)), expected)
        for line in ["peer = /ip6/::1/tcp/4003", 'data-dir = "my state"', "sync = true"]:
            self.assertIn(line, expected)

    def test_the_file_as_people_save_it(self):
        expected = self.from_file(CLEAN)
        peers = "127.0.0.1:4002\npeer = [::1]:4003"
        for variant in [
            "\ufeff" + CLEAN.replace("\n", "\r\n"),
            "\ufeff# Two files, joined\n\ufeff" + CLEAN,
            CLEAN.replace("\n", "\r"),
            CLEAN.replace(" = ", "\xa0=\xa0"),
            CLEAN.replace("-", "_").replace(" = ", "=").rstrip(),
            "# It's a seed\n\n; too\n" + CLEAN.replace("\n", "\t# a 'note'\n  "),
            CLEAN.replace("sync = true", "--sync").replace("listen", "LISTEN"),
            CLEAN.replace("true", "Yes").replace("my state", "'my state'").replace("2GB", "2 gb"),
            CLEAN.replace(peers, "127.0.0.1:4002, [::1]:4003"),
            CLEAN.replace(peers, '["127.0.0.1:4002", "[::1]:4003"]'),
            CLEAN.replace(peers, '[\n  "127.0.0.1:4002",  # first\n  [::1]:4003,\n]'),
        ]:
            self.assertEqual(self.from_file(variant), expected, variant)

    def test_an_empty_file_is_pointed_out(self):
        for content in ["", "\ufeff\r\n"]:
            done = self.call("--check", "--config", self.file("node.conf", content))
            self.assertEqual((done.returncode, done.stdout.splitlines()), (0, self.settings()))
            self.assertIn("is empty", done.stderr)
        self.assertEqual(self.from_file("# The defaults will do"), self.settings())

    def test_paths_keep_their_characters(self):
        for typed, path in [("a#b", "a#b"), ('"a # b" # c', "a # b"), ("~/state", "/h/state")]:
            settings = self.from_file(f"data-dir = {typed}", env={"HOME": "/h"})
            self.assertIn(f'data-dir = "{path}"', settings)

    def test_flags_win_then_the_environment_then_the_file(self):
        def ports(*arguments, peers):
            settings = self.from_file(CLEAN, *arguments, env={"HIVEKAD_PEERS": peers})
            return [line.split("/")[-1] for line in settings if line.startswith("peer")]

        self.assertEqual(ports(peers=""), ["4002", "4003"])
        self.assertEqual(ports(peers=" 127.0.0.1:1, 127.0.0.1:2\n127.0.0.1:3,"), ["1", "2", "3"])
        self.assertEqual(ports(peers="\ufeff127.0.0.1:1\r\n127.0.0.1:2\r"), ["1", "2"])
        self.assertEqual(ports("--peer", "127.0.0.1:4", peers="127.0.0.1:1"), ["4"])
        self.assertIn("sync = false", self.from_file(CLEAN, "--sync=false"))

    def test_an_error_names_the_file_and_line(self):
        for text, lines in [
            ("unknown setting 'lisen'", "lisen = 4001"),
            ("unknown setting 'config'", "config = other.conf"),
            ("expected NAME = VALUE", "listen 4001"),
            ("expected NAME = VALUE", "[node]"),
            ("listen has no value", "listen ="),
            ("listen: bad port", "listen = 65536"),
            ("sync: 'maybe' is not true or false", "sync = maybe"),
            ("max_bytes: '64K' is not a size", "max_bytes = 64K"),
            ("replicas is set more than once", "replicas = 4"),
            ("data-dir: the quote", 'data-dir = "state'),
            ("peer: the list is never closed", "peer = [\n127.0.0.1:1"),
            (r"log-level: 'loud\x1b' is not one of", "log-level = loud\x1b"),
        ]:
            path = self.file("bad.conf", f"# A seed\r\nreplicas = 3\r\n{lines}\r\n")
            self.assert_fails(2, f"{path}:3: {text}", "--check", "--config", path)
        wide = self.file("wide.conf", CLEAN.encode("utf-16"))
        self.assert_fails(2, "UTF-16", "--check", "--config", wide)
        self.assert_fails(2, "No such file", "--check", "--config", self.folder / "missing.conf")

    def assert_refused(self, text, lines):
        """By --check and by a real start alike, at the last line, and with nothing made."""
        path = self.file("bad.conf", lines)
        for how in [["--check"], []]:
            done = self.call(*how, "--config", path, cwd=self.folder)
            self.assertEqual((done.returncode, done.stdout), (2, ""), lines)
            self.assertIn(f"{path}:{len(lines.splitlines())}: ", done.stderr)
            self.assertIn(text, done.stderr)
        self.assertEqual(list(self.folder.iterdir()), [path])

    def test_a_variable_left_in_a_path(self):
        for name in ["data-dir", "identity", "identity_path", "swarm-key"]:
            self.assert_refused("write the path in full", f"listen = 127.0.0.1:0\n{name} = $HOME/x")
        for path in ['"${HOME}/x"', "'$(pwd)/x'", "a/node-$USER", "a/$dir", "~user/x", "~"]:
            self.assert_refused("write the path in full", f"data-dir = {path}")
        self.assert_fails(
            2, "--data-dir: '$HOME/x' has a variable", "--check", "--data-dir=$HOME/x"
        )
        for path in ["cost$", "a$b", "$5", "a~", "Ann’s state"]:
            self.assertIn(f'data-dir = "{path}"', self.from_file(f"data-dir = {path}"))

    def test_curly_quotes(self):
        for line in [
            "data-dir = “my state”",
            "data-dir = ‘a # b’",
            'data-dir = "state”',
            "peer = [“127.0.0.1:1”, “127.0.0.1:2”]",
            "log-level = „info“",
        ]:
            self.assert_refused("type straight quotes", f"# “A seed”\n{line}")
        self.assert_fails(2, "curly quote", "--check", "--data-dir", "“state”")

    def test_one_port_given_twice(self):
        for lines in [
            "listen = localhost:4001, /ip4/127.0.0.1/tcp/4001",
            "listen = 4001\nlisten = 127.0.0.1:4001",
            "listen = [::1]:4001\nlisten = [::]:4001",
            "listen = 4001\nadmin = 4001",
            "admin = localhost:4001\nlisten = 127.0.0.1:4001",
            "admin = 0.0.0.0:4001\nlisten = 127.0.0.2:4001",
        ]:
            self.assert_refused("port 4001 is given twice", lines)
        self.assert_fails(2, "a port of its own", "--check", "--listen", "4001", "--admin", "4001")
        for lines in [
            "listen = 0.0.0.0:4001, [::]:4001",
            "listen = 127.0.0.1:4001, /ip4/127.0.0.1/tcp/4001",
            "listen = 127.0.0.2:4001\nadmin = 4001",
            "listen = 127.0.0.1:0, 127.0.0.1:0\nadmin = 0",
        ]:
            self.assertIn("replicas = 5", self.from_file(lines))
        moved = self.from_file("listen = 4001\nadmin = 4001", "--admin", "4080")
        self.assertIn("admin = 127.0.0.1:4080", moved)

    def test_where_it_listens(self):
        self.assertIn("listen = /ip4/0.0.0.0/tcp/0", self.settings())
        for typed, address in [
            ("4001", "/ip4/0.0.0.0/tcp/4001"),
            (":4001", "/ip4/0.0.0.0/tcp/4001"),
            ("[::1]:0", "/ip6/::1/tcp/0"),
            ("/ip4/127.0.0.1/tcp/1", "/ip4/127.0.0.1/tcp/1"),
        ]:
            self.assertEqual(self.settings("--listen", typed)[0], f"listen = {address}")

    def test_durations(self):
        for typed, seconds in [
            ("90", 90),
            ("90s", 90),
            ("1.5h", 5400),
            ("200ms", 0.2),
            ("1d", 86400),
            ("1m30s", 90),
            ("5 min", 300),
        ]:
            self.assertIn(
                f"request-timeout = {seconds}s", self.settings("--request-timeout", typed)
            )
        for typed in ["1h30", "1 000", "1,5s", "s", "5x", "inf", "1e30", "0s"]:
            self.assert_fails(2, f"'{typed}'", "--check", "--request-timeout", typed)

    def test_sizes(self):
        for typed, size in [
            ("512", 512),
            ("64KiB", 65536),
            ("2GB", 2 * 10**9),
            ("1.5MiB", 3 << 19),
        ]:
            self.assertIn(f"max-bytes = {size}", self.settings("--max-bytes", typed))
        for typed in ["-1", "1e30", "1 000", "GB", "2G"]:
            self.assert_fails(2, f"'{typed}' is not a size", "--check", "--max-bytes", typed)

    def test_bad_usage(self):
        self.assert_fails(2, "unexpected argument '4001'", "--check", "4001")
        self.assert_fails(2, "unknown option '--port'", "--check", "--port", "4001")
        self.assert_fails(2, "--announce: ", "--check", "--announce", "/ip4/1.2.3/tcp/1")
        self.assert_fails(2, "--data-dir: the path is empty", "--check", "--data-dir=")
        self.assert_fails(2, "--sync needs --data-dir", "--check", "--sync")

    def test_help_and_version(self):
        self.assertIn("Examples:\n  dhtnode --listen", self.output("--help"))
        self.assertRegex(self.output("--version"), r"\Adhtnode \d+\.\d+\.\d+\n\Z")
