"""torchrun's agents on one machine, with our rendezvous."""

import socket
import subprocess
import sys

import pytest
from daemons import BIN, Daemon, environment
from programs import run

SUM = """
import torch
torch.distributed.init_process_group("gloo")
total = torch.tensor([torch.distributed.get_rank() + 1])
torch.distributed.all_reduce(total)
print("total", total.item(), flush=True)
torch.distributed.destroy_process_group()
"""


@pytest.fixture
def agent():
    agents = []

    def start(*options, command, env=None):
        words = [sys.executable, "-m", "torch.distributed.run", "--rdzv-backend=hivekad", *options]
        agents.append(
            subprocess.Popen(
                [*words, "--no-python", *command],
                env=environment({"PYTHONPATH": str(BIN.parent / "python")} | (env or {})),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        )
        return agents[-1]

    yield start
    for process in agents:
        with process:
            process.terminate()


def outcome(process):
    output = process.communicate(timeout=120)[0]
    return process.returncode, output


def unused_endpoint():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"localhost:{probe.getsockname()[1]}"


@pytest.mark.parametrize(
    "others", ["", ",10.0.0.9:29400"], ids=["alone", "beside one that is down"]
)
def test_agents_share_an_endpoint_on_their_own_host(agent, others):
    options = "--nnodes=2", f"--rdzv-endpoint={unused_endpoint()}{others}"
    command = [sys.executable, "-c", SUM]
    agents = [agent(*options, f"--nproc-per-node={count}", command=command) for count in (1, 2)]
    for count, process in enumerate(agents, 1):
        status, output = outcome(process)
        assert (status, output.count("total 6")) == (0, count), output
        assert "Traceback" not in output


def test_a_failing_agent_leaves_the_job_to_the_other(agent):
    options = "--nnodes=1:2", f"--rdzv-endpoint={unused_endpoint()}"
    options += ("--rdzv-conf=last_call_timeout=100",)
    script = '[ $WORLD_SIZE = 1 ] && echo "alone as $RANK" || exec sleep 600'
    survivor = agent(*options, command=["sh", "-c", script])
    assert outcome(agent(*options, command=["false"]))[0] == 1
    status, output = outcome(survivor)
    assert (status, "alone as 0" in output) == (0, True), output


def test_a_list_of_endpoints_leads_into_a_private_swarm(agent, tmp_path):
    run("dhttool", "keygen", tmp_path / "key")
    daemon = Daemon("--swarm-key", tmp_path / "key")
    try:
        endpoints = f"--rdzv-endpoint={daemon.host_port}, {daemon.address}"
        key = {"HIVEKAD_SWARM_KEY_FILE": str(tmp_path / "key")}
        with_key = agent(endpoints, command=["echo", "trained"], env=key)
        without = agent(endpoints, "--rdzv-conf=join_timeout=1", command=["echo", "trained"])
        status, output = outcome(with_key)
        assert (status, "trained" in output) == (0, True), output
        status, output = outcome(without)
        assert (status, "trained\n" in output) == (1, False), output
        assert "waiting for an endpoint" in output
    finally:
        daemon.close()
