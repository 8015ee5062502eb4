"""A real model's folder is served under a signed name, fetched, and loaded by transformers.

`scripts/check.sh pretrained` runs it twice. With no argument it downloads the model and prints the
folder of its snapshot. With that folder it does the rest, which needs only loopback.
"""

import contextlib
import filecmp
import select
import subprocess
import sys
import tempfile
from pathlib import Path

from daemons import BIN, PATIENCE, Daemon, environment
from programs import run

MODEL = "distilbert/distilgpt2"
FILES = [
    "config.json",
    "generation_config.json",
    "merges.txt",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.json",
]


def download():
    from huggingface_hub import snapshot_download

    print(snapshot_download(MODEL, allow_patterns=FILES))


def ship(snapshot, copy):
    key = copy.with_name("owner.pem")
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True)
    with contextlib.ExitStack() as stack:
        peer = "--peer", stack.enter_context(Daemon()).address
        command = [BIN / "dhttool", "serve", snapshot, "--name", "distilgpt2", "--sign", key, *peer]
        origin = subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True)
        stack.enter_context(origin)
        stack.callback(origin.kill)
        assert select.select([origin.stdout], [], [], PATIENCE)[0], "serve did not start"
        name = origin.stdout.readline().strip()
        assert name.startswith("distilgpt2@"), f"serve printed {name!r}"
        done = run("dhttool", "fetch", name, "--output", copy, *peer)
        assert done.returncode == 0, done.stderr
        print(done.stdout, end="")


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def logits(folder):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokens = AutoTokenizer.from_pretrained(folder)("One copy feeds a crowd.", return_tensors="pt")
    return AutoModelForCausalLM.from_pretrained(folder)(**tokens).logits


def check(snapshot):
    assert all((snapshot / name).is_symlink() for name in FILES), "a cache's snapshot has links"
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "model"
        ship(snapshot, copy)
        names = files_in(snapshot)
        assert files_in(copy) == names, f"{files_in(copy)} arrived, and not {names}"
        for name in names:
            assert (copy / name).resolve() != (snapshot / name).resolve(), f"{name} is only a link"
            assert filecmp.cmp(snapshot / name, copy / name, shallow=False), f"{name} differs"
        assert logits(copy).equal(logits(snapshot)), "the logits differ"
    print(f"{len(names)} files arrived whole, and give the same logits")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        download()
    else:
        check(Path(sys.argv[1]))
