"""dhttool serve, offers and fetch."""

import json
import os
import pty
import resource
import select
import signal
import struct
import subprocess

from daemons import BIN, PATIENCE, environment
from model_files import WIDTHS, safetensors, weights
from programs import ProgramTest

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

    def assert_nothing_left(self):
        self.assertEqual(list(self.target.parent.iterdir()), [])

    def test_sharding_changes_nothing(self):
        tensors = weights()
        (self.folder / "sharded").mkdir()
        index = {name: f"part-{i % 2}.safetensors" for i, name in enumerate(reversed(tensors))}
        for shard in set(index.values()):
            part = {name: tensors[name] for name in index if index[name] == shard}
            self.file(f"sharded/{shard}", safetensors(part))
        self.file("sharded/model.safetensors.index.json", json.dumps({"weight_map": index}))
        whole, first = self.serve(self.model)
        _, second = self.serve(self.folder / "sharded")
        self.assertEqual((second["schema_hash"], second["digest"]), (self.hash, first["digest"]))
        self.assertCountEqual(self.document("offers", self.hash)["offers"], [first, second])

        whole.send_signal(signal.SIGTERM)
        self.assertEqual(whole.wait(PATIENCE), 0)
        line = f"{second['peer_id']}  version 0, 5.0MiB, digest {second['digest']}\n"
        self.assertEqual(self.output("offers", f" 0x{self.hash.upper()}\n"), line)
        self.assertIn("from 1 holder: version 0", self.output(*self.fetch))
        self.assertEqual(read_strictly(self.target), tensors)

    def test_versions_and_digests(self):
        _, old = self.serve(self.model, "--version", 9)
        self.serve(self.file("new.safetensors", safetensors(weights(2))), "--version=10")
        for options, seed in (([], 2), (["--version", 9], 1), (["--digest", old["digest"]], 1)):
            self.output(*self.fetch, *options)
            self.assertEqual(read_strictly(self.target), weights(seed))
        self.assert_fails(1, "nobody offers version 11", *self.fetch, "--version", 11)

    def check_that_another_holder_finishes(self, holder, fetcher):
        reason = self.line(fetcher.stderr)
        self.assertIn(f"dropped {holder.peer_id}", reason)
        self.assertFalse(self.target.exists())
        _, good = self.serve(self.model)
        self.assertEqual(fetcher.wait(PATIENCE), 0)
        self.assertEqual(read_strictly(self.target), weights())
        shares = json.loads(fetcher.stdout.read())["holders"]
        self.assertEqual(sum(shares.values()), good["bytes"])
        return reason, shares.get(holder.peer_id, 0)

    def test_a_holder_is_killed_in_the_middle(self):
        holder, fetcher = self.fetch_from_faulty("stall")
        holder.send_signal(signal.SIGKILL)
        _, share = self.check_that_another_holder_finishes(holder, fetcher)
        self.assertLessEqual(share, 2 * 2**20)

    def test_a_holder_corrupts_bytes(self):
        reason, share = self.check_that_another_holder_finishes(*self.fetch_from_faulty("corrupt"))
        self.assertIn("wrong bytes for chunk 2", reason)
        self.assertEqual(share, 2 * 2**20)

    def test_an_interrupted_fetch_leaves_nothing(self):
        _, fetcher = self.fetch_from_faulty("stall")
        fetcher.send_signal(signal.SIGINT)
        self.assertEqual(fetcher.wait(PATIENCE), -signal.SIGINT)
        self.assert_nothing_left()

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
        description = self.file("list.json", '[{"shape": [1], "dtype": "int8"}]')
        cut = self.file("cut.safetensors", self.model.read_bytes()[:-1])
        self.assert_fails(2, "not a safetensors file", *serve, description)
        self.assert_fails(2, "truncated", *serve, cut)
        self.assert_fails(2, "--version", *serve, self.model, "--version", "-1")
        self.assert_fails(2, "40 hex digits", "offers", "abcd")
        self.assert_fails(2, "--output is missing", "fetch", self.hash)
        self.assert_fails(2, "not a regular file", "fetch", self.hash, "--output", self.folder)
        self.assert_fails(2, "No such file", "fetch", self.hash, "--output", self.folder / "a/b")
        self.assert_fails(1, "nobody offers", *self.fetch)
        self.assert_nothing_left()
