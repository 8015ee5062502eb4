"""Records, calls, coordination and models from Python, each beside a floor. All nodes are in this
process, and so is the other end of each floor's socket."""

import hashlib
import itertools
import random
import shutil
import socket
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import hivekad
import msgpack
import numpy as np
from beside import beside
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

MB = 1_000_000
ITEMS = 10_000
names = (f"name-{number}" for number in itertools.count())


def plain_socket(serve: Callable[[socket.socket], object]) -> socket.socket:
    """A TCP connection to a thread, which runs `serve` for as long as the process lives."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ours = socket.create_connection(listener.getsockname())
        theirs, _ = listener.accept()
    for end in ours, theirs:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=serve, args=[theirs], daemon=True).start()
    return ours


def transfer_of(data: bytes) -> Callable[[], bytes]:
    """Sends it on a plain socket, into fresh memory."""

    def sink(end: socket.socket) -> None:
        while end.recv_into(np.empty(len(data), np.uint8).data, 0, socket.MSG_WAITALL):
            end.sendall(b"!")

    link = plain_socket(sink)

    def transfer() -> bytes:
        link.sendall(data)
        return link.recv(1)

    return transfer


def store_small(dht: hivekad.DHT) -> bool:
    return dht.store(next(names), b"x" * 100, ttl=60)


def records(writer: hivekad.DHT, reader: hivekad.DHT) -> None:
    store = partial(store_small, writer)

    def store_and_remove() -> bool:
        return writer.store(key := next(names), 1, ttl=60) and writer.remove(key)

    def lease() -> bool:
        writer.keep_alive(next(names), 1).close()
        return True

    def watch_one_change() -> bool:
        with reader.watch(key := next(names)) as watch:
            return writer.store(key, 1, ttl=60) and next(iter(watch)).value == 1

    beside("A store and its removal", store_and_remove, "a store", store)
    beside("A lease, begun and ended", lease, "a store", store)
    beside("A new watch and its first change", watch_one_change, "a store", store)

    owner = hivekad.SigningKey()
    with hivekad.DHT(writer.get_visible_maddrs(), signing_keys=[owner], client_mode=True) as signer:
        key = rsa.generate_private_key(65537, 2048)
        scheme = padding.PSS(padding.MGF1(hashes.SHA256()), padding.PSS.MAX_LENGTH)
        beside(
            "A signed store",
            lambda: signer.store(next(names), 1, ttl=60, subkey=owner.owner_tag()),
            "a store and an RSA signature",
            lambda: store() and key.sign(b"1", scheme, hashes.SHA256()),
        )

    value = random.Random(1).randbytes(5 * MB)
    transfer = transfer_of(value)
    beside(
        "Storing 5 MB",
        lambda: writer.store("large", value, ttl=60),
        "five plain TCP transfers",
        lambda: [transfer() for _ in range(5)],
    )
    with hivekad.DHT(writer.get_visible_maddrs(), client_mode=True) as client:
        read = partial(client.get, "large", latest=True)
        beside("Reading 5 MB", read, "a plain TCP transfer", transfer)


def calls(server: hivekad.Endpoint, client: hivekad.Endpoint, peer: hivekad.PeerID) -> None:
    def square(end: socket.socket) -> None:
        while request := end.recv(100):
            end.sendall(msgpack.packb(msgpack.unpackb(request) ** 2))

    def plain_call(link: socket.socket = plain_socket(square)) -> bool:  # noqa: B008
        link.sendall(msgpack.packb(10))
        return msgpack.unpackb(link.recv(100)) == 100

    floor = "msgpack on a socket"
    server.add_handler("square", lambda _, number: number * number)
    server.add_unary_handler("echo", lambda _, request: request)
    beside("A small call", lambda: client.call(peer, "square", 10) == 100, floor, plain_call)
    beside("A unary call", lambda: client.call_unary(peer, "echo", b"x") == b"x", floor, plain_call)

    def count_plainly(end: socket.socket) -> None:
        unpacker = msgpack.Unpacker(end.makefile("rb", buffering=0))
        for number in unpacker:
            if number == ITEMS - 1:
                end.sendall(b"!")

    def plain_values(link: socket.socket = plain_socket(count_plainly)) -> bytes:  # noqa: B008
        for number in range(ITEMS):
            link.sendall(msgpack.packb(number))
        return link.recv(1)

    def values() -> bool:
        with client.open_stream(peer, "sum") as stream:
            for number in range(ITEMS):
                stream.send(number)
            return stream.receive() == sum(range(ITEMS))

    def items() -> bool:
        with client.call_streaming(peer, "count") as stream:
            for _ in range(ITEMS):
                stream.send(b"x")
            stream.finish()
            return stream.receive() == b"%d" % ITEMS

    server.add_stream_handler("sum", lambda _, it: it.send(sum(it.receive() for _ in range(ITEMS))))
    server.add_streaming_handler("count", lambda _, it: it.send(b"%d" % len(list(it))))
    beside(f"{ITEMS:,} values on a stream", values, floor, plain_values)
    beside(f"{ITEMS:,} items of a streaming call", items, floor, plain_values)

    def send(tensors: list[np.ndarray]) -> bool:
        with client.open_stream(peer, "tensors") as stream:
            stream.send_tensors(tensors)
            return stream.receive() == len(tensors)

    server.add_stream_handler("tensors", lambda _, it: it.send(len(it.receive_tensors())))
    elements = np.random.default_rng(1).random(16 * MB, np.float32)
    transfer = transfer_of(elements.tobytes())
    for title, count in ("one tensor", 1), ("10,000 tensors", 10_000):
        ours = partial(send, np.split(elements, count))
        beside(f"Sending 64 MB as {title}", ours, "a plain TCP transfer", transfer)


def coordination(first: hivekad.DHT, second: hivekad.DHT) -> None:
    def meet_at_a_barrier() -> bool:
        name = next(names)
        arrival = hivekad.Barrier(first, name, 0, 2).wait("a", return_future=True)
        return hivekad.Barrier(second, name, 1, 2).wait("b") == arrival.result()

    def register() -> bool:
        name = next(names)
        with (
            hivekad.Registry(first, name, 1, 1) as one,
            hivekad.Registry(second, name, 1, 1) as two,
        ):
            one.register_dispatcher(0, "here")
            return two.wait_for_dispatcher(0) == "here"

    def form_a_group() -> bool:
        name = next(names)
        with hivekad.Group(first, name, 2) as one, hivekad.Group(second, name, 2) as two:
            joining = one.join(return_future=True)
            return two.join().size == joining.result().size == 2

    store = partial(store_small, first)
    beside("A new barrier of two", meet_at_a_barrier, "a store", store)
    beside("A new registry, until its dispatcher is found", register, "a store", store)
    beside("A group of two, formed and left", form_a_group, "a store", store)


def models(holder: hivekad.DHT, fetcher: hivekad.DHT, work: Path) -> None:
    rng = random.Random(1)
    for title, count, size in (
        ("200 MB in one file", 1, 200 * MB),
        ("1,000 small files", 1000, 2000),
    ):
        folder = work / next(names)
        folder.mkdir()
        for number in range(count):
            (folder / f"{number}.bin").write_bytes(rng.randbytes(size))
        time_a_model(title, holder, fetcher, folder)


def time_a_model(title: str, holder: hivekad.DHT, fetcher: hivekad.DHT, folder: Path) -> None:
    owner = hivekad.SigningKey()

    def serve() -> hivekad.ServedModel:
        return hivekad.ServedModel(holder, folder, name=next(names), sign=owner)

    def serve_and_stop() -> object:
        with serve() as served:
            return served.info

    def digests() -> list[bytes]:
        return [hashlib.sha256(file.read_bytes()).digest() for file in folder.iterdir()]

    def into_a_new_folder(fill: Callable[[Path], object]) -> object:
        with tempfile.TemporaryDirectory(dir=folder.parent) as output:
            return fill(Path(output) / "model")

    beside(f"Beginning to serve {title}", serve_and_stop, "their SHA-256", digests)
    with serve() as served:
        fetch = partial(hivekad.fetch_model, fetcher, served.info.name, share=False)
        beside(
            f"Fetching {title}",
            partial(into_a_new_folder, fetch),
            "their SHA-256 and a local copy, not synced",
            lambda: digests() and into_a_new_folder(partial(shutil.copytree, folder)),
        )


def main() -> None:
    with ExitStack() as stack:
        nodes = [stack.enter_context(hivekad.DHT())]
        nodes += [stack.enter_context(hivekad.DHT(nodes[0].get_visible_maddrs())) for _ in range(7)]
        first, second = nodes[:2]
        records(first, second)
        calls(hivekad.Endpoint(first), hivekad.Endpoint(second), first.peer_id)
        coordination(first, second)
        models(first, second, Path(stack.enter_context(tempfile.TemporaryDirectory())))


if __name__ == "__main__":
    main()
