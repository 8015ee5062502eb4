"""Runs a dhttool command in the background, and reads its lines as they come."""

import os
import subprocess
import tempfile

from daemons import BIN, PATIENCE, environment, wait_until


class Background(subprocess.Popen):
    def __init__(self, *arguments, env=None):
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        super().__init__(
            [BIN / "dhttool", *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.PIPE,
            env=environment(env),
        )

    @property
    def lines(self):
        descriptor = self._output.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode().split("\n")[:-1]

    def await_lines(self, count):
        wait_until(lambda: len(self.lines) >= count, f"{self.args} has printed {count} lines")
        return self.lines

    def finish(self):
        """The exit status, and what it said on standard error."""
        _, errors = self.communicate(timeout=PATIENCE)
        return self.returncode, errors.decode()

    def close(self):
        self.kill()
        self.wait()
        self.stderr.close()
        self._output.close()
