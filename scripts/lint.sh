#!/usr/bin/env bash
# Checks format and lint. With paths, it checks only the C++ under them.
# Usage: scripts/lint.sh [--fix] [PATH...]    --fix rewrites the format first
set -euo pipefail
. "$(dirname "$0")/lib/common.sh"
cd "$root"

need_packages "${build_packages[@]}" "${test_packages[@]}" "${bench_packages[@]}" \
  git clang-19 clang-format-19 clang-tidy-22 shellcheck python3-venv
linters=$cache/linters-1
if [[ ! -x $linters/bin/mypy ]]; then
  python3 -m venv "$linters"
  "$linters/bin/pip" install --quiet --disable-pip-version-check ruff==0.8.4 mypy==1.14.0
fi

files() { git ls-files --cached --others --exclude-standard -- "$@"; }
mapfile -t cpp < <(files '*.cpp' '*.hpp')
if [[ ${1:-} == --fix ]]; then
  shift
  clang-format-19 -i "${cpp[@]}"
  "$linters/bin/ruff" format --quiet .
fi

clang-format-19 --dry-run --Werror "${cpp[@]}"
"$linters/bin/ruff" format --check --quiet .
"$linters/bin/ruff" check --quiet .
"$linters/bin/mypy" --strict scripts/lib bench/compare
"$linters/bin/mypy" --strict --config-file=pyproject.toml python/hivekad
# The peers that the benchmarks drive have no type information of their own.
"$linters/bin/mypy" --disallow-untyped-defs --ignore-missing-imports bench/peers
files '*.sh' .ci/run 'packaging/debian/p*' | xargs shellcheck --external-sources --source-path=SCRIPTDIR --exclude=SC1091,SC2034,SC2154
need_python
python3 scripts/lib/tidy.py build/release "$cache/tidy" "$@"
