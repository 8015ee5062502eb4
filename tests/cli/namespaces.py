"""Network namespaces that stand for machines. They have no way out."""

import ctypes
import os
import subprocess

CLONE_NEWNET = 0x40000000


def call_libc(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{name} failed")


class Machine:
    """A new network namespace. Processes that are started inside `with` run in it."""

    def __init__(self):
        self.outer = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        call_libc("unshare", CLONE_NEWNET)
        self.inner = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self.inner}"
        ip("link set lo up")
        self.__exit__()

    def __enter__(self):
        call_libc("setns", self.inner, CLONE_NEWNET)

    def __exit__(self, *_):
        call_libc("setns", self.outer, CLONE_NEWNET)


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)
