"""Runs the installed hivemind on hivekad's node, with no Go daemon.

Call install() before the program starts its DHT, or leave the program as it is, and run it with
`python -m hivekad.hivemind PROGRAM...`.
"""

import os
from pathlib import Path

__all__ = ["install"]


def install() -> bool:
    """Imports hivemind, and patches it in this process and in those that it starts from now on.

    None of hivemind's files is changed, and a DHT that runs already stays as it is. If this version
    of hivemind cannot be patched, it logs why, changes nothing, and returns False.
    """
    from . import _patches

    if not _patches.apply():
        return False
    _reach_new_interpreters()
    return True


def _reach_new_interpreters() -> None:
    """A fork inherits the patches. Any other child finds our sitecustomize on its path."""
    startup = str(Path(__file__).with_name("_startup"))
    folders = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    if startup not in folders:
        os.environ["PYTHONPATH"] = os.pathsep.join([startup, *folders])
