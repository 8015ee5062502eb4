# shellcheck shell=bash
# The toolchains from conda-forge: one for the portable binaries, and one that is always current.
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

portable_toolchain=$cache/portable-1

need_portable_toolchain() {
  local folder=$portable_toolchain
  [[ -e $folder/complete ]] && return
  conda_environment "$folder" gxx_linux-64=14 sysroot_linux-64=2.28 'rocksdb=11.8.1=*_default' \
    libopenssl-static=3.6 fmt=12.1 spdlog=1.17 libboost-devel=1.90 msgpack-cxx=7.0 \
    nlohmann_json=3.12 dlpack=1.3 zstd-static zlib bzip2 auditwheel=6 patchelf
  # Later builds of these have no static library.
  conda_environment "$folder/archives" --no-deps libsodium=1.0.18 lz4-c-static=1.9.4 snappy=1.1.7
  add_protozero "$folder"
  "$folder/bin/x86_64-conda-linux-gnu-g++" -dumpspecs >"$folder/plain.specs"
  touch "$folder/complete"
}

# conda-forge does not have it, and it is only headers.
add_protozero() {
  need_packages libprotozero-dev
  cp -r /usr/include/protozero "$1/include"
}

# need_interpreter VERSION
need_interpreter() {
  local folder=$portable_toolchain/python-$1
  [[ -e $folder/complete ]] && return
  conda_environment "$folder" "python=$1" pip
  "$folder/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore \
    nanobind==2.9.2 scikit-build-core==0.11.6 >&2
  touch "$folder/complete"
}

current_toolchain=$cache/current-$(date +%Y-%m)

# The latest of everything, as of this month.
need_current_toolchain() {
  local folder=$current_toolchain
  [[ -e $folder/complete ]] && return
  rm -rf "$cache"/current-*
  conda_environment "$folder" gxx cmake ninja libboost-devel fmt 'rocksdb=*=*_default' openssl libsodium \
    nlohmann_json dlpack gtest gmock rapidcheck benchmark python nanobind numpy pytest
  # These packages would hold fmt and Boost back, and we take only their headers.
  conda_environment "$folder/headers" --no-deps spdlog msgpack-cxx
  add_protozero "$folder"
  touch "$folder/complete"
}
