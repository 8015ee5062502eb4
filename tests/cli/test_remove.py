"""dhttool remove, and store --replace."""

from programs import ProgramTest


class Remove(ProgramTest):
    def setUp(self):
        super().setUp()
        self.env = {"HIVEKAD_PEERS": self.daemon("--data-dir", self.folder / "state").address}

    def test_a_mistake_is_corrected_or_removed(self):
        self.output("store", "k", "mistake", "--ttl", "365d")
        self.assert_fails(5, "--replace", "store", "k", "right")
        self.output("store", "k", "right", "--ttl", "1h", "--replace")
        self.assertEqual(self.output("get", "k"), "right\n")
        [record] = self.document("keys", "--data-dir", self.folder / "state")["records"]
        self.assertAlmostEqual(record["seconds_left"], 3600, delta=120)

        self.assertEqual(self.output("remove", "k"), "removed on 1 replica\n")
        self.assert_fails(1, "no such record", "get", "k")
        self.assert_fails(1, "", "remove", "k")
        self.assertEqual(self.document("keys", "--data-dir", self.folder / "state")["records"], [])
        self.output("store", "k", "again")
        self.assertEqual(self.output("get", "k"), "again\n")

    def test_one_subkey_goes_and_the_others_stay(self):
        for name in "ab":
            self.output("store", "k", name, "--subkey", name)
        self.assertEqual(self.document("remove", "k", "--subkey", "a")["replicas"], 1)
        self.assertEqual(self.output("get", "k"), "'b': 'b'\n")
        self.assertIn("1 subkey", self.output("holders", "k"))
        self.assert_fails(1, "no such subkey", "remove", "k", "--subkey", "a")
