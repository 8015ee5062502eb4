"""Starts real dhtnode processes on loopback, and waits on conditions."""

import os
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("HIVEKAD_BIN", ROOT / "build/release/bin")).resolve()

# Seconds. Only a test that fails waits this long.
PATIENCE = 60

# An exception inside the library then aborts, in this process and in all that it starts.
FATAL_BUGS = {"HIVEKAD_ABORT_ON_BUG": "1"}
os.environ.update(FATAL_BUGS)


def environment(extra=None):
    """Ours, without the settings that would point the programs at somebody's real swarm."""
    ours = {k: v for k, v in os.environ.items() if not k.startswith("HIVEKAD_")}
    return ours | FATAL_BUGS | (extra or {})


def wait_until(condition, what, pause=0.02):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(pause)
    return result


class Daemon:
    """A dhtnode that accepts connections. Leaving its `with` block, or close(), kills it."""

    def __init__(self, *arguments, listen="127.0.0.1:0", env=None, **popen):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [BIN / "dhtnode", *(["--listen", listen] if listen else []), *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment(env),
            **popen,
        )
        # The addresses come in one write.
        ready, _, _ = select.select([self.process.stdout], [], [], PATIENCE)
        self.addresses = self.process.stdout.read1().decode().splitlines() if ready else []
        if not self.addresses:
            log = self.log
            self.close()
            raise AssertionError(f"dhtnode did not start:\n{log}")
        self.address = self.addresses[0]
        parts = self.address.split("/")
        self.host_port = f"{parts[2]}:{parts[4]}"
        self.peer_id = parts[-1]

    @property
    def log(self):
        # Not read(), which would move the offset at which the daemon writes.
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode()

    def stop(self, signal_number=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(signal_number)
        return self.process.wait(PATIENCE)

    def close(self):
        if self._log.closed:
            return
        status, log = self.stop(signal.SIGKILL), self.log
        self.process.stdout.close()
        self._log.close()
        assert status not in (-signal.SIGABRT, -signal.SIGSEGV), f"dhtnode crashed:\n{log}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
