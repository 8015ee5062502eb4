"""dhttool export and import."""

import gzip
import hashlib
import resource
import signal
import struct
import subprocess

from admins import AdminTest
from daemons import wait_until

FAR = 4e9


# The format, from docs/storage.md alone. Every release must read these files.
def binary(content):
    return b"\xc6" + struct.pack(">I", len(content)) + content


def row(number, value=b"\xa1v", expiration=FAR, subkey=b"\xc0"):
    fields = binary(number.to_bytes(20, "big")) + binary(subkey) + binary(value)
    return b"\x94" + fields + b"\xcb" + struct.pack(">d", expiration)


def framed(*blocks):
    content, checksum = b"\xafhivekad-records\x01", b""
    for block in blocks:
        checksum = hashlib.sha256(checksum + block).digest()
        content += binary(block) + b"\xc4\x20" + checksum
    return content


def backup(*batches):
    header = b"\x82\xa7node_id\xd9\x28" + b"0" * 40 + b"\xa4time\xcb" + struct.pack(">d", 1.7e9)
    lists = [b"\xdd" + struct.pack(">I", len(rows)) + b"".join(rows) for rows in batches]
    return framed(
        header, *lists, b"\x81\xa7records\xce" + struct.pack(">I", sum(map(len, batches)))
    )


class BackupTest(AdminTest):
    def setUp(self):
        super().setUp()
        self.state = self.folder / "state"
        self.backup = self.folder / "records.backup"

    def held(self, *source):
        records = self.document("keys", *source)["records"]
        return [record | {"seconds_left": None} for record in records]


class RoundTrip(BackupTest):
    def test_records_arrive_exactly_from_either_source_at_either_target(self):
        old = self.admin_daemon("--data-dir", self.state)
        key = self.file("owner.pem", subprocess.check_output(["openssl", "genrsa", "2048"]))
        key.chmod(0o600)
        for arguments in [
            ["plain", "('step', 1.5, b'\\xff')", "--value-as", "literal", "--ttl", "1h"],
            ["team", "replaced", "--ttl", "1h"],
            ["team", "member", "--subkey", "a", "--ttl", "2h"],
            ["team", "signed", "--sign", key, "--ttl", "2h"],
        ]:
            self.output("store", *arguments, "--peer", old.address)
        expected = self.held("--admin", old.admin)
        self.assertEqual(["owner" in record for record in expected].count(True), 1)

        self.output("export", self.backup, "--admin", old.admin)
        self.output("import", self.backup, "--data-dir", self.folder / "new" / "state")
        from_folder = self.admin_daemon("--data-dir", self.folder / "new" / "state")

        self.assertIn("exported 4 ", self.output("export", self.backup, "--data-dir", self.state))
        from_swarm = self.admin_daemon()
        for _ in range(2):
            said = self.output("import", self.backup, "--peer", from_swarm.address)
            self.assertEqual(said, "imported 4 records\n")

        for node in [from_folder, from_swarm]:
            self.assertEqual(self.held("--admin", node.admin), expected)
            # The value that the subkeys replaced still keeps older subkeys out.
            self.assert_fails(5, "", "store", "team", "v", "--subkey", "b", "--peer", node.address)

    def test_a_removal_travels_in_a_backup_and_outlasts_an_older_one(self):
        node = self.admin_daemon()
        self.env = {"HIVEKAD_PEERS": node.address}
        for key in ["removed", "shortened"]:
            self.output("store", key, "old", "--ttl", "365d")
        self.output("export", self.folder / "older", "--admin", node.admin)
        self.output("remove", "removed")
        self.output("store", "shortened", "new", "--ttl", "1h", "--replace")
        self.output("export", self.backup, "--admin", node.admin)
        expected = self.held("--admin", node.admin)
        self.assertEqual([record["value"] for record in expected], ["new"])

        other = self.admin_daemon()
        for backup_file in [self.backup, self.folder / "older"]:
            self.output("import", backup_file, "--peer", other.address)
            self.output("import", backup_file, "--data-dir", self.state)
        self.assertEqual(self.held("--admin", other.admin), expected)
        self.assertEqual(self.held("--data-dir", self.state), expected)

    def test_many_pages_and_a_large_value_go_through_pipes(self):
        subkeys = [row(1, subkey=b"\xcd" + struct.pack(">H", 256 + i)) for i in range(1100)]
        content = backup(subkeys, [row(2, binary(b"v" * (2 << 20)))], [row(3)])
        self.output("import", "-", "--data-dir", self.state, input=content)
        node = self.admin_daemon("--data-dir", self.state)
        with self.backup.open("wb") as output:
            self.output("export", "-", "--admin", node.admin, stdout=output)
        self.output("import", self.backup, "--data-dir", self.folder / "copy")
        copied = self.held("--data-dir", self.folder / "copy")
        self.assertEqual(len(copied), 1102)
        self.assertTrue(copied == self.held("--data-dir", self.state))

    def test_expired_records_are_not_exported(self):
        node = self.admin_daemon()
        store = ("store", "k", "v", "--ttl", "300ms", "--peer", node.address)
        wait_until(lambda: self.call(*store).returncode == 0, "it has arrived in time")
        wait_until(lambda: not self.held("--admin", node.admin), "it has expired")
        self.assertEqual(self.document("export", self.backup, "--admin", node.admin)["records"], 0)
        self.assertEqual(self.document("import", self.backup, "--check"), {"records": 0, "live": 0})


class Import(BackupTest):
    def test_format_1_is_read_and_each_outcome_counted(self):
        forged = row(4, b"\xa1v[signature:AAAA]", subkey=binary(b"[owner:ssh-rsa AAAA]"))
        later = self.file("later", backup([row(2, b"\xa5later", FAR + 1)]))
        self.backup.write_bytes(backup([row(1), row(2)], [row(3, expiration=1e9), forged]))
        self.assertEqual(self.document("import", self.backup, "--check"), {"records": 4, "live": 3})
        node = self.admin_daemon()
        for target, source in [
            (("--data-dir", self.state), ("--data-dir", self.state)),
            (("--peer", node.address), ("--admin", node.admin)),
        ]:
            self.output("import", later, *target)
            tally = self.document("import", self.backup, *target, status=5)
            self.assertIn("0" * 39 + "4", tally.pop("error")["message"])
            self.assertEqual(tally, {"imported": 1, "superseded": 1, "expired": 1, "refused": 1})
            self.assertEqual([record["value"] for record in self.held(*source)], ["v", "later"])

    def test_a_file_that_is_not_whole_is_named_with_the_cause(self):
        whole = backup([row(1, b"\xa5value")])
        for text, content in [
            ("it is empty", b""),
            ("not a file that dhttool export wrote", b'{"records": []}'),
            ("unpack it", gzip.compress(whole)),
            ("format 3", whole[:16] + b"\x03" + whole[17:]),
            ("cut short", whole[:10]),
            ("cut short", whole[:-1]),
            ("cut short", framed(b"\x80", b"\x91" + row(1))),
            ("checksum", whole.replace(b"value", b"valve")),
            ("no proper length", whole[:18] + b"\xff" + whole[19:]),
            ("wrong count", framed(b"\x80", b"\x81\xa7records\x01")),
            ("makes no sense", framed(b"\x80", b"\x91\x01")),
            ("more follows", whole + whole),
        ]:
            self.assert_fails(2, text, "import", self.file("bad", content), "--check")
        self.assert_fails(2, "No such file", "import", self.backup, "--data-dir", self.state)
        self.assert_fails(2, "Is a directory", "import", self.folder, "--data-dir", self.state)
        self.assertFalse(self.state.exists())

    def test_the_blocks_before_damage_are_kept(self):
        content = backup([row(1)], [row(2, b"\xa5value")]).replace(b"value", b"valve")
        text = "until then, imported 1 record"
        self.assert_fails(2, text, "import", "-", "--data-dir", self.state, input=content)
        self.assertEqual([record["value"] for record in self.held("--data-dir", self.state)], ["v"])

    def test_a_file_of_many_batches_is_merged_in_order_up_to_its_damage(self):
        blocks = [[row(1000 * block + n) for n in range(1000)] for block in range(70)]
        blocks[0].append(row(69_000, b"\xa5later", FAR + 1))
        content = backup(*blocks, [row(70_000, b"\xa5value")]).replace(b"value", b"valve")
        tally = self.document("import", "-", "--data-dir", self.state, input=content, status=2)
        self.assertEqual((tally["imported"], tally["superseded"]), (70_000, 1))
        exported = self.document("export", self.backup, "--data-dir", self.state)
        self.assertEqual(exported["records"], 70_000)
        self.assertIn(b"later", self.backup.read_bytes())

    def test_a_failed_write_ends_the_import_and_is_not_counted(self):
        def limit():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

        # The write that fails is the last one, and then one that others would follow.
        for count in 2, 30:
            self.backup.write_bytes(backup(*([row(n, binary(bytes(2**20)))] for n in range(count))))
            target = ("--data-dir", self.folder / str(count))
            tally = self.document("import", self.backup, *target, status=6, preexec_fn=limit)
            self.assertIn("File too large", tally["error"]["message"])
            self.assertEqual((tally["imported"], self.held(*target)), (0, []))
            self.assertEqual(self.document("import", self.backup, *target)["imported"], count)

    def test_the_target_is_one_and_is_free(self):
        self.backup.write_bytes(backup([row(1)]))
        node = self.daemon("--data-dir", self.state)
        self.assert_fails(2, "say where", "import", self.backup)
        self.assert_fails(6, "in use", "import", self.backup, "--data-dir", self.state)
        self.assert_fails(3, "", "import", self.backup, "--peer", self.port(listening=False)[1])

        self.env = {"HIVEKAD_PEERS": node.address}
        folder = ("--data-dir", self.folder / "other")
        self.assert_fails(2, "not both", "import", self.backup, *folder, "--peer", node.host_port)
        self.output("import", self.backup, *folder)
        self.assertEqual((len(self.held(*folder)), self.held("--data-dir", self.state)), (1, []))


class Export(BackupTest):
    def test_a_failure_leaves_the_older_backup(self):
        self.backup.write_bytes(b"older")
        self.assert_fails(3, "", "export", self.backup, "--admin", self.port(listening=False)[1])
        self.assert_fails(2, "does not exist", "export", self.backup, "--data-dir", self.state)
        self.assert_fails(2, "give --data-dir", "export", self.backup)
        self.assertEqual([path.read_bytes() for path in self.folder.iterdir()], [b"older"])

    def test_only_its_owner_can_read_a_backup(self):
        source = ("--admin", self.admin_daemon().admin)
        for umask in [0, 0o277]:
            self.output("export", self.backup, *source, umask=umask)
            self.assertEqual(self.backup.stat().st_mode & 0o777, 0o600)
            self.backup.chmod(0o666)

    def test_lost_output_is_an_error(self):
        source = ("--admin", self.admin_daemon().admin)
        with open("/dev/full", "wb") as full:
            self.assert_fails(6, "No space left", "export", "-", *source, stdout=full)
        self.assertIn("binary", self.document("export", "-", *source, status=2)["error"]["message"])
