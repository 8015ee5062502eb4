"""dhttool get of one subkey, and of a page of subkeys."""

from programs import ProgramTest


class Subkeys(ProgramTest):
    def setUp(self):
        super().setUp()
        self.env = {"HIVEKAD_PEERS": self.daemon().address}

    def fill(self, names):
        for name in names:
            self.output("store", "k", name.upper(), "--subkey", name)

    def test_a_cursor_leads_to_the_next_page(self):
        self.fill("abcd")
        self.output("remove", "k", "--subkey", "b")
        first = self.document("get", "k", "--limit", "2")
        self.assertEqual([item["subkey"] for item in first["items"]], ["a", "c"])
        last = self.document("get", "k", "--limit", "2", "--after", first["next"])
        self.assertEqual([item["value"] for item in last["items"]], ["D"])
        self.assertNotIn("next", last)

        text = self.call("get", "k", "--limit", "2")
        self.assertEqual(text.stdout, "'a': 'A'\n'c': 'C'\n")
        self.assertIn(f"--after {first['next']}\n", text.stderr)

    def test_a_missing_subkey_is_explained_from_a_sample(self):
        self.fill("abcdefghijklmnopq")
        self.assertEqual(self.output("get", "k", "--subkey", "q"), "Q\n")
        self.assert_fails(1, "the key holds over 16 others", "get", "k", "--subkey", "z")
        self.assert_fails(1, "no such record", "get", "other", "--subkey", "z")

    def test_bad_options_are_refused(self):
        for cursor in ["worker", "c0", "a5", "90"]:
            self.assert_fails(2, "not a cursor", "get", "k", "--after", cursor)
        self.assert_fails(2, "--limit", "get", "k", "--limit", "0")
        self.assert_fails(2, "exclude", "get", "k", "--limit", "1", "--subkey", "a")
