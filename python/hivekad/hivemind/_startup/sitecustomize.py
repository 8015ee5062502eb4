"""Has hivemind patched when a new interpreter imports it. hivekad.hivemind puts this on the path.

Any Python that the program starts runs this file, so it imports nothing heavy, not even hivekad.
Importing torch here would also come before the program has set the variables that torch reads.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

TYPE_CHECKING = False  # The typing module would add 5 ms to each start.
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class HivemindFinder:
    is_searching = False

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != "hivemind" or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec = find_spec(name)
        finally:
            self.is_searching = False
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            execute(module)
            patch()

        spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec


def patch() -> None:
    # If install() is what imports hivemind, it patches it too.
    if "hivekad.hivemind._patches" in sys.modules:
        return
    try:
        from hivekad.hivemind import install
    except ImportError as error:
        print(f"hivekad: {sys.executable} runs stock hivemind: {error}", file=sys.stderr)
    else:
        install()


def run_hidden_sitecustomize() -> None:
    here = os.path.dirname(__file__)
    others = [folder for folder in sys.path if os.path.abspath(folder) != here]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


sys.meta_path.insert(0, HivemindFinder())
run_hidden_sitecustomize()
