"""The main job, from an installed wheel: check_pip.sh and install/portable.sh run it."""

import importlib.metadata
import importlib.util
import subprocess
import sys
from pathlib import Path

import hivekad
from daemons import BIN, Daemon, wait_until

assert Path(hivekad.__file__).is_relative_to(sys.prefix)
assert hivekad.__version__ == importlib.metadata.version("hivekad")
files = [file for file in importlib.metadata.files("hivekad") if "dist-info" not in str(file)]
others = {file.name for file in files if file.suffix not in (".py", ".pyc", ".so")}
assert others == {"dhtnode", "dhttool", "p2pd", "py.typed", "_native.pyi"}, others

[handler] = importlib.metadata.entry_points(group="torchrun.handlers", name="hivekad")
assert importlib.util.find_spec(handler.module).origin.startswith(sys.prefix)

p2pd = [Path(hivekad.__file__).parent / "hivemind/_daemon/p2pd", "-idleTimeout=1ms"]
p2pd.append(f"-listen=/unix{Path.cwd()}/control")
assert "Peer ID:" in subprocess.check_output(
    p2pd, text=True, env={"HIVEKAD_PYTHON": sys.executable}
)

key = hivekad.schema_hash(hivekad.TensorDescription((768, 768)))
with Daemon("--data-dir", "state") as seed, Daemon("--peer", seed.address) as second:
    with hivekad.DHT([seed.address, second.address], client_mode=True) as writer:
        wait_until(lambda: writer.status().peers == 2, "the writer knows both daemons")
        assert writer.outcomes.store(key, ("step", 120), ttl=600, subkey="worker-3").replicas == 2
    with hivekad.DHT([second.address], client_mode=True) as reader:
        assert reader.get(key, latest=True).value["worker-3"].value == ("step", 120)
    command = [BIN / "dhttool", "--peer", seed.address, "get", key.hex(), "--key-as", "hex"]
    assert "('step', 120)" in subprocess.check_output(command, text=True)
print(f"hivekad {hivekad.__version__} works from its wheel, which has {len(files)} files")
