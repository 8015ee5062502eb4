"""A pytest plugin that picks and adapts hivemind's own tests. scripts/check.sh loads it."""

import pytest
from hivekad.hivemind import _node
from hivemind.dht.node import DHTNode

assert DHTNode.create.__module__ == _node.__name__, "hivemind is not patched"

# These test the insides of hivemind's own DHTNode, which then runs on our stand-in for the daemon.
WITH_STOCK_NODE = {"test_dht_node", "test_dht_protocol"}
# These start no peer.
WITHOUT_PEERS = """auth dht_storage expert_backend multiaddr multiaddr_protocols
    multiaddr_transforms routing util_modules""".split()
# docs/hivemind.md lists these.
FAILURES = {}


def pytest_ignore_collect(collection_path):
    name = collection_path.stem.removeprefix("test_")
    # That one needs a file of sample networks, which the source release leaves out.
    return name in (*WITHOUT_PEERS, "custom_experts") or None


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := FAILURES.get(f"{item.path.stem}::{item.originalname}"):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


@pytest.fixture(autouse=True)
def node_for_test(request, monkeypatch):
    if request.path.stem in WITH_STOCK_NODE:
        monkeypatch.setattr(DHTNode, "create", classmethod(_node.create_stock_node))
