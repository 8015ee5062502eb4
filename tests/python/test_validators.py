import concurrent.futures
import subprocess
from typing import Annotated, Any, TypedDict

import hivekad
import pytest


class Progress(TypedDict):
    step: int
    loss: Annotated[float, hivekad.Between(0)]


def refusal(dht, key, value, subkey=None):
    return dht.outcomes.store(key, value, ttl=600, subkey=subkey).error


def test_a_function_judges_stores_and_its_reason_reaches_the_writer(start):
    def check(record):
        if record.key_id == hivekad.key_id("loss") and record.value < 0:
            raise ValueError("a loss is never negative")
        return record.subkey != "banned"

    client = start(start(record_validators=[check]), client_mode=True)
    assert refusal(client, "loss", 1.5) is None
    assert "ValueError: a loss is never negative" in str(refusal(client, "loss", -1))
    assert "a validator refused it" in str(refusal(client, "key", 1, "banned"))
    client.add_validators([lambda record: False])
    assert client.get("loss") is None


def test_a_validator_that_waits_is_told_so(start):
    dht = start()
    dht.add_validators([lambda record: dht.get("other")])
    assert "DeadlockError" in str(refusal(dht, "key", 1))


def test_no_call_holds_the_gil_while_a_validator_wants_it(start):
    dht = start(record_validators=[lambda record: sum(range(300))])
    writer = start(dht)

    def write():
        return all(all(writer.store_many(range(20), range(20), ttl=600)) for _ in range(20))

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        while not writing.done():
            assert dht.status().healthy and dht.get_visible_maddrs() and dht.peers()
            dht.watch("dropped at once").next(return_future=True).cancel()
            hivekad.Barrier(dht, "dropped too", 0, 1)
            hivekad.Registry(dht, "job", 1, 1).close()
            hivekad.Endpoint(dht).close()
        assert writing.result()


def test_a_schema_is_made_of_annotations(start):
    keys = {
        "epoch": Annotated[int, hivekad.Between(0, 9)],
        "progress": dict[str, Progress | None],
        "mixed": tuple[bool, list[bytes], Any],
    }
    schema = hivekad.RecordSchema(keys, prefix="run", allow_other_keys=False)
    dht = start(record_validators=[schema])
    for good in [
        ("run_epoch", 9),
        ("run_progress", {"loss": 0.5, "step": 1}, "a"),
        ("run_progress", None, "b"),
        ("run_mixed", (True, [b""], {})),
    ]:
        assert refusal(dht, *good) is None
    for bad in [
        ("run_epoch", 10),
        ("run_epoch", 1.0),
        ("run_progress", {"loss": -0.5, "step": 1}, "a"),
        ("run_progress", None, 1),
        ("run_mixed", (1, [b""], {})),
        ("other", 1),
    ]:
        assert isinstance(refusal(dht, *bad), hivekad.RefusedError), bad


def test_what_cannot_validate_is_refused(start):
    async def check(record): ...

    with pytest.raises(TypeError, match="cannot hold set"):
        hivekad.RecordSchema({"key": set[int]})
    with pytest.raises(TypeError, match="cannot be async"):
        start(record_validators=[check])
    with pytest.raises(TypeError, match="signing_keys"):
        start(record_validators=[object()])


def test_only_its_owner_writes_a_signed_subkey(start, tmp_path):
    pem = tmp_path / "owner.pem"
    subprocess.run(["openssl", "genrsa", "-out", pem, "2048"], check=True, capture_output=True)
    key = hivekad.SigningKey(pem)
    schema = hivekad.RecordSchema({"key": dict[hivekad.OwnedBytes, int]})
    stranger = start(record_validators=[schema])
    owner = start(stranger, signing_keys=[key])
    tag = key.owner_tag(b"worker-3")
    assert owner.store("key", 120, ttl=600, subkey=tag)
    assert refusal(stranger, "key", 0, tag) and refusal(stranger, "key", 0, b"unowned")
    read = stranger.outcomes.get("key", latest=True)
    assert read.found.value[tag].value == 120 and read.owners == {tag: key.fingerprint}
    assert hivekad.SigningKey().fingerprint != key.fingerprint
