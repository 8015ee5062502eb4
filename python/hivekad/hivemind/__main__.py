"""Runs a program whose hivemind, and that of its children, uses hivekad's node.

Usage: python -m hivekad.hivemind SCRIPT.py [ARGUMENT...]
       python -m hivekad.hivemind -m MODULE [ARGUMENT...]
       python -m hivekad.hivemind COMMAND [ARGUMENT...]      such as hivemind-server or torchrun
"""

import os
import shutil
import sys
import sysconfig

from . import _reach_new_interpreters


def _command(arguments: list[str]) -> list[str]:
    program = arguments[0]
    if program.startswith("-") or program.endswith(".py"):
        return [sys.executable, *arguments]
    # This interpreter's own commands come first, whether or not its environment is activated.
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if (found := shutil.which(program, path=folders)) is not None:
        return [found, *arguments[1:]]
    if os.path.exists(program):
        return [sys.executable, *arguments]
    print(f"hivekad.hivemind: there is no file or command {program!r}", file=sys.stderr)
    sys.exit(127)


def main(arguments: list[str]) -> None:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__, end="", file=sys.stdout if arguments else sys.stderr)
        sys.exit(0 if arguments else 2)
    command = _command(arguments)
    _reach_new_interpreters()
    try:
        os.execv(command[0], command)
    except OSError as error:
        print(f"hivekad.hivemind: cannot run {command[0]!r}: {error.strerror}", file=sys.stderr)
        sys.exit(126)


if __name__ == "__main__":
    main(sys.argv[1:])
