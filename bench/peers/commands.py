"""dhttool's commands on a swarm of five daemons, each beside a floor. Usage: commands.py DHTTOOL"""

import json
import random
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import hivekad
from beside import Work, beside
from daemons import Daemon

DHTTOOL = sys.argv[1]


def command(*words: object) -> Work:
    """It must end with status 0."""
    line = [str(word) for word in words]
    return lambda: subprocess.run(
        line, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )


def write_model(path: Path, count: int) -> None:
    header = {
        f"layer-{i}": {"dtype": "F32", "shape": [1], "data_offsets": [4 * i, 4 * i + 4]}
        for i in range(count)
    }
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + bytes(4 * count))


def time_commands(seed: str, work: Path) -> None:
    start = command(DHTTOOL, "--version")
    beside("`dhttool --version`", start, "`true`", command("true"))
    write_model(work / "model.safetensors", 10_000)
    peer = "--peer", seed
    for title, words in {
        "`schema` of 10,000 tensors": ("schema", work / "model.safetensors"),
        "`store`": ("store", "greeting", "hello", *peer),
        "`get`": ("get", "greeting", *peer),
        "`holders`": ("holders", "greeting", *peer),
        "`call`": ("call", seed, "DHTProtocol.rpc_ping", "", "--unary"),
        "`status`": ("status", *peer),
        "`map`": ("map", *peer),
        "`doctor`": ("doctor", *peer),
        "`run` of four copies": ("run", "-n", 4, "--", "true"),
        "`run` with a `barrier`": ("run", "-n", 4, "--", DHTTOOL, "barrier", "start"),
    }.items():
        beside(title, command(DHTTOOL, *words), "`dhttool --version`", start)

    value = random.Random(1).randbytes(5_000_000)

    def get_in_python() -> bool:
        with hivekad.DHT([seed], client_mode=True) as client:
            found = client.get("large", latest=True)
        return found is not None and len(found.value) == len(value)

    with hivekad.DHT([seed], client_mode=True) as writer:
        assert writer.store("large", value, ttl=600)
    for flags in (), ("--raw",), ("--json",):
        title = f"`{' '.join(['get', *flags])}` of 5 MB"
        ours = command(DHTTOOL, "get", "large", *flags, *peer)
        beside(title, ours, "a join and a read in a running Python", get_in_python)


def main() -> None:
    with ExitStack() as stack:
        seed = stack.enter_context(Daemon())
        for _ in range(4):
            stack.enter_context(Daemon("--peer", seed.address))
        time_commands(seed.address, Path(stack.enter_context(tempfile.TemporaryDirectory())))


if __name__ == "__main__":
    main()
