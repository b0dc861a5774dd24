#!/usr/bin/env bash
# Usage: fuzz.sh SECONDS [TARGET...]   Runs libFuzzer on each target of tests/fuzz, JOBS at a time.
# What it learns stays in ~/.cache. Each finding is written to the target's folder of cases, where tests replay it.
set -euo pipefail
cd "$(dirname "$0")/.."
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpuwhy/fuzz

if [[ $1 == --one ]]; then
  mkdir -p "$cache/$3"
  # libFuzzer does not follow links.
  cp -L tests/fuzz/cases/"$3"/* "$cache/$3"
  status=0
  # Some targets write files for each case, which is several times faster in memory.
  TMPDIR=/dev/shm GPUWHY_FUZZ_TARGET=$3 scripts/without-aslr.sh build-fuzz/tests/fuzz/fuzzer -max_total_time="$2" -timeout=20 \
    -rss_limit_mb=2048 -artifact_prefix="tests/fuzz/cases/$3/" "$cache/$3" 2>"$cache/$3.log" || status=1
  echo "$3: $(grep -E '^(Done|SUMMARY)' "$cache/$3.log" | tail -n 1) ($cache/$3.log)"
  exit $status
fi

targets=("${@:2}")
((${#targets[@]})) || mapfile -t targets < <(ls tests/fuzz/cases)
printf '%s\n' "${targets[@]}" | xargs -P "${JOBS:-$(nproc)}" -n 1 scripts/fuzz.sh --one "$1"
