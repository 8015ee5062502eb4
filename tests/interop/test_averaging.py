"""Averagers with our all-reduce in one group with stock ones, all on the Go daemon."""

import asyncio
import contextlib
import itertools
import multiprocessing
import os
import sys
import typing
from pathlib import Path
from unittest import mock

import hivemind
import pytest
import torch
from hivemind import compression as codecs
from hivemind.averaging.allreduce import AllReduceRunner
from hivemind.averaging.averager import DecentralizedAverager
from hivemind.optim.power_sgd_averager import PowerSGDGradientAverager

sys.path.insert(0, str(Path(os.environ["HIVEKAD_BIN"]).parent / "python"))
import hivekad  # noqa: E402
from hivekad.hivemind import _averaging  # noqa: E402

DEADLINE = 60
PART = 1000  # elements of float32
prefixes = (f"round{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def dhts():
    options = {"start": True, "nat_port_map": False, "startup_timeout": DEADLINE}
    peers = [hivemind.DHT(**options)]
    peers += [hivemind.DHT(peers[0].get_visible_maddrs(), **options) for _ in range(3)]
    yield peers
    for peer in peers:
        peer.shutdown()


@contextlib.contextmanager
def patched(native_rounds):
    """An averager that starts meanwhile keeps the patch, and counts the rounds that use it."""
    run = _averaging._Runner.run

    async def counted(*arguments):
        native_rounds.value += 1
        await run(*arguments)

    base = DecentralizedAverager
    with (
        mock.patch.object(base, "_run_allreduce_inplace_", base._run_allreduce_inplace_),
        mock.patch.object(base, "add_p2p_handlers", base.add_p2p_handlers),
        mock.patch.object(_averaging._Runner, "run", counted),
    ):
        _averaging.patch()
        _averaging.patch()
        yield


class Group:
    """Starts one averager on each DHT."""

    def __init__(self, dhts):
        self.averagers, self._counts = [], []
        self._dhts, self._prefix = dhts, next(prefixes)

    def add(self, is_ours, *arguments, kind=DecentralizedAverager, **options):
        # Announcing its state would keep it talking to the DHT until it ends.
        options |= {"target_group_size": 4, "min_group_size": 4, "allow_state_sharing": False}
        self._counts.append(multiprocessing.Value("i", 0))
        dht = self._dhts[len(self.averagers)]
        with patched(self._counts[-1]) if is_ours else contextlib.nullcontext():
            averager = kind(*arguments, dht=dht, prefix=self._prefix, start=True, **options)
        self.averagers.append(averager)

    def begin(self, weights=(None,) * 4):
        pairs = zip(self.averagers, weights, strict=True)
        return [it.step(weight=weight, wait=False, timeout=DEADLINE) for it, weight in pairs]

    def step(self, weights=(None,) * 4):
        for control in self.begin(weights):
            assert len(control.result(DEADLINE)) == 4

    @property
    def native_rounds(self):
        return [count.value for count in self._counts]


@pytest.fixture
def group(dhts):
    group = Group(dhts)
    yield group
    # One that was killed could leave a lock taken that all of hivemind's processes share.
    for averager in group.averagers:
        if averager.is_alive():
            averager.shutdown()


def noise(dtypes, sizes=((50, 170), (3,), (2, 4001))):
    """Each of four peers' tensors."""
    torch.manual_seed(0)
    return [
        [(torch.rand(size) * 2 - 1).to(dtype) for dtype in dtypes for size in sizes]
        for _ in range(4)
    ]


def mean_of(tensors, weights=(1, 1, 1, 1)):
    return [
        sum(weight * it.double() for it, weight in zip(same, weights, strict=True)) / sum(weights)
        for same in zip(*tensors, strict=True)
    ]


def assert_near(tensors, expected, margin=1e-6):
    margins = {torch.float16: 2e-3, torch.bfloat16: 1e-2}
    for peer, own in enumerate(tensors):
        for tensor, mean in zip(own, expected, strict=True):
            error = (tensor.double() - mean).abs()
            assert (error <= max(margin, margins.get(tensor.dtype, 0))).all(), (peer, error.max())


def test_nothing_is_missing_until_hivemind_changes():
    assert _averaging.missing() == []
    with patched(None):
        assert _averaging.missing() == []
    with mock.patch.object(DecentralizedAverager, "rpc_aggregate_part", None):
        assert [name.rsplit(".", 1)[1] for name in _averaging.missing()] == [
            "rpc_aggregate_part",
            "_pending_groups_registered",
        ]


def test_every_type_with_weights_and_uneven_shares(group):
    dtypes = torch.float16, torch.bfloat16, torch.float32, torch.float64
    tensors, weights = noise(dtypes, ((50, 170), (), (0, 3), (2, 4001))), (1, 0.25, 3, 10)
    for peer, bandwidth in enumerate((100, 150, 170, 120)):
        group.add(peer % 2, tensors[peer], bandwidth=bandwidth, part_size_bytes=4 * PART)
    for _ in range(2):
        for peer, own in enumerate(tensors):
            own[0] += peer / 8
        mean = mean_of(tensors, weights)
        group.step(weights)
        assert_near(tensors, mean)
    assert group.native_rounds == [0, 2, 0, 2]


@pytest.mark.parametrize("ours", [(1, 0, 1, 0), (0, 1, 0, 1), (1, 1, 1, 1)])
def test_a_client_and_an_auxiliary_peer(group, ours):
    tensors = noise([torch.float32], [(1_500_000,), (7,)])
    mean = mean_of(tensors, (1, 0, 1, 1))
    for peer, options in enumerate([{"client_mode": True}, {"auxiliary": True}, {}, {}]):
        group.add(ours[peer], tensors[peer], **options)
    group.step()
    assert_near(tensors, mean)
    assert group.native_rounds == list(ours)


ADAPTIVE = codecs.RoleAdaptiveCompression(
    default=codecs.SizeAdaptiveCompression(
        100, codecs.NoCompression(), codecs.PerTensorCompression([codecs.Float16Compression()] * 9)
    )
)
THREE_TYPES = torch.float16, torch.float32, torch.float64


@pytest.mark.parametrize(
    ("compression", "dtypes", "margin"),
    [
        (codecs.Float16Compression(), THREE_TYPES, 2e-3),
        (codecs.ScaledFloat16Compression(), THREE_TYPES, 4e-3),
        (codecs.Uniform8BitQuantization(), [torch.float32], 0.3),
        (codecs.Quantile8BitQuantization(), [torch.float32], 0.3),
        (codecs.BlockwiseQuantization(), [torch.bfloat16, *THREE_TYPES], 0.05),
        (ADAPTIVE, THREE_TYPES, 2e-3),
    ],
    ids=lambda it: type(it).__name__,
)
def test_compressions(group, compression, dtypes, margin):
    tensors = noise(dtypes)
    mean = mean_of(tensors)
    for peer in range(4):
        group.add(peer % 2, tensors[peer], compression=compression, part_size_bytes=5000)
    group.step()
    assert_near(tensors, mean, margin)
    errors = [(own[0].double() - mean[0]).square().mean().sqrt() for own in tensors]
    assert max(errors) < min(margin, 0.015)
    assert group.native_rounds == [0, 1, 0, 1]


def test_alpha_moves_part_of_the_way(group):
    tensors = noise([torch.float32])
    mean = mean_of(tensors)
    expected = [[0.7 * a + 0.3 * b for a, b in zip(own, mean, strict=True)] for own in tensors]
    for peer in range(4):
        group.add(peer % 2, tensors[peer], averaging_alpha=0.3, part_size_bytes=4 * PART)
    group.step()
    for own, moved in zip(tensors, expected, strict=True):
        assert_near([own], moved)


def test_a_users_own_compression_or_handler_runs_hiveminds_code(group):
    class Own(codecs.NoCompression):
        pass

    async def handler(self, stream, context):
        async for message in DecentralizedAverager.rpc_aggregate_part(self, stream, context):
            yield message

    handler.__annotations__ = typing.get_type_hints(DecentralizedAverager.rpc_aggregate_part)
    # A handler is named after the class, so all of a group's classes need the same name.
    plain = type("Subclass", (DecentralizedAverager,), {})
    overriding = type("Subclass", (DecentralizedAverager,), {"rpc_aggregate_part": handler})
    tensors = noise([torch.float32])
    mean = mean_of(tensors)
    cases = [{"compression": Own()}, {"kind": overriding}, {}, {}]
    for peer, options in enumerate(cases):
        group.add(peer < 3, tensors[peer], part_size_bytes=4 * PART, **{"kind": plain} | options)
    group.step()
    assert_near(tensors, mean)
    assert group.native_rounds == [0, 0, 1, 0]


def test_power_sgd_runs_both_of_its_phases(group):
    gradients = noise([torch.float32], [(40, 1), (1, 60), (5,)])
    for peer, (column, _, bias) in enumerate(gradients):
        parameters = [torch.nn.Parameter(torch.zeros(size)) for size in ((40, 60), (5,))]
        # The mean of these has rank 1, so PowerSGD finds it exactly.
        parameters[0].grad, parameters[1].grad = column * gradients[0][1], bias
        torch.manual_seed(1)
        group.add(peer % 2, parameters, 1, kind=PowerSGDGradientAverager)
        group.averagers[-1].accumulate_grads_(1)
    group.step()
    column, _, bias = mean_of(gradients)
    for averager in group.averagers:
        with averager.get_tensors() as tensors:
            assert_near([tensors], [column * gradients[0][1], bias], 1e-4)
    assert group.native_rounds == [0, 2, 0, 2]


def failing_after_two(method, dies):
    """Makes a stock averager stall or die after two messages on a stream."""
    stock = getattr(AllReduceRunner, method)

    async def faulty(*arguments):
        count = 0
        async for message in stock(*arguments):
            yield message
            if (count := count + 1) == 2:
                # Those that it has yielded need a moment to leave.
                await asyncio.sleep(0.5 if dies else DEADLINE)
                os._exit(1)

    return mock.patch.object(AllReduceRunner, method, faulty)


def parts_near(tensor, expected):
    return ((tensor - expected).abs() < 1e-6).view(-1, PART).all(dim=1)


FAULTY = {"part_size_bytes": 4 * PART, "sender_timeout": 3, "reducer_timeout": 6}


@pytest.mark.parametrize("dies", [True, False])
def test_a_failed_sender_is_left_out_from_then_on(group, dies):
    tensors = noise([torch.float32], [(30 * PART,)])
    [with_it], [without_it] = mean_of(tensors), mean_of(tensors, (0, 1, 1, 1))
    with failing_after_two("_generate_input_for_peer", dies):
        group.add(False, tensors[0], client_mode=True, **FAULTY)
    for peer in 1, 2, 3:
        group.add(True, tensors[peer], **FAULTY)
    for control in group.begin()[1:]:
        assert control.result(DEADLINE)
    for [tensor] in tensors[1:]:
        early, late = parts_near(tensor, with_it), parts_near(tensor, without_it)
        assert (early | late).all() and early.any() and late.view(3, 10)[:, 2:].all()


@pytest.mark.parametrize("dies", [True, False])
def test_a_failed_reducers_parts_stay_as_they_were(group, dies):
    tensors = noise([torch.float32], [(40 * PART,)])
    [mean], before = mean_of(tensors, (0, 1, 1, 1)), [own[0].clone() for own in tensors]
    with failing_after_two("rpc_aggregate_part", dies):
        group.add(False, tensors[0], auxiliary=True, **FAULTY)
    for peer in 1, 2, 3:
        group.add(True, tensors[peer], **FAULTY)
    for control in group.begin()[1:]:
        assert control.result(DEADLINE)
    for peer in 1, 2, 3:
        averaged, kept = (parts_near(tensors[peer][0], it) for it in (mean, before[peer]))
        assert (averaged | kept).all() and 8 <= kept.sum() <= 10


def test_a_round_that_times_out_unlocks_the_tensors(group):
    tensors = noise([torch.float32], [(40 * PART,)])
    with failing_after_two("rpc_aggregate_part", dies=False):
        group.add(False, tensors[0], part_size_bytes=4 * PART)
    for peer in 1, 2, 3:
        group.add(True, tensors[peer], part_size_bytes=4 * PART, allreduce_timeout=1)
    controls = [it.step(wait=False, allow_retries=False) for it in group.averagers]
    for averager, control in zip(group.averagers[1:], controls[1:], strict=True):
        assert "Unable to run All-Reduce" in str(control.exception(DEADLINE))
        assert averager.lock_averaged_tensors.acquire(timeout=DEADLINE)


def test_a_group_averages_torchs_parameters_in_place():
    torch.manual_seed(0)
    models = [torch.nn.Linear(3, 2, dtype=torch.bfloat16) for _ in range(2)]
    mean = mean_of([list(model.parameters()) for model in models], (1, 1))
    with hivekad.DHT() as first, hivekad.DHT(first.get_visible_maddrs()) as second:
        members = [hivekad.Group(dht, "g", 2) for dht in (first, second)]
        for joining in [member.join(return_future=True) for member in members]:
            joining.result(DEADLINE)
        other = members[1].average(models[1].parameters(), return_future=True)
        members[0].average(models[0].parameters())
        other.result(DEADLINE)
    assert_near([list(model.parameters()) for model in models], mean)
    assert torch.equal(models[0].weight, models[1].weight)
