"""dhttool without a swarm: id, schema, usage and bad input."""

import hashlib
import json
import os
import select
import struct

from daemons import ROOT
from programs import ProgramTest


def text_id(text):
    data = text.encode()
    assert len(data) < 32
    return hashlib.sha1(bytes([0xA0 + len(data)]) + data).hexdigest() + "\n"


def schema_hash(*shapes, device="cpu", requires_grad=False):
    """For float32 tensors, by hivemind's recipe."""
    packed = bytes([0x90 + len(shapes)])
    for shape in shapes:
        packed += b"\x87"
        for word in [
            *("size", f"torch.Size({shape})", "dtype", "torch.float32", "layout", "torch.strided"),
            *("device", device, "requires_grad", str(requires_grad)),
            *("pin_memory", "False", "compression", "0"),
        ]:
            packed += bytes([0xA0 + len(word)]) + word.encode()
    return hashlib.sha1(packed).hexdigest()


def safetensors(rows, columns):
    size = 4 * rows * columns
    tensor = {"dtype": "F32", "shape": [rows, columns], "data_offsets": [0, size]}
    header = json.dumps({"weight": tensor}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(size)


class Ids(ProgramTest):
    def test_arguments_are_text_whatever_they_look_like(self):
        for text in ["a", "1", "-5", "-.5", "[a,b]", "{}", "++", "", "-", "a=b", "get", " é "]:
            self.assertEqual(self.output("id", text), text_id(text), text)
        for text in ["-x", "--json", "--", "--key-as=hex"]:
            self.assertEqual(self.output("id", "--", text), text_id(text), text)

    def test_a_bad_byte_is_found_anywhere_in_long_text(self):
        for at in range(20):
            before, after = b"a" * at, b"z" * (20 - at)
            self.output("id", before + "é".encode() + after)
            self.assert_fails(2, "is not UTF-8", "id", before + b"\xe9" + after)

    def test_literals_have_hiveminds_ids(self):
        rows = json.loads((ROOT / "tests/vectors/values.json").read_bytes())
        for row in rows[::6]:
            printed = self.output("id", "--key-as", "literal", row["literal"])
            self.assertEqual(printed, row["key_id"] + "\n")

    def test_forms_of_bytes(self):
        data = b"\x00\xff\r\n"
        expected = hashlib.sha1(data).hexdigest()
        for form, key in [
            ("hex", "00FF0d0a"),
            ("file", self.file("key", data)),
            ("file", "-"),
            ("id", expected.upper()),
        ]:
            self.assertEqual(self.output("id", key, "--key-as", form, input=data), expected + "\n")

    def test_options_stand_anywhere(self):
        expected = {"key_id": hashlib.sha1(b"a").hexdigest()}
        for line in ["--json --key-as hex id 61", "id --key-as=hex --json 61"]:
            self.assertEqual(json.loads(self.output(*line.split())), expected)


class Schemas(ProgramTest):
    def test_files_count_in_the_order_given(self):
        a, b = self.file("[a,b]", safetensors(2, 3)), self.file("b.safetensors", safetensors(1, 4))
        self.assertEqual(self.output("schema", a), schema_hash([2, 3]) + "\n")
        printed = self.output("schema", b.name, a.name, cwd=self.folder)
        self.assertEqual(printed, schema_hash([1, 4], [2, 3]) + "\n")

    def test_a_model_is_a_key(self):
        model = self.file("model.safetensors", safetensors(2, 3))
        flags = ["--device", "cuda:1", "--requires-grad"]
        expected = schema_hash([2, 3], device="cuda:1", requires_grad=True)
        key_id = hashlib.sha1(bytes.fromhex(expected)).hexdigest()
        self.assertEqual(
            self.document("schema", model, *flags), {"schema_hash": expected, "key_id": key_id}
        )
        for path in [model, self.folder]:
            self.assertEqual(self.output("id", path, "--key-as", "schema", *flags), key_id + "\n")

    def test_a_variant_is_never_passed_over_in_silence(self):
        self.file("model.fp16.safetensors", safetensors(1, 4))
        self.assertEqual(self.output("schema", self.folder), schema_hash([1, 4]) + "\n")
        self.file("model.safetensors", safetensors(2, 3))
        done = self.call("schema", self.folder, "--json")
        self.assertEqual(json.loads(done.stdout)["schema_hash"], schema_hash([2, 3]))
        self.assertIn("left out model.fp16.safetensors", done.stderr)
        self.assertIn("left out", self.call("id", self.folder, "--key-as", "schema").stderr)
        for variant, shape in [("fp16", [1, 4]), ("", [2, 3])]:
            printed = self.output("schema", self.folder, "--variant", variant)
            self.assertEqual(printed, schema_hash(shape) + "\n")
        self.assert_fails(2, "no variant 'bf16'", "schema", self.folder, "--variant", "bf16")
        self.assert_fails(2, "need --key-as schema", "id", "a", "--variant", "fp16")

    def test_two_models_are_refused(self):
        for name in ["model.safetensors", "adapter_model.safetensors"]:
            self.file(name, safetensors(2, 3))
        self.assert_fails(
            2, "adapter_model.safetensors and model.safetensors", "schema", self.folder
        )

    def test_what_is_no_model_is_named(self):
        pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"
        self.assert_fails(2, "Git LFS", "schema", self.file("a.safetensors", pointer))
        self.assert_fails(2, "pickle", "schema", self.file("a.bin", b"\x80\x02}q\x00." + bytes(9)))
        self.assert_fails(2, "missing.npy", "schema", self.folder / "missing.npy")
        model = self.file("model.safetensors", safetensors(2, 3))
        self.assert_fails(2, "toaster!", "schema", model, "--device", "toaster!")


class Usage(ProgramTest):
    def test_help_has_examples(self):
        overview = self.output("--help")
        self.assertIn("Exit status", overview)
        for command in ["id", "schema", "store", "get", "holders", "keys"]:
            self.assertRegex(overview, rf"\n  {command} ")
            self.assertIn(f"Examples:\n  dhttool {command} ", self.output(command, "--help"))
        self.assertRegex(self.output("--version"), r"\Adhttool \d+\.\d+\.\d+\n\Z")

    def test_bad_usage(self):
        for text, line in [
            ("a command is missing", ""),
            ("unknown command 'put'", "put a b"),
            ("KEY is missing", "id"),
            ("FILE is missing", "schema"),
            ("give --data-dir DIR or --admin HOST:PORT", "keys"),
            ("unexpected argument 'b'", "id a b"),
            ("unknown option '--ttl'", "id a --ttl 5"),
            ("unknown option '-x'", "id -x"),
            (r"unknown option '--a\x1b[2J'", "id --a\x1b[2J"),
            ("--key-as needs a value", "id a --key-as"),
            ("--key-as is given more than once", "id a --key-as hex --key-as id"),
            ("give --peer ADDR or set HIVEKAD_PEERS", "get a"),
            ("does not exist", "keys --data-dir missing"),
            ("no folder named records", "keys --data-dir ."),
        ]:
            self.assert_fails(2, text, *line.split(), cwd=self.folder)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_bad_input_is_refused_before_any_connection(self):
        listener, peer = self.port(listening=True)
        for text, line in [
            ("VALUE is missing", "store k"),
            ("VALUE: column 4: expected a value", "store k (1, --value-as literal"),
            ("KEY: column 1: k is not a value", "get k --key-as literal"),
            ("KEY: ", "holders xyz --key-as hex"),
            ("40 hex digits", "get abcd --key-as id"),
            ("not one of text, literal, hex or file", "store k v --value-as schema"),
            ("cannot read missing: No such file", "store k missing --value-as file"),
            ("Is a directory", "store k . --value-as file"),
            ("larger than 64.0MiB", "store k /dev/zero --value-as file"),
            ("only one argument", "store - - --key-as file --value-as file"),
            ("--subkey: None", "store k v --subkey None --subkey-as literal"),
            ("--subkey: ", "store k v --subkey [1] --subkey-as literal"),
            ("--subkey-as needs --subkey", "get k --subkey-as hex"),
            ("need --key-as schema", "get k --device cuda"),
            ("--ttl: 'soon' is not a duration", "store k v --ttl soon"),
            ("--ttl: '-5' is not a duration", "store k v --ttl -5"),
            ("--ttl: '' is not a duration", "store k --ttl= v"),
            ("--ttl: '0' must be above zero", "store k v --ttl 0"),
            ("--timeout: 'nan' is not a duration", "get k --timeout nan"),
            ("--expires: 'inf' is not a number", "store k v --expires inf"),
            ("in the past", "store k v --expires 300"),
            ("not both", "store k v --ttl 1h --expires 4102444800"),
            ("--replicas: '21' is not a whole number from 1 to 20", "store k v --replicas 21"),
            ("--peer: ", "get k --peer /ip4/127.0.0.1/tcp/99999"),
        ]:
            self.assert_fails(2, text, "--peer", peer, *line.split(), cwd=self.folder)
        self.assert_fails(2, r"'\xff' is not UTF-8", "store", "k", b"\xff", "--peer", peer)
        self.assert_fails(2, "HIVEKAD_PEERS: ", "get", "k", env={"HIVEKAD_PEERS": f"{peer},/x"})
        self.assertEqual(select.select([listener], [], [], 0)[0], [])

    def test_an_error_is_a_document_too(self):
        for line in ["id", "id a b", "id zz --key-as hex", "id a --key-as", "put", ""]:
            error = self.document(*line.split(), status=2)["error"]
            self.assertEqual(error["code"], "invalid_argument")

    def test_lost_output_is_a_local_failure(self):
        with open("/dev/full", "wb") as full:
            self.assert_fails(6, "No space left", "id", "a", stdout=full)
        self.assert_fails(6, "standard output", "id", "a", preexec_fn=lambda: os.close(1))

    def test_a_reader_that_left_is_no_failure(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.assertEqual(self.output("id", "a", stdout=writer), "")
