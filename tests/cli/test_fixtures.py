"""The store and the backup that the first release wrote. tests/fixtures says what they have."""

import shutil

from daemons import ROOT
from programs import ProgramTest

FIXTURES = ROOT / "tests/fixtures/format-1"
END = 4102444800
VALUES = {
    "text": "hello",
    "none": None,
    "tuple": {"$tuple": ["step", 120]},
    "large": {"$bytes": (b"0123456789" * 4000).hex()},
    "logged": "only in the log",
}


class FirstRelease(ProgramTest):
    def setUp(self):
        super().setUp()
        self.state = ("--data-dir", self.folder / "state")

    def assert_whole(self):
        node = self.daemon(*self.state)
        self.env = {"HIVEKAD_PEERS": node.address}
        for key, value in VALUES.items():
            found = self.document("get", key)
            self.assertEqual((found["value"], found["expiration"]), (value, END), key)
        items = self.document("get", "mixed")["items"]
        self.assertEqual(
            [(item["subkey"], item["value"], item["expiration"]) for item in items],
            [("a", None, END + 1), ("b", 2, END + 2)],
        )
        [item] = self.document("get", "signed")["items"]
        self.assertEqual((item["value"], item["owner"][:7]), ("ready", "SHA256:"))
        self.assertEqual(node.stop(), 0)
        self.assertNotRegex(node.log, "warning|error")

    def test_its_store_is_listed_opened_and_opened_again(self):
        shutil.copytree(FIXTURES / "records", self.folder / "state/records")
        self.assertEqual(len(self.document("keys", *self.state)["records"]), 8)
        self.assert_whole()
        self.assert_whole()

    def test_its_store_is_salvaged(self):
        shutil.copytree(FIXTURES / "records", self.folder / "state/records")
        self.assertEqual(self.document("salvage", *self.state)["damaged_files"], [])
        self.assert_whole()

    def test_its_backup_is_imported(self):
        self.output("import", FIXTURES / "records.backup", *self.state)
        self.assert_whole()
