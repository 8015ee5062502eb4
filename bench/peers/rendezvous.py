"""Times torchrun's rendezvous, with a process for each agent and no workers.

Usage: rendezvous.py c10d|hivekad AGENTS. Agents that do not meet get no figure.
"""

import json
import logging
import multiprocessing
import queue
import sys
import time
from contextlib import suppress

from torch.distributed.elastic.rendezvous import RendezvousParameters, registry

LIMIT = 180


def main(backend: str, count: str) -> None:
    size = int(count)
    context = multiprocessing.get_context("fork")
    start, ends = context.Barrier(size + 1), context.Queue()
    logging.disable(logging.WARNING)

    def agent(is_host: bool) -> None:
        parameters = RendezvousParameters(
            backend, "127.0.0.1:29400", "job", size, size, "127.0.0.1", is_host=is_host
        )
        # The endpoint is up before the others start, so that no time goes to retries.
        handler = registry.get_rendezvous_handler(parameters) if is_host else None
        start.wait()
        handler = handler or registry.get_rendezvous_handler(parameters)
        ends.put(handler.next_rendezvous().rank)
        time.sleep(LIMIT)

    for number in range(size):
        context.Process(target=agent, args=(number == 0,), daemon=True).start()
    start.wait()
    began = time.monotonic()
    with suppress(queue.Empty):
        ranks = {ends.get(timeout=max(began + LIMIT - time.monotonic(), 0)) for _ in range(size)}
        if ranks != set(range(size)):
            raise RuntimeError("the agents disagree on their ranks")
        print(json.dumps({count: {"seconds": time.monotonic() - began}}))


if __name__ == "__main__":
    main(*sys.argv[1:])
