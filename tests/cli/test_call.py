"""dhttool call, and with it calls between two of our own processes."""

import os
import subprocess

from programs import ProgramTest


class Call(ProgramTest):
    def setUp(self):
        super().setUp()
        self.seed = self.daemon()
        callee = subprocess.Popen(
            [os.environ["HIVEKAD_CALL_PEER"], self.seed.address],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.addCleanup(callee.communicate)
        self.address = callee.stdout.readline().decode().strip()
        self.peer_id = self.address.rsplit("/", 1)[1]

    def test_a_peer_is_called_by_its_id_or_its_address(self):
        for callee in [[self.address], [self.peer_id, "--peer", self.seed.address]]:
            for name, request, reply in [
                ("square", "10", "100"),
                ("add", "(1, 2)", "3"),
                ("add", "([1, 2, 3], [12, 13])", "[1, 2, 3, 12, 13]"),
                ("cube", "2", "8"),
            ]:
                printed = self.output("call", *callee, name, request, "--value-as", "literal")
                self.assertEqual(printed, reply + "\n")

    def test_an_argument_is_text_and_a_unary_call_carries_bytes(self):
        self.assertEqual(self.output("call", self.address, "echo", "10"), "10\n")
        self.assertEqual(self.document("call", self.address, "echo", "10")["reply"], "10")
        unary = ["call", self.address, "unary", "--unary"]
        self.assertEqual(self.output(*unary, "00ff", "--value-as", "hex"), "b'\\x00\\xff'\n")
        self.assert_fails(2, "text or bytes", *unary, "1", "--value-as", "literal")

    def test_each_failure_has_its_own_message_and_status(self):
        self.assert_fails(5, "the handler failed: boom", "call", self.address, "boom", "x")
        self.assert_fails(5, "has no handler 'nobody'", "call", self.address, "nobody", "x")
        self.assert_fails(3, "refused", "call", self.port(listening=False)[1], "echo", "x")
        _, silent = self.port(listening=True)
        self.assert_fails(4, "timed out", "call", silent, "echo", "x", "--timeout", "100ms")
        self.assert_fails(2, "--peer", "call", self.peer_id, "echo", "x")
        self.assert_fails(2, "not a peer id", "call", "nonsense", "echo", "x")
