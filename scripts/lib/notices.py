"""Prints the notices of all that the portable binaries carry.

Usage: notices.py TOOLCHAIN    Run it with the interpreter that has the build's nanobind.
"""

import json
import sys
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

# The conda packages that end up in the binaries, by their folder within the toolchain's.
PACKAGES = {
    ".": "rocksdb openssl fmt spdlog libboost-headers msgpack-cxx nlohmann_json dlpack zstd zlib "
    "bzip2",
    "archives": "libsodium lz4-c-static snappy",
}

Notice = tuple[str, str]


def conda_notices(prefix: Path, names: list[str]) -> Iterator[Notice]:
    records = [json.loads(path.read_text()) for path in prefix.glob("conda-meta/*.json")]
    for name in names:
        [record] = [record for record in records if record["name"] == name]
        folder = Path(record["extracted_package_dir"]) / "info/licenses"
        texts = [path.read_text() for path in sorted(folder.rglob("*")) if path.is_file()]
        if not texts:
            sys.exit(f"error: {folder} has no licence; delete {prefix} to install it again")
        yield f"{name} {record['version']}", "\n".join(texts)


def notices(toolchain: Path) -> Iterator[Notice]:
    for folder, names in PACKAGES.items():
        yield from conda_notices(toolchain / folder, names.split())
    exception = toolchain / "share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION"
    yield "libstdc++ and libgcc (GPL 3, with this exception)", exception.read_text()
    yield "protozero", Path("/usr/share/doc/libprotozero-dev/copyright").read_text()

    nanobind = distribution("nanobind")
    [licence] = [file for file in nanobind.files or [] if file.name == "LICENSE"]
    yield f"nanobind {nanobind.version} (in the Python module)", licence.read_text()
    [header] = [file for file in nanobind.files or [] if file.name == "robin_map.h"]
    yield "robin-map (in the Python module)", header.read_text().partition("#ifndef")[0]


if __name__ == "__main__":
    print("These binaries of hivekad contain the following software, under these terms.")
    for title, text in notices(Path(sys.argv[1])):
        print(f"\n{'=' * 79}\n{title}\n{'=' * 79}\n\n{text.strip()}")
