"""Daemons on disks that are slow, full or damaged, or that lose their power."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from admins import AdminTest
from daemons import wait_until
from programs import wait_for_swarm
from rig import HELPERS, VALUE_BYTES, StressTest
from test_backups import backup, binary, row

LARGE = 8_000_000


class SlowDisk(StressTest):
    def on_slow_disk(self, *arguments, rate=1e12, flush=0):
        disk = {"FOLDER": self.folder / "node", "RATE": rate, "FLUSH": flush}
        env = {f"SLOW_DISK_{name}": str(value) for name, value in disk.items()}
        env["SLOW_DISK_NOTES"] = str(self.folder / "notes")
        env["LD_PRELOAD"] = str(HELPERS / "libslow_disk.so")
        return self.on_disk("node", *arguments, env=env)

    def notes(self, kind, suffix=""):
        """The bytes and the path of each."""
        lines = (line.split(" ", 2) for line in (self.folder / "notes").read_text().splitlines())
        return [(int(n), Path(p)) for what, n, p in lines if what == kind and p.endswith(suffix)]

    def assert_reads_while_stuck(self, node, size):
        self.output("store", "small", "v", "--peer", node.address)
        writes = len(self.notes("wrote"))
        stuck = self.file("node/stuck", "")
        writer = self.start("load", "write", node, "held", 1, size, 1)
        wait_until(lambda: len(self.notes("wrote")) > writes, "the write has reached the disk")
        self.assertEqual(self.output("get", "small", "--peer", node.address), "v\n")
        self.assertIsNone(writer.poll())
        stuck.unlink()
        self.assertEqual(self.finish(writer), ["held0"])

    def test_large_values_slow_their_writer_and_nobody_else(self):
        node = self.on_slow_disk(rate=100e6)
        self.assert_reads_while_stuck(node, LARGE)
        writer = self.start("load", "write", node, "k", 50, LARGE, 4)
        times = list(map(float, self.finish(self.start("raw_peer", "poll", node, 1500))))
        keys = self.finish(writer)
        self.assertEqual((len(keys), self.missing(node, keys[::10], LARGE)), (50, []))
        self.assertEqual(node.stop(), 0)
        ratio = sum(size for size, _ in self.notes("wrote")) / (51 * LARGE)
        self.report(f"written {ratio:.2f} times over; the longest small read {max(times):.0f} ms")
        self.assertLess(ratio, 2.5)
        self.assertGreater(ratio, 1)

    def test_writers_share_a_flush_and_readers_wait_for_none(self):
        node = self.on_slow_disk("--sync", flush=0.02)
        self.assert_reads_while_stuck(node, VALUE_BYTES)
        for writers in [64, 200]:
            before = len(self.notes("flushed", ".log"))
            keys = self.finish(self.start("load", "writers", node, f"{writers}-", writers, 20))
            ratio = len(keys) / (len(self.notes("flushed", ".log")) - before)
            self.report(f"{writers} writers: {ratio:.0f} stores for each flush")
            self.assertEqual((len(keys), self.missing(node, keys)), (writers * 20, []))
            self.assertGreaterEqual(ratio, 20)

    def lost_in_a_power_cut(self, *arguments):
        node = self.on_slow_disk(*arguments, flush=0.002)
        writer = self.start("load", "write", node, "k", 10**7, VALUE_BYTES, 7)
        keys = [writer.stdout.readline() for _ in range(300)]
        node.stop(signal.SIGKILL)
        keys += writer.stdout.readlines()
        flushed = {path: size for size, path in self.notes("flushed")}
        for log in (self.folder / "node/records").glob("*.log"):
            os.truncate(log, flushed.get(log, 0))
        return self.missing(self.on_disk("node"), keys)

    def test_a_power_cut_loses_nothing_with_sync(self):
        self.assertEqual(self.lost_in_a_power_cut("--sync"), [])

    def test_a_power_cut_loses_the_last_writes_without_it(self):
        self.assertGreaterEqual(len(self.lost_in_a_power_cut()), 300)


class SmallDisk(StressTest, AdminTest):
    def mount(self, size):
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={size}", "none", self.folder], check=True
        )
        self.addCleanup(subprocess.run, ["umount", self.folder], check=True)

    def fill(self, node, prefix, size, seconds):
        """The keys that were stored before the first refusal, and its message."""
        writer = self.start("load", "write", node, prefix, 10**6, size, 200_000 // size, seconds)
        output, errors = writer.communicate()
        return output.split(), errors

    def test_a_disk_that_another_filled_refuses_loses_nothing_and_recovers(self):
        self.mount("64m")
        ballast = self.file("ballast", bytes(44 << 20))
        node = self.on_disk("node")
        keys, errors = self.fill(node, "k", 50_000, 3600)
        self.assertGreater(len(keys), 100)
        self.assertIn("No space left", errors)
        self.assertEqual(self.missing(node, keys, 50_000), [])

        with self.assertRaises(OSError):
            self.file("more ballast", bytes(64 << 20))
        # The node may have had room left in its log, or have freed some since.
        large = ("store", "large", "v" * 100_000, "--peer", node.address)
        refusal = wait_until(lambda: (done := self.call(*large)).returncode and done, "it refuses")
        self.assertEqual((refusal.returncode, "No space left" in refusal.stderr), (5, True))
        ballast.unlink()
        store = ("store", "late", "v", "--peer", node.address)
        wait_until(lambda: self.call(*store).returncode == 0, "it takes records again")
        node.stop(signal.SIGKILL)
        node = self.on_disk("node")
        self.assertEqual(self.missing(node, keys, 50_000), [])
        self.assertEqual(self.output("get", "late", "--peer", node.address), "v\n")

    def test_an_import_whose_batch_is_larger_than_the_disk_keeps_what_fits(self):
        self.mount("6m")
        content = backup([row(number, binary(bytes(10_000))) for number in range(1000)])
        folder = ("--data-dir", self.folder / "node")
        tally = self.document("import", "-", *folder, input=content, status=5)
        self.assertIn("No space left", tally["error"]["message"])
        self.assertGreater(tally["imported"], 100)
        self.assertEqual(len(self.document("keys", *folder)["records"]), tally["imported"])

    def test_the_default_bound_follows_the_disk(self):
        self.mount("100m")
        node = self.admin_daemon("--data-dir", self.folder / "node")
        self.assertEqual(node.api("status")["max_bytes"], 50 << 20)

    def test_it_takes_records_again_as_they_expire(self):
        self.mount("100m")
        bounds = ("--max-bytes", "1GiB", "--max-writer-bytes", "1GiB")
        node = self.admin_daemon("--data-dir", self.folder / "node", *bounds)
        for round_, size in enumerate([50_000, 2_000, 50_000]):
            keys, errors = self.fill(node, f"{round_}-", size, 6)
            self.assertIn("No space left", errors)
            self.assertGreater(len(keys) * size, 30e6)
            self.report(f"full at {len(keys) * size / 1e6:.0f} MB of values of {size} bytes")
            wait_until(lambda: shutil.disk_usage(self.folder).used < 15e6, "the room is back")


class Damage(StressTest, AdminTest):
    def setUp(self):
        super().setUp()
        self.records = self.folder / "hurt/records"
        self.sound = self.on_disk("sound")
        node = self.on_disk("hurt", "--peer", self.sound.address)
        wait_for_swarm([self.sound, node])
        self.keys = self.write(self.sound, "k", 3000)
        node.stop(signal.SIGKILL)

    def restart(self):
        return self.admin_daemon("--data-dir", self.folder / "hurt", "--peer", self.sound.address)

    def flip_a_byte(self, pattern):
        path = max(self.records.glob(pattern), key=os.path.getsize)
        content = bytearray(path.read_bytes())
        content[len(content) // 3] ^= 0xFF
        path.write_bytes(content)

    def assert_whole_again(self, node):
        wait_until(lambda: node.api("status")["records"] == 3000, "the swarm has sent the rest")
        self.sound.stop(signal.SIGKILL)
        self.assertEqual(self.missing(node, self.keys), [])

    def test_a_damaged_table_is_told_of_and_salvaged(self):
        self.restart().stop(signal.SIGKILL)
        self.flip_a_byte("*.sst")
        node = self.restart()
        self.assertEqual(self.missing(node, self.keys), [])
        self.assertRegex(node.log, "error .*dhttool salvage.*checksum mismatch")
        self.assertEqual(node.request("/readyz").status, 503)
        self.assertIn("checksum mismatch", node.api("status")["storage_problem"])
        self.assertGreater(node.metrics()["hivekad_storage_read_failures_total"], 0)

        salvage = ("salvage", "--data-dir", self.folder / "hurt")
        self.assert_fails(6, "in use", *salvage)
        node.stop(signal.SIGKILL)
        salvaged = self.document(*salvage)
        self.assertEqual(len(salvaged["damaged_files"]), 1)
        self.assertIn(salvaged["records"], range(2900, 3000))
        self.assert_whole_again(self.restart())

    def test_a_lone_damaged_holder_never_says_absent(self):
        self.restart().stop(signal.SIGKILL)
        self.sound.stop(signal.SIGKILL)
        self.flip_a_byte("*.sst")
        node = self.on_disk("hurt")
        key = self.missing(node, self.keys)[0]
        self.assert_fails(3, "checksum mismatch", "get", key, "--peer", node.address)

    def test_a_damaged_manifest_names_the_way_on(self):
        self.flip_a_byte("MANIFEST-*")
        folder = ("--data-dir", self.folder / "hurt")
        self.assert_fails(
            6, "dhttool salvage", "--listen", "127.0.0.1:0", *folder, program="dhtnode"
        )
        self.assertIn("salvaged 3000 records", self.output("salvage", *folder))
        self.assert_whole_again(self.restart())

    def test_a_damaged_log_is_told_of_and_made_good(self):
        self.flip_a_byte("*.log")
        node = self.restart()
        wait_until(lambda: "write-ahead log is damaged" in node.log, "it has said so")
        self.assertIn("RocksDB: ", node.log)
        self.assert_whole_again(node)

    def test_a_missing_log_is_told_of_and_made_good(self):
        for log in self.records.glob("*.log"):
            log.unlink()
        node = self.restart()
        wait_until(lambda: "it has 0 records, and had about " in node.log, "it has said so")
        self.assert_whole_again(node)

    def test_starts_that_fail_leave_no_trail_of_files(self):
        taken = ("--listen", self.sound.host_port, "--data-dir", self.folder / "hurt")
        for _ in range(40):
            self.assert_fails(6, "in use", *taken, program="dhtnode")
        self.assertLess(len(list(self.records.iterdir())), 15)
        self.assert_whole_again(self.restart())

    def test_a_copy_of_the_records_joins_under_an_id_of_its_own(self):
        original = self.restart()
        shutil.copytree(self.folder / "sound/records", self.folder / "copy/records")
        copy = self.admin_daemon("--data-dir", self.folder / "copy", "--peer", self.sound.address)
        wait_for_swarm([self.sound, original, copy])
        self.assertEqual(len({peer["node_id"] for peer in original.api("peers")["peers"]}), 2)
        self.assertEqual(copy.api("status")["records"], 3000)
