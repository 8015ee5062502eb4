"""Starts `dhttool run` in the background, and looks at the processes that it makes."""

import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from daemons import BIN, PATIENCE, environment, wait_until
from programs import ProgramTest


def sh(script):
    """A command for a copy. Its script may call `await FILE`, and `note NAME PID`."""
    helpers = """
        await() { until [ -e "$1" ]; do sleep 0.01; done; }
        note() { echo $2 > $1.draft; mv $1.draft $1; }
    """
    return ["--", "sh", "-c", helpers + script]


def state_of(pid):
    """The letter that ps shows, or None for a process that has ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
        return None if state in "ZX" else state


class Launcher(subprocess.Popen):
    def __init__(self, arguments, env, **options):
        self._files = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        usual = {"stdin": subprocess.DEVNULL, "stdout": self._files[0], "stderr": self._files[1]}
        command = [BIN / "dhttool", "run", *map(str, arguments)]
        super().__init__(command, env=environment(env), **(usual | options))

    def _text(self, index):
        descriptor = self._files[index].fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode()

    out = property(lambda self: self._text(0))
    log = property(lambda self: self._text(1))

    def status(self):
        return self.wait(PATIENCE)

    def says(self, text):
        wait_until(lambda: text in self.log, f"the launcher has said {text!r}")

    def close(self):
        self.kill()
        self.wait()
        for file in filter(None, [*self._files, self.stdout]):
            file.close()


class LauncherTest(ProgramTest):
    """Copies run in the test's folder, and find dhttool on their path."""

    env = {"PATH": f"{BIN}:{os.environ['PATH']}"}

    def call(self, *arguments, **options):
        return super().call(*arguments, cwd=self.folder, **options)

    def launch(self, *arguments, **options):
        launcher = Launcher(arguments, self.env, cwd=self.folder, **options)
        self.addCleanup(launcher.close)
        return launcher

    def noted(self, *names):
        """Waits for the process ids that copies note under these names."""
        paths = [self.folder / name for name in names]
        wait_until(lambda: all(path.exists() for path in paths), f"{names} are there")
        return [int(path.read_text()) for path in paths]

    def assert_ended(self, pids):
        self.assertEqual([pid for pid in pids if state_of(pid)], [])
