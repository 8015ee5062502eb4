"""The variables that point a node at its swarm."""

import subprocess

import hivekad
import pytest
from daemons import BIN
from hivekad.hivemind import _options as drop_in


@pytest.fixture
def key_file(tmp_path):
    subprocess.run([BIN / "dhttool", "keygen", tmp_path / "key"], check=True, capture_output=True)
    return tmp_path / "key"


def test_a_node_joins_the_swarm_that_the_variables_name(start, key_file, monkeypatch):
    seed = start(swarm_key_file=key_file)
    [address] = seed.get_visible_maddrs()
    monkeypatch.setenv("HIVEKAD_PEERS", f" {address},\n{address.partition('/p2p')[0]}, ")
    monkeypatch.setenv("HIVEKAD_SWARM_KEY_FILE", str(key_file))
    with hivekad.DHT(client_mode=True) as client:
        assert len(client.initial_peers) == 2 and client.store("key", 1, ttl=60)
    assert seed.get("key").value == 1


def test_arguments_win_and_can_say_none(start, key_file, monkeypatch):
    open_seed, private_seed = start(), start(swarm_key_file=key_file)
    monkeypatch.setenv("HIVEKAD_PEERS", "no address")
    monkeypatch.setenv("HIVEKAD_SWARM_KEY_FILE", str(key_file.with_name("missing")))
    with hivekad.DHT([], swarm_key_file="") as alone:
        assert alone.initial_peers == []
    assert start(open_seed, swarm_key_file="").peers()
    assert start(private_seed, swarm_key_file=key_file).peers()
    assert start(private_seed, swarm_key=key_file.read_text()).peers()
    with hivekad.DHT(**drop_in.translate({"initial_peers": None})) as under_hivemind:
        assert under_hivemind.initial_peers == []


def test_empty_variables_are_unset(monkeypatch):
    monkeypatch.setenv("HIVEKAD_PEERS", "")
    monkeypatch.setenv("HIVEKAD_SWARM_KEY_FILE", "")
    with hivekad.DHT() as dht:
        assert dht.initial_peers == []


@pytest.mark.parametrize("variable", ["HIVEKAD_PEERS", "HIVEKAD_SWARM_KEY_FILE"])
@pytest.mark.parametrize("value", ["nonsense", "nonsense\udcff"])
def test_a_bad_value_names_its_variable(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(hivekad.Error, match=f"^{variable}: .*nonsense"):
        hivekad.DHT()


def test_a_failed_join_names_the_variable(monkeypatch):
    with hivekad.DHT() as seed:
        [address] = seed.get_visible_maddrs()
    monkeypatch.setenv("HIVEKAD_PEERS", address)
    with pytest.raises(hivekad.UnreachableError, match="^HIVEKAD_PEERS: "):
        hivekad.DHT()
