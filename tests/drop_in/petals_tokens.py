"""Two Petals servers and a client, with a tiny random Llama, must give transformers' tokens.

It knows nothing of hivekad: scripts/check.sh runs it through `python -m hivekad.hivemind`. It
prints the seconds and the CPU seconds, over all processes, that a token takes.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hivemind
import torch
import transformers
from daemons import wait_until
from petals import AutoDistributedModelForCausalLM
from petals.utils.dht import get_remote_module_infos

sys.path.append(str(Path(__file__).parents[2] / "bench/peers"))
from usage import cpu_seconds, family  # noqa: E402

TOKENS = 100
# As it starts, a server asks the internet whether it is the latest version.
SERVER = """
import petals.cli.run_server as server
server.validate_version = lambda: None
server.main()
"""


@contextlib.contextmanager
def serving(folder, seed, blocks):
    options = "--device cpu --quant_type none --throughput 1 --torch_dtype float32 --num_handlers 1"
    options += " --dht_prefix tiny --host_maddrs /ip4/127.0.0.1/tcp/0 --update_period 5"
    command = [sys.executable, "-c", SERVER, folder, "--initial_peers", seed, *options.split()]
    with subprocess.Popen([*command, "--block_indices", blocks], start_new_session=True) as server:
        try:
            yield
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def is_served(dht):
    blocks = get_remote_module_infos(dht, [f"tiny.{block}" for block in range(4)], latest=True)
    return all(
        block and any(server.state.name == "ONLINE" for server in block.servers.values())
        for block in blocks
    )


def main(folder):
    torch.set_num_threads(1)
    torch.manual_seed(1)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4}
    config = transformers.LlamaConfig(vocab_size=500, num_hidden_layers=4, **sizes)
    reference = transformers.LlamaForCausalLM(config).eval()
    reference.save_pretrained(folder, safe_serialization=True)
    prompt = torch.tensor([[1, 17, 400, 33]])
    lengths = {"max_new_tokens": TOKENS, "min_new_tokens": TOKENS}
    expected = reference.generate(prompt, **lengths)
    assert len(set(expected[0].tolist())) > 10, "so few tokens would prove little"

    dht = hivemind.DHT(start=True, nat_port_map=False)
    seed = str(dht.get_visible_maddrs()[0])
    with serving(folder, seed, "0:2"), serving(folder, seed, "2:4"):
        wait_until(lambda: is_served(dht), "both servers are online", pause=0.5)
        model = AutoDistributedModelForCausalLM.from_pretrained(
            folder, initial_peers=[seed], dht_prefix="tiny", torch_dtype=torch.float32
        )
        assert torch.equal(model.generate(prompt, **lengths), expected)
        with torch.no_grad():
            assert torch.allclose(model(expected).logits, reference(expected).logits, atol=1e-4)

        start, cpu = time.monotonic(), cpu_seconds()
        for _ in range(3):
            model.generate(prompt, **lengths)
        figure = {"seconds": time.monotonic() - start, "cpu": cpu_seconds() - cpu}
        programs = [Path(f"/proc/{pid}/exe").resolve().name for pid in family(os.getpid())]
        is_patched = "hivekad" in sys.modules
        assert ("p2pd" in programs) != is_patched, programs
    print(json.dumps({"Token": {name: it / 3 / TOKENS for name, it in figure.items()}}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(temporary)
