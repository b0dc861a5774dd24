#!/usr/bin/env bash
# Builds build-portable/ with conda-forge's compiler and libraries, so that it runs on glibc 2.28.
set -euo pipefail
cd "$(dirname "$0")/.."
environment=$(scripts/conda-env.sh portable)
build=$PWD/build-portable

# conda-forge lacks protozero, which is only headers. The rest of /usr/include is for a newer glibc.
mkdir -p "$build/headers"
ln -sfn /usr/include/protozero "$build/headers/protozero"

cmake --log-level=WARNING -G Ninja -B "$build" -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_CXX_COMPILER="$(echo "$environment"/bin/*-conda-linux-gnu-g++)" \
  -DCMAKE_FIND_ROOT_PATH="$environment;$(echo "$environment"/*-conda-linux-gnu/sysroot)" \
  -DCMAKE_PREFIX_PATH="$environment" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY \
  -DCMAKE_CXX_FLAGS="-ffile-prefix-map=$environment=conda -fstack-protector-strong" \
  -DGPUWHY_BUNDLED_NCURSES=ON \
  -DPROTOZERO_INCLUDE_DIR="$build/headers" -DCCTZ_INCLUDE_DIR="$PWD/packaging/include" \
  -DCCTZ_LIBRARY="$environment/lib/libabsl_time_zone.so;$environment/lib/libabsl_civil_time.so"
ninja -C "$build" "$@"
