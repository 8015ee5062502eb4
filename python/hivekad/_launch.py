"""How a process learns of its job: from a launcher's environment, or from a shared file."""

from __future__ import annotations

import dataclasses
from typing import Any

from . import _native
from ._dht import DHT, Path
from ._records import WAIT_TIMEOUT


@dataclasses.dataclass(frozen=True)
class Launch:
    """What `dhttool run` tells a rank."""

    job: str
    rank: int
    size: int
    local_rank: int
    restarts: int
    initial_peers: list[str]
    host_maddrs: list[str]
    swarm_key_file: str | None

    @classmethod
    def from_environment(cls) -> Launch:
        """Needs RANK, WORLD_SIZE and HIVEKAD_PEERS, which any other launcher may set too."""
        return cls(*_native.read_launch())

    def start_dht(self, **options: Any) -> DHT:
        """Starts a client node in the job's swarm. The options are those of DHT."""
        ours: dict[str, Any] = {
            "host_maddrs": self.host_maddrs,
            "swarm_key_file": self.swarm_key_file or "",
            "client_mode": True,
        }
        return DHT(self.initial_peers, **ours | options)


@dataclasses.dataclass(frozen=True)
class JobFile:
    """All that a process needs to join a job's Registry, for passing through a shared folder.

    `timeout` is for members to use in their waits. `fields` is the application's own data, which
    must be representable as JSON.
    """

    name: str
    dispatchers: int
    workers: int
    ttl: float = 15.0
    seeds: list[str] = dataclasses.field(default_factory=list)
    swarm_key: str = dataclasses.field(default="", repr=False)
    timeout: float = WAIT_TIMEOUT
    fields: dict[str, Any] = dataclasses.field(default_factory=dict)

    def write(self, path: Path) -> None:
        """Writes the file atomically. Only its owner can read it."""
        _native.write_job_file(path, self)

    @classmethod
    def read(cls, path: Path, timeout: float | None = WAIT_TIMEOUT) -> JobFile:
        """Waits for the file to appear."""
        return cls(*_native.read_job_file(path, timeout))
