"""The two ways to move a program over."""

import os
import subprocess
import textwrap

import pytest
from conftest import STOCK
from daemons import PATIENCE

SAY_WHICH = """
import multiprocessing, subprocess, sys

def say(who):
    assert "torch" not in sys.modules or who != "unchanged"
    import hivemind
    print(who, hivemind.p2p.p2p_daemon.cli.__name__, flush=True)

if __name__ == "__main__":
    if sys.argv[1] == "install":
        from hivemind.dht.node import DHTNode
        import hivekad.hivemind
        assert hivekad.hivemind.install() and hivekad.hivemind.install()
        assert DHTNode.create.__module__.startswith("hivekad")
    say(sys.argv[1])
    child = multiprocessing.get_context("spawn").Process(target=say, args=["spawned"])
    child.start()
    child.join()
"""


@pytest.fixture
def python(start_python, tmp_path):
    def run(*arguments, path=None):
        folders = os.pathsep.join(filter(None, [path and str(path), STOCK["PYTHONPATH"]]))
        env = STOCK | {"PYTHONPATH": folders}
        process = start_python(*arguments, env=env, cwd=tmp_path, stderr=subprocess.PIPE)
        output, errors = process.communicate(timeout=2 * PATIENCE)
        return process.returncode, output, errors

    return run


@pytest.mark.parametrize(
    "command", ["program.py install", "-m hivekad.hivemind program.py unchanged"]
)
def test_the_program_and_its_spawned_children_are_patched(python, tmp_path, command):
    (tmp_path / "program.py").write_text(SAY_WHICH)
    status, output, errors = python(*command.split())
    assert status == 0, errors
    assert output.split()[1::2] == ["hivekad.hivemind._daemon"] * 2


def test_modules_and_commands_get_their_arguments_and_give_their_status(python, tmp_path):
    (tmp_path / "tool.py").write_text("import sys; print(sys.argv[1:]); sys.exit(3)")
    launcher = "-m", "hivekad.hivemind"
    assert python(*launcher, "-m", "tool", "-h", "a b")[:2] == (3, "['-h', 'a b']\n")
    assert python(*launcher, "sh", "-c", "echo $0; exit 4", "é")[:2] == (4, "é\n")
    status, _, errors = python(*launcher, "no-such-program")
    assert status == 127 and "'no-such-program'" in errors
    status, _, errors = python(*launcher)
    assert status == 2 and "Usage" in errors


def test_the_users_own_sitecustomize_still_runs(python, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("NAME = 'theirs'")
    program = "import sitecustomize; print(sitecustomize.NAME)"
    assert python("-m", "hivekad.hivemind", "-c", program, path=tmp_path)[:2] == (0, "theirs\n")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("hivemind.__version__ = '2.0.0'", "hivemind 2.0.0"),
        ("del hivemind.dht.node.DHTNode.get_many_by_id", "DHTNode.get_many_by_id"),
    ],
)
def test_an_unknown_version_is_named_and_left_alone(python, change, reason):
    program = f"""
        import os, hivemind, hivekad.hivemind
        {change}
        def state():
            node, daemon = hivemind.dht.node.DHTNode, hivemind.p2p.p2p_daemon
            return node.create, hivemind.DHT.start, daemon.cli, dict(os.environ)
        before = state()
        print(hivekad.hivemind.install(), state() == before)
    """
    status, output, errors = python("-c", textwrap.dedent(program))
    assert (status, output) == (0, "False True\n"), errors
    assert reason in errors and "runs unchanged" in errors
