"""Serving, fetching and following models."""

import threading

import hivekad
import numpy as np
import pytest


def test_a_model_is_served_and_fetched(pair, tmp_path):
    holder, fetcher = pair
    model = {"weight": np.arange(600_000, dtype=np.float32), "bias": np.ones(2)}
    key = hivekad.schema_hash(model)
    assert hivekad.list_offers(fetcher, key) == []
    with hivekad.ServedModel(holder, model, version=7) as served:
        served.check()
        assert served.info[:2] == (key, 7)
        assert hivekad.list_offers(fetcher, key)[0][:2] == (served.info, holder.peer_id)
        done = []
        fetched = hivekad.fetch_model(
            fetcher, key, expected=model, progress=lambda *it: done.append(it)
        )
        assert all(np.array_equal(fetched.tensors[name], model[name]) for name in model)
        assert fetched.holders == {holder.peer_id: 2_400_016} and done[-1] == (2_400_016,) * 2
        path = tmp_path / "copy.safetensors"
        with pytest.raises(ZeroDivisionError):
            hivekad.fetch_model(fetcher, key, path, progress=lambda *it: 1 / 0)
        assert not path.exists()
        hivekad.fetch_model(fetcher, key, path, digest=served.info.digest)
    with pytest.raises(hivekad.NotFoundError):
        hivekad.fetch_model(fetcher, key)
    assert hivekad.ServedModel(fetcher, path, version=7).info == served.info


def test_a_folder_travels_under_a_signed_name(pair, tmp_path):
    holder, fetcher = pair
    source, copy, owner = tmp_path / "source", tmp_path / "copy", hivekad.SigningKey()
    source.mkdir()
    for name in "config.json", "old.bin", ".env":
        (source / name).write_text(name)
    with pytest.raises(TypeError, match="must be a SigningKey"):
        hivekad.ServedModel(holder, source, name="policy", sign="owner.pem")
    served = hivekad.ServedModel(holder, source, name="policy", sign=owner, exclude="*.bin")
    assert served.left_out == {".env": "it is hidden", "old.bin": "it is excluded"}
    assert (served.info.name, served.info.owner) == ("policy", owner.fingerprint)
    with pytest.raises(hivekad.RefusedError, match="the limit is 5"):
        hivekad.fetch_model(fetcher, "policy", copy, max_bytes=5)
    assert hivekad.fetch_model(fetcher, f"policy@{owner.fingerprint}", copy).model == served.info
    assert [path.read_text() for path in copy.iterdir()] == ["config.json"]
    assert hivekad.fetch_model(fetcher, served.info.digest.hex(), copy).reused == 11


def test_a_follower_yields_each_version_until_it_is_closed(pair):
    holder, fetcher = pair
    owner, frozen = hivekad.SigningKey(), np.arange(100_000, dtype=np.float32)

    def publish(step):
        model = {"frozen": frozen, "step": np.array([step])}
        return hivekad.ServedModel(holder, model, name="policy", sign=owner)

    follower = hivekad.ModelFollower(fetcher, "policy")
    with pytest.raises(TimeoutError, match="nobody offers policy"):
        follower.next(timeout=0.01)
    served, steps = publish(1), []
    for fetched in follower:
        steps.append(int(np.asarray(fetched.tensors["step"])[0]))
        assert fetched.reused == (frozen.nbytes if len(steps) > 1 else 0)
        served.close()
        if len(steps) < 3:
            served = publish(len(steps) + 1)
        else:
            threading.Thread(target=follower.close).start()
    assert steps == [1, 2, 3]
