"""A node of each DHT behind one interface. Each library is imported only when it is asked for."""

import concurrent.futures
import tempfile
import time
from functools import partial
from typing import Any

TTL = 3600


def value_of(key: int) -> bytes:
    return str(key).encode().ljust(100)


def require(holds: object) -> None:
    if not holds:
        raise RuntimeError("a call failed, or its result was wrong")


class Hivekad:
    def __init__(self, seeds: list[str], **options: Any) -> None:
        import hivekad

        self.dht = hivekad.DHT(seeds, **options)

    @classmethod
    def on(cls, host: str, seeds: list[str], is_client: bool = False) -> Any:
        """A node on a machine of its own."""
        return cls(seeds, host_maddrs=[f"/ip4/{host}/tcp/0"], client_mode=is_client)

    def addresses(self) -> list[str]:
        return [str(address) for address in self.dht.get_visible_maddrs()]

    def store(self, key: int, return_future: bool = False) -> Any:
        return self.dht.store(key, value_of(key), time.time() + TTL, return_future=return_future)

    def read(self, key: int, return_future: bool = False) -> Any:
        return self.dht.get(key, latest=True, return_future=return_future)

    @staticmethod
    def has_value(found: Any, key: int) -> bool:
        return found is not None and bool(found.value == value_of(key))

    def store_many(self, keys: range) -> Any:
        return self.dht.store_many(keys, [value_of(key) for key in keys], time.time() + TTL)

    def read_many(self, keys: range) -> Any:
        return self.dht.get_many(keys, latest=True)

    def close(self) -> None:
        self.dht.shutdown()


class HivekadOnDisk(Hivekad):
    def __init__(self, seeds: list[str]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        super().__init__(seeds, data_dir=self.folder.name)

    def close(self) -> None:
        super().close()
        self.folder.cleanup()


async def stock_store_many(_: Any, node: Any, keys: range) -> list[bool]:
    stored = await node.store_many(list(keys), [value_of(key) for key in keys], time.time() + TTL)
    return list(stored.values())


async def stock_read_many(_: Any, node: Any, keys: range) -> list[Any]:
    found = await node.get_many(list(keys), sufficient_expiration_time=float("inf"))
    return [found[key] for key in keys]


class Hivemind(Hivekad):
    """With its defaults, which are 5 replicas in memory, and Noise."""

    def __init__(self, seeds: list[str], **options: Any) -> None:
        import hivemind

        self.dht = hivemind.DHT(seeds, start=True, nat_port_map=False, **options)

    def store_many(self, keys: range) -> Any:
        return self.dht.run_coroutine(partial(stock_store_many, keys=keys))

    def read_many(self, keys: range) -> Any:
        return self.dht.run_coroutine(partial(stock_read_many, keys=keys))


class OpenDHT:
    """With its defaults, which are 8 replicas in memory and plain UDP, but with no rate limits."""

    started: list[Any] = []

    def __init__(self, seeds: list[str], host: str = "127.0.0.1") -> None:
        import opendht

        self.library = opendht
        config = opendht.DhtConfig()
        config.setRateLimit(-1, -1)
        self.runner = opendht.DhtRunner()
        self.runner.run(ipv4=host, port=0, config=config)
        # It has no call that waits for a join, so each node is introduced to all before it.
        for other in self.started:
            require(self.runner.ping(other.getBound()))
        self.started.append(self.runner)
        self.host = host

    @classmethod
    def on(cls, host: str, seeds: list[str], is_client: bool = False) -> Any:
        cls.started.clear()
        node = cls([], host)
        for seed in seeds:
            address = node.library.SockAddr.resolve(*seed.split(":"))[0]
            # Its requests are single datagrams, which may be lost.
            while not node.runner.ping(address):
                pass
        return node

    def addresses(self) -> list[str]:
        return [f"{self.host}:{self.runner.getBound().getPort()}"]

    def store(self, key: int, return_future: bool = False) -> Any:
        arguments = self.library.InfoHash.get(str(key)), self.library.Value(value_of(key))
        if not return_future:
            return self.runner.put(*arguments)
        future: concurrent.futures.Future[bool] = concurrent.futures.Future()
        self.runner.put(*arguments, lambda is_good, _: future.set_result(is_good))
        return future

    def read(self, key: int, return_future: bool = False) -> Any:
        target = self.library.InfoHash.get(str(key))
        if not return_future:
            return self.runner.get(target)
        future: concurrent.futures.Future[list[Any]] = concurrent.futures.Future()
        found: list[Any] = []

        def take(value: Any) -> bool:
            found.append(value)
            return True

        self.runner.get(target, take, lambda *_: future.set_result(found))
        return future

    @staticmethod
    def has_value(found: Any, key: int) -> bool:
        return [value.data for value in found] == [value_of(key)]

    def close(self) -> None:
        self.runner.join()


SUBJECTS: dict[str, Any] = {
    "memory": Hivekad,
    "disk": HivekadOnDisk,
    "hivemind": Hivemind,
    "opendht": OpenDHT,
}
