"""dhttool serve, offers and fetch."""

import json
import os
import pty
import resource
import select
import signal
import struct
import subprocess

from daemons import BIN, PATIENCE, environment, wait_until
from model_files import WIDTHS, safetensors, weights
from programs import ProgramTest

CHUNK = 32 << 10  # for a model of this size
FAULTY_HOLDER = os.environ.get("HIVEKAD_FAULTY_HOLDER", BIN.parent / "tests/bin/faulty_holder")


def read_strictly(path):
    """By the format's rules: no gap, no overlap and nothing at the end. And all is aligned."""
    content = path.read_bytes()
    end = start = 8 + struct.unpack_from("<Q", content)[0]
    header, tensors = json.loads(content[8:start]), {}
    assert header.pop("__metadata__") == {"format": "pt"}
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        first, last = (start + offset for offset in entry["data_offsets"])
        assert first == end
        assert first % WIDTHS[entry["dtype"]] == 0
        tensors[name], end = (entry["dtype"], entry["shape"], content[first:last]), last
    assert end == len(content)
    return tensors


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


class ModelsTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.seed = self.daemon()
        self.env = {"HIVEKAD_PEERS": self.seed.address}
        self.model = self.file("model.safetensors", safetensors(weights()))
        self.hash = self.output("schema", self.model).strip()
        self.target = self.folder / "out" / "fetched.safetensors"
        self.target.parent.mkdir()
        self.fetch = ["fetch", self.hash, "--output", self.target]

    def start(self, *command):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = subprocess.Popen(
            [*map(str, command)], env=environment(self.env), bufsize=0, **pipes
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def line(self, pipe):
        self.assertTrue(select.select([pipe], [], [], PATIENCE)[0])
        return pipe.readline().decode().strip()

    def serve(self, path, *options):
        process = self.start(
            BIN / "dhttool", "serve", path, "--listen", "127.0.0.1:0", "--json", *options
        )
        return process, json.loads(self.line(process.stdout))

    def fetch_from_faulty(self, fault):
        """Returns when the only holder has served two chunks, and gone wrong."""
        holder = self.start(FAULTY_HOLDER, self.seed.address, self.model, fault)
        holder.peer_id = self.line(holder.stdout)
        fetcher = self.start(BIN / "dhttool", *self.fetch, "--json", "--timeout", PATIENCE)
        self.assertEqual(self.line(holder.stdout), "now")
        return holder, fetcher

    def assert_target_has(self, seed):
        self.assertEqual(self.target.read_bytes(), safetensors(weights(seed)))

    def assert_nothing_left(self):
        self.assertEqual(list(self.target.parent.iterdir()), [])

    def sharded(self):
        tensors = weights()
        (self.folder / "sharded").mkdir()
        index = {name: f"part-{i % 2}.safetensors" for i, name in enumerate(reversed(tensors))}
        for shard in set(index.values()):
            part = {name: tensors[name] for name in index if index[name] == shard}
            self.file(f"sharded/{shard}", safetensors(part))
        self.file("sharded/model.safetensors.index.json", json.dumps({"weight_map": index}))
        self.file("sharded/config.json", "{}")
        return self.folder / "sharded"

    def key(self, name):
        path = self.folder / name
        subprocess.run(["openssl", "genrsa", "-out", path], check=True, capture_output=True)
        return path

    def test_a_file_arrives_as_it_is(self):
        server, offer = self.serve(self.model)
        self.assertEqual(self.document("offers", self.hash)["offers"], [offer])
        line = f"{offer['peer_id']}  version 0, 5.0MiB, digest {offer['digest']}\n"
        self.assertEqual(self.output("offers", f" 0x{self.hash.upper()}\n"), line)
        self.assertIn("from 1 holder: version 0", self.output(*self.fetch))
        self.assert_target_has(1)
        self.assertIn("has version 0", self.output(*self.fetch))
        server.send_signal(signal.SIGTERM)
        self.assertEqual(server.wait(PATIENCE), 0)
        self.assert_fails(1, "nobody offers", "offers", self.hash)

    def test_shards_arrive_as_a_folder_or_as_one_file(self):
        source = self.sharded()
        expected = files_in(source)
        self.file("sharded/.env", "TOKEN=1")
        server, offer = self.serve(source)
        self.assertEqual(self.line(server.stderr), "dhttool: left out '.env': it is hidden")
        self.assertEqual(offer["schema_hash"], self.hash)
        self.output("fetch", offer["digest"], "--output", self.folder / "copy")
        self.assertEqual(files_in(self.folder / "copy"), expected)
        self.output(*self.fetch)
        self.assertEqual(read_strictly(self.target), weights())

    def test_an_index_brings_only_its_shards(self):
        source = self.sharded()
        self.serve(source / "model.safetensors.index.json")
        self.output("fetch", self.hash, "--output", self.folder / "copy")
        (source / "config.json").unlink()
        self.assertEqual(files_in(self.folder / "copy"), files_in(source))

    def test_a_follower_takes_each_version_of_a_name_and_passes_it_on(self):
        signed = "--name", "org/policy", "--sign", self.key("owner.pem")
        follower = self.start(
            BIN / "dhttool", "fetch", "org/policy", "--output", self.target, "--follow", "--json"
        )
        self.assertEqual(self.line(follower.stderr), "dhttool: waiting: nobody offers org/policy")
        for version in 1, 2:
            path = self.file(f"{version}.safetensors", safetensors(weights(version)))
            server, offer = self.serve(path, *signed)
            taken = json.loads(self.line(follower.stdout))
            self.assertEqual((taken["version"], taken["owner"]), (version, offer["owner"]))
            self.assert_target_has(version)
            server.terminate()
            server.wait(PATIENCE)

        self.serve(self.model, "--name", "org/policy", "--sign", self.key("rival.pem"))
        wait_until(lambda: len(self.document("offers", "org/policy")["offers"]) == 2, "two offers")
        name, copy = f"org/policy@{offer['owner']}", self.folder / "copy"
        self.assert_fails(5, name, "fetch", "org/policy", "--output", copy)
        self.assertIn(f"version 2 of {name}", self.output("fetch", name, "--output", copy))
        self.assertEqual(copy.read_bytes(), path.read_bytes())
        follower.terminate()
        self.assertEqual(follower.wait(PATIENCE), 0)

    def test_versions_and_digests(self):
        _, old = self.serve(self.model, "--version", 9)
        self.serve(self.file("new.safetensors", safetensors(weights(2))), "--version=10")
        for options, seed in (([], 2), (["--version", 9], 1), (["--digest", old["digest"]], 1)):
            self.output(*self.fetch, *options)
            self.assert_target_has(seed)
        self.assert_fails(1, "nobody offers version 11", *self.fetch, "--version", 11)

    def check_that_another_holder_finishes(self, holder, fetcher):
        reason = self.line(fetcher.stderr)
        self.assertIn(f"dropped {holder.peer_id}", reason)
        self.assertFalse(self.target.exists())
        _, good = self.serve(self.model)
        self.assertEqual(fetcher.wait(PATIENCE), 0)
        self.assert_target_has(1)
        shares = json.loads(fetcher.stdout.read())["holders"]
        self.assertEqual(sum(shares.values()), good["file_bytes"])
        return reason, shares.get(holder.peer_id, 0)

    def test_a_holder_is_killed_in_the_middle(self):
        holder, fetcher = self.fetch_from_faulty("stall")
        holder.send_signal(signal.SIGKILL)
        _, share = self.check_that_another_holder_finishes(holder, fetcher)
        self.assertLessEqual(share, 2 * CHUNK)

    def test_a_holder_corrupts_bytes(self):
        reason, share = self.check_that_another_holder_finishes(*self.fetch_from_faulty("corrupt"))
        self.assertIn("wrong bytes for chunk", reason)
        self.assertLessEqual(share, 2 * CHUNK)

    def test_an_interrupted_fetch_leaves_no_output(self):
        _, fetcher = self.fetch_from_faulty("stall")
        fetcher.send_signal(signal.SIGINT)
        self.assertEqual(fetcher.wait(PATIENCE), -signal.SIGINT)
        self.assertFalse(self.target.exists())

    def test_a_fetch_without_room_leaves_nothing(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

        self.serve(self.model)
        self.assert_fails(6, "cannot write", *self.fetch, preexec_fn=limit)
        self.assert_nothing_left()

    def test_a_file_that_changes_is_withdrawn(self):
        server, _ = self.serve(self.model)
        self.model.write_bytes(safetensors(weights(2)))
        self.assertEqual(server.wait(PATIENCE), 6)
        self.assertIn("changed while it was served", self.line(server.stderr))
        self.assert_fails(1, "nobody offers", "offers", self.hash)

    def test_a_wrong_schema_names_the_tensor(self):
        self.serve(self.model)
        other = self.file("other.safetensors", safetensors(weights(rows=1)))
        text = "expected 'b.weight' float32 [1, 262144], and the model has 'b.weight' float32 [5,"
        self.assert_fails(5, text, *self.fetch, "--expect", other)
        self.assert_nothing_left()
        self.output(*self.fetch, "--expect", self.model)

    def test_a_terminal_gets_a_progress_bar(self):
        self.serve(self.model)
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        done = self.call(*self.fetch, stderr=terminal, env=self.env | {"TERM": "xterm"})
        self.assertEqual(done.returncode, 0)
        shown = b""
        while b"100%" not in shown and select.select([screen], [], [], PATIENCE)[0]:
            shown += os.read(screen, 4096)
        self.assertIn(b"\r\x1b[Kfetching [####################] 100% of 5.0MiB", shown)

    def test_bad_input(self):
        serve = ["serve", "--listen", "127.0.0.1:0"]
        cut = self.file("cut.safetensors", self.model.read_bytes()[:-1])
        self.assert_fails(2, "No such file", *serve, self.folder / "none")
        self.assert_fails(2, "--name and --sign go together", *serve, self.model, "--name", "a")
        self.assert_fails(2, "truncated", *serve, cut)
        self.assert_fails(2, "--version", *serve, self.model, "--version", "-1")
        self.assert_fails(2, "40 hex digits", "offers", self.hash[:-1])
        self.assert_fails(2, "--output is missing", "fetch", self.hash)
        self.assert_fails(2, "not a regular file", "fetch", self.hash, "--output", "/dev/null")
        here = ["fetch", self.hash, "--output", "."]
        self.assert_fails(2, "Name one inside it", *here, cwd=self.target.parent)
        self.assert_fails(2, "No such file", "fetch", self.hash, "--output", self.folder / "a/b")
        self.assert_fails(1, "nobody offers", *self.fetch)
        self.assert_nothing_left()
