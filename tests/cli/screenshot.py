"""Runs a swarm under load, and saves a picture of one node's page: screenshot.py FILE [SECONDS]"""

import contextlib
import math
import random
import sys
import tempfile
import time

from admins import AdminDaemon
from browsers import chromium, expect, look_up
from daemons import Daemon
from programs import run

NODES = 24


def store(node, *arguments):
    done = run("dhttool", "store", *arguments, "--peer", node.address)
    assert done.returncode == 0, done.stderr


def keep_busy(node, seconds):
    """Stores and looks up, in waves."""
    chance, start = random.Random(1), time.monotonic()
    while (passed := time.monotonic() - start) < seconds:
        key = f"batch-{chance.getrandbits(32)}"
        store(node, key, "x" * chance.randrange(4000), "--ttl", "90s")
        node.look_up({"key": key})
        time.sleep(0.1 + 0.08 * math.sin(passed / 9))


def main(file, seconds=150):
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        node = stack.enter_context(AdminDaemon("--data-dir", folder, listen="127.0.0.1:4001"))
        for _ in range(NODES - 1):
            stack.enter_context(Daemon("--peer", node.address))
        keep_busy(node, float(seconds))
        for rank in range(2):
            value = f"{{'step': {1200 + rank}, 'loss': 2.{31 + rank}}}"
            store(node, "progress", value, "--value-as", "literal", "--subkey", f"worker-{rank}")

        page = stack.enter_context(chromium()).new_page(viewport={"width": 1200, "height": 900})
        page.goto(f"http://{node.admin}/")
        look_up(page, "progress")
        expect(page.locator("#items tbody tr")).to_have_count(2)
        expect(page.locator("#ring circle.mark").first).to_be_visible()
        page.evaluate("scrollTo(0, 0)")
        box = page.locator("section:has(#lookup)").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1200, "height": box["y"] + box["height"] + 10}
        page.screenshot(path=file, full_page=True, clip=clip)


if __name__ == "__main__":
    main(*sys.argv[1:])
