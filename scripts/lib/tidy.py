"""Runs clang-tidy over a build's sources, except those that have passed in exactly this state.

Usage: tidy.py BUILD_DIR CACHE_DIR [PATH...]
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# From this release on it passes over system headers, which makes it three times as quick.
TIDY = "clang-tidy-22"
COMPILER = "clang++-19"


def clang_flags(command: str) -> list[str]:
    """The flags of a GCC command line that decide what the source means."""
    words = shlex.split(command)
    flags = [word for word in words if word.startswith(("-D", "-I", "-std="))]
    for word, folder in zip(words, words[1:], strict=False):
        if word == "-isystem":
            flags += [word, folder]
    return ["-std=c++20", *flags]


def sources_in(file: str) -> list[str]:
    """The sources that a unit includes. Each is checked alone, so that each compiles alone."""
    if Path(file).parent.name != "Unity":
        return [file]
    return re.findall(r'^#include "(.+)"', Path(file).read_text(), re.MULTILINE)


def fingerprint(source: str, flags: list[str], settings: bytes) -> str:
    """A hash of the settings, the flags, the source and every header that it includes."""
    listing = subprocess.run([COMPILER, "-M", *flags, source], capture_output=True, text=True)
    digest = hashlib.sha256(settings + " ".join(flags).replace(str(ROOT), "").encode())
    for name in shlex.split(listing.stdout.replace("\\\n", " "))[1:] or [source]:
        digest.update(Path(name).read_bytes())
    return digest.hexdigest()


def check(source: str, flags: list[str], settings: bytes, cache: Path) -> bool:
    passed = cache / fingerprint(source, flags, settings)
    if passed.exists():
        return True
    run = subprocess.run([TIDY, "--quiet", source, "--", *flags], capture_output=True, text=True)
    if run.returncode != 0:
        print(run.stdout or run.stderr, flush=True)
        return False
    passed.touch()
    return True


def main() -> int:
    build, cache, *paths = (Path(argument).resolve() for argument in sys.argv[1:])
    cache.mkdir(parents=True, exist_ok=True)
    settings = subprocess.check_output([TIDY, "--version"]) + (ROOT / ".clang-tidy").read_bytes()
    sources = {
        source: clang_flags(entry["command"])
        for entry in json.loads((build / "compile_commands.json").read_text())
        for source in sources_in(entry["file"])
        if any(Path(source).is_relative_to(path) for path in paths or [ROOT])
    }
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda file: check(file, sources[file], settings, cache), sources))
    print(f"clang-tidy: {results.count(False)} of {len(results)} files have findings")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
