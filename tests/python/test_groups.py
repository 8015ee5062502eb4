import subprocess
import sys

import hivekad
import pytest
from daemons import PATIENCE, wait_until


def test_members_agree_and_go_on_when_one_leaves(pair):
    first, second = (hivekad.Group(dht, "workers", 1, 2, gather=PATIENCE) for dht in pair)
    joining = second.join({"port": 2}, return_future=True)
    ours, theirs = first.join(("port", 1)), joining.result(PATIENCE)
    assert ours._replace(rank=theirs.rank) == theirs
    assert (ours.number, ours.size, ours.slots) == (1, 2, [1, 1])
    assert (ours.values[ours.rank], ours.values[theirs.rank]) == (("port", 1), {"port": 2})
    assert ours.peers[theirs.rank] == pair[1].peer_id
    assert first.host_of(theirs.rank) == "127.0.0.1"
    assert first.status().is_running

    second.close()
    assert first.wait_for_end() == first.status().ended_because == f"rank {theirs.rank} left"
    assert first.join()[1:4] == (2, 0, [None])
    with pytest.raises(hivekad.StoppedError):
        second.join()


def test_a_timeout_says_why_and_a_dissolution_ends_the_wait(pair):
    first, second = (hivekad.Group(dht, "workers", 3) for dht in pair)
    waiting = second.join(return_future=True)

    def says_why():
        with pytest.raises(hivekad.TimedOutError) as error:
            first.join(timeout=0)
        return "with 2 of at least 3" in str(error.value)

    wait_until(says_why, "they have met")
    first.dissolve(["why"])
    with pytest.raises(hivekad.ClosedError, match="dissolved"):
        waiting.result(PATIENCE)
    assert second.status()[3:] == (True, ["why"])


def test_bad_arguments_are_named(pair):
    with pytest.raises(hivekad.InvalidArgumentError, match="least size"):
        hivekad.Group(pair[0], "workers", 3, 2)
    with pytest.raises(TypeError, match="max_size"):
        hivekad.Group(pair[0], "workers", 1, "2")


def test_the_package_does_not_import_torch():
    script = (
        "import sys; sys.modules['torch'] = None; import hivekad; print(hivekad.Group.__name__)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "Group\n"
