"""Records that have owners, through dhttool, with keys that openssl and ssh-keygen make."""

import functools
import subprocess

from programs import ProgramTest


def openssl(*arguments, input=None):
    return subprocess.run(
        ["openssl", *arguments], input=input, capture_output=True, check=True
    ).stdout


@functools.cache
def pem(_name="owner"):
    return openssl("genrsa", "2048")


def converted(*arguments):
    return openssl(*arguments, input=pem())


class Signed(ProgramTest):
    def setUp(self):
        super().setUp()
        self.env = {"HIVEKAD_PEERS": self.daemon("--data-dir", self.folder / "state").address}
        self.key = self.file("owner.pem", pem())
        self.key.chmod(0o600)
        listing = subprocess.check_output(["ssh-keygen", "-l", "-f", self.key], text=True)
        self.owner = listing.split()[1]

    def test_every_command_shows_the_fingerprint(self):
        self.output("store", "k", "alone", "--sign", self.key)
        self.output("store", "k", "named", "--sign", self.key, "--subkey", "w3")
        self.output("store", "k", "free", "--subkey", "w3")
        self.assertCountEqual(
            self.output("get", "k").splitlines(),
            [f"[{self.owner}]: 'alone'", f"b'w3' [{self.owner}]: 'named'", "'w3': 'free'"],
        )
        self.assertIn(f"3 subkeys, 2 signed by {self.owner}", self.output("holders", "k"))
        listing = self.output("keys", "--data-dir", self.folder / "state", "--full")
        self.assertIn(f"b'w3' [{self.owner}]", listing)
        self.assertNotRegex(listing, "signature|ssh-rsa")

        public = subprocess.check_output(["ssh-keygen", "-y", "-f", self.key]).strip()
        subkey = {"$bytes": (b"w3[owner:" + public + b"]").hex()}
        stored = self.document("keys", "--data-dir", self.folder / "state")["records"]
        for items in (self.document("get", "k")["items"], stored):
            [item] = [item for item in items if item["value"] == "named"]
            self.assertEqual((item["subkey"], item["owner"]), (subkey, self.owner))

    def test_get_picks_by_owner(self):
        other = self.file("other.pem", pem("other"))
        other.chmod(0o600)
        number = ("--subkey", "7", "--subkey-as", "literal")
        for subkey in (("--subkey", "w3"), number):
            self.output("store", "k", "mine", "--sign", self.key, *subkey)
            self.output("store", "k", "theirs", "--sign", other, *subkey)
            self.assertEqual(self.output("get", "k", "--owner", self.owner, *subkey), "mine\n")
            self.assert_fails(1, "give --owner", "get", "k", *subkey)
        self.assertNotIn("theirs", self.output("get", "k", "--owner", self.owner))
        self.assert_fails(1, "no subkey belongs to", "get", "k", "--owner", "A" * 43)
        self.assert_fails(2, "not a fingerprint", "get", "k", "--owner", "me")

    def test_a_key_in_any_form_is_the_same_owner(self):
        forms = {
            "pkcs1": converted("rsa", "-traditional"),
            "pkcs1 der": converted("rsa", "-traditional", "-outform", "DER"),
            "pkcs8 der": converted("pkcs8", "-topk8", "-nocrypt", "-outform", "DER"),
            "windows": b"\xef\xbb\xbf" + pem().replace(b"\n", b"\r\n"),
            "pasted": b"my key:\n\n  " + pem().replace(b"\n", b" \n\n  ").rstrip(),
        }
        for name, content in forms.items():
            document = self.document("store", name, "v", "--sign", self.file(name, content))
            self.assertEqual(document["owner"], self.owner, name)

    def test_a_key_that_cannot_sign_is_explained(self):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / "ssh"], check=True
        )
        locked = ("-aes128", "-passout", "pass:secret")
        cases = [
            ("encrypted", converted("pkey", *locked)),
            ("encrypted", converted("rsa", "-traditional", *locked)),
            ("encrypted", converted("pkcs8", "-topk8", "-outform", "DER", *locked[1:])),
            ("public key", converted("pkey", "-pubout")),
            ("public key", converted("pkey", "-pubout", "-outform", "DER")),
            ("public key", (self.folder / "ssh.pub").read_bytes()),
            ("OpenSSH's format", (self.folder / "ssh").read_bytes()),
            ("only RSA keys", openssl("genpkey", "-algorithm", "ed25519")),
            ("an Ed25519 key", (self.folder / "state/identity.key").read_bytes()),
            ("1024 bits", openssl("genrsa", "1024")),
            ("UTF-16", pem().decode().encode("utf-16")),
            ("damaged", pem()[:500]),
            ("empty", b"\n"),
        ]
        for why, content in cases:
            self.assert_fails(2, why, "store", "k", "v", "--sign", self.file("bad", content))
        self.assert_fails(2, "does not exist", "store", "k", "v", "--sign", self.folder / "none")
