"""dhttool get --raw."""

import os
import pty
import random
import subprocess

from programs import ProgramTest


class Raw(ProgramTest):
    def setUp(self):
        super().setUp()
        self.env = {"HIVEKAD_PEERS": self.daemon().address}

    def raw(self, *arguments):
        path = self.folder / "output"
        with path.open("wb") as output:
            self.output("get", *arguments, "--raw", stdout=output)
        return path.read_bytes()

    def test_files_and_text_come_back_exactly(self):
        for content in [b"", b"\x00'\"\\\r\n", b"it's", random.Random(1).randbytes(5_000_000)]:
            self.output("store", "file", "-", "--value-as", "file", "--replace", input=content)
            self.assertTrue(self.raw("file") == content)
            self.assertTrue(self.output("get", "file") == f"{content!r}\n")
        self.output("store", "text", "naïve\x1b[0m\r\n")
        self.assertEqual(self.raw("text"), "naïve\x1b[0m\r\n".encode())

    def test_an_item_has_to_be_named(self):
        key = self.file("owner.pem", subprocess.check_output(["openssl", "genrsa", "2048"]))
        key.chmod(0o600)
        self.output("store", "team", "open", "--subkey", "a")
        self.assert_fails(2, "such as 'a'; name one with --subkey", "get", "team", "--raw")
        self.assert_fails(1, "no subkey 'b'", "get", "team", "--raw", "--subkey", "b")
        self.assertEqual(self.raw("team", "--subkey", "a"), b"open")

        owner = self.document("store", "team", "whole", "--sign", key)["owner"]
        self.output("store", "team", "part", "--sign", key, "--subkey", "a")
        self.assertEqual(self.raw("team", "--owner", owner), b"whole")
        self.assertEqual(self.raw("team", "--owner", owner, "--subkey", "a"), b"part")

    def test_what_cannot_be_raw(self):
        self.output("store", "pair", "('step', 120)", "--value-as", "literal")
        self.assert_fails(
            2, "bytes or text, and the value is ('step', 120)", "get", "pair", "--raw"
        )
        self.assert_fails(1, "", "get", "missing", "--raw")
        error = self.document("get", "pair", "--raw", status=2)["error"]
        self.assertIn("exclude each other", error["message"])

    def test_a_full_disk_is_an_error_and_a_closed_pipe_is_not(self):
        for size in [1, 1_000_000]:
            self.output("store", size, "-", "--value-as", "file", input=b"x" * size)
            with open("/dev/full", "wb") as full:
                self.assert_fails(6, "No space left", "get", size, "--raw", stdout=full)
            reader, writer = os.pipe()
            os.close(reader)
            self.addCleanup(os.close, writer)
            self.output("get", size, "--raw", stdout=writer)

    def test_a_terminal_gets_no_control_characters(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        self.output("store", "sly", "\x1b]0;title\x07")
        self.assert_fails(2, "redirect the output", "get", "sly", "--raw", stdout=terminal)
        self.output("store", "plain", "a\tb")
        self.output("get", "plain", "--raw", stdout=terminal)
        self.assertEqual(os.read(screen, 100), b"a\tb")
