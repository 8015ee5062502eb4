"""A pytest plugin that picks and adapts hivemind's own tests. scripts/check.sh loads it."""

import signal
import sys

import pytest
from hivemind.dht.node import DHTNode

assert DHTNode.create.__module__ == "hivekad.hivemind._node", "hivemind is not patched"
create_stock_node = sys.modules[DHTNode.create.__module__].create_stock_node

# These test the insides of hivemind's own DHTNode, which then runs on our stand-in for the daemon.
WITH_STOCK_NODE = {"test_dht_node", "test_dht_protocol"}
# These start no peer.
WITHOUT_PEERS = """auth dht_storage expert_backend multiaddr multiaddr_protocols
    multiaddr_transforms routing util_modules""".split()
# docs/hivemind.md lists these.
FAILURES = {
    "test_expecting_public_keys": pytest.mark.xfail(reason="needs no signature", strict=True),
    "test_averaging_cancel": pytest.mark.xfail(reason="has a race", strict=False),
}
SECONDS_FOR_A_TEST = 120


def pytest_ignore_collect(collection_path):
    name = collection_path.stem.removeprefix("test_")
    # That one needs a file of sample networks, which the source release leaves out.
    return name in (*WITHOUT_PEERS, "custom_experts") or None


def pytest_collection_modifyitems(items):
    for item in items:
        if item.originalname in FAILURES:
            item.add_marker(FAILURES[item.originalname])


@pytest.fixture(autouse=True)
def time_limit():
    """Unlike a plugin's limit, this runs in the fork that most of the tests have."""
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hangs"))
    signal.alarm(SECONDS_FOR_A_TEST)
    yield
    signal.alarm(0)


@pytest.fixture(autouse=True)
def node_for_test(request, monkeypatch):
    if request.path.stem in WITH_STOCK_NODE:
        monkeypatch.setattr(DHTNode, "create", classmethod(create_stock_node))
