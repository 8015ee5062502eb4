"""A DDP script on several hosts outlives any of them, under torchrun and under `dhttool run`."""

import itertools

import pytest
from clusters import Cluster, dhttool_run, torchrun
from daemons import wait_until

pytestmark = pytest.mark.parametrize("launcher", [torchrun, dhttool_run])


def assert_resumed_from_checkpoints(cluster, hosts):
    steps = sorted(step for host in hosts for step in cluster.steps(host) if step.rank == 0)
    # A step is logged after it is saved, so a kill can hide one.
    assert all(0 < after.number - before.number <= 2 for before, after in itertools.pairwise(steps))
    assert steps[-1].loss < steps[0].loss


def test_each_host_is_killed_and_returns_and_then_one_is_cut_off(launcher, tmp_path):
    everyone = [0, 1, 2]
    with Cluster(tmp_path, launcher(1, 3), 3) as cluster:
        for host in everyone:
            cluster.start(host)
        cluster.trains(everyone)
        ranks_killed = []
        for victim in everyone:
            ranks_killed.append(cluster.steps(victim)[-1].rank)
            cluster.kill(victim)
            cluster.trains([host for host in everyone if host != victim])
            cluster.start(victim)
            cluster.trains(everyone)
            assert cluster.steps(victim)[-1].rank == 2
        assert 0 in ranks_killed

        assert cluster.steps(0)[-1].rank == 0
        cluster.cut_off(0)
        cluster.trains([1, 2])
        wait_until(
            lambda: "most members of generation" in cluster.log(0), "host 0 says why it waits"
        )
        cluster.reconnect(0)
        cluster.trains(everyone)

        assert cluster.finish(everyone) == [0, 0, 0]
        assert all(step.size > 1 for host in everyone for step in cluster.steps(host))
        assert_resumed_from_checkpoints(cluster, everyone)


def test_a_job_of_two_resumes_on_a_spare_and_its_end_frees_the_next(launcher, tmp_path):
    with Cluster(tmp_path, launcher(2, 2), 4) as cluster:
        for host in 0, 1:
            cluster.start(host)
        cluster.trains([0, 1])
        cluster.kill(1)
        cluster.start(2)
        cluster.trains([0, 2])
        cluster.start(3)
        wait_until(lambda: "the group is full" in cluster.log(3), "host 3 waits for a place")
        assert cluster.finish([0, 2, 3]) == [0, 0, 0]
        assert cluster.steps(3) == []
        assert_resumed_from_checkpoints(cluster, [0, 1, 2])
