#!/usr/bin/env bash
# The GPU tests and benchmarks, which skip where torch finds no CUDA device. Each runs even if another has failed, and
# leaves its whole log, with every traceback, in $OUT or else in output/gpu.
# A bundle from tools/make_bundle.py, if there is one, supplies what this machine lacks.
set -uo pipefail
cd "$(dirname "$0")/.."
PYTHON=${PYTHON:-python3}
logs=${OUT:-output/gpu}
mkdir -p "$logs"
if [ -f bundle/packages.tar.xz ] && ! "$PYTHON" -c 'import detectron2' 2>/dev/null; then
    unpacked=$(mktemp -d)
    trap 'rm -rf "$unpacked"' EXIT
    "$PYTHON" -m tarfile --filter data --extract bundle/packages.tar.xz "$unpacked" || exit
    export PYTHONPATH="$unpacked${PYTHONPATH:+:$PYTHONPATH}"
    export HF_HUB_OFFLINE=1
fi
if [ -d bundle/models ]; then export HF_HUB_OFFLINE=1 HF_HUB_CACHE="$PWD/bundle/models"; fi
if [ -d bundle/shared ]; then export BAOD_SHARED="$PWD/bundle/shared"; fi
rm -f "$logs/failures.log"
export PYTHONUNBUFFERED=1
status=0
# failures.log gets each failure as it happens, so a run that is killed keeps those too.
BAOD_FAILURES="$logs/failures.log" "$PYTHON" -m pytest tests/gpu -v -ra --tb=long 2>&1 | tee "$logs/tests.log" || status=1
"$PYTHON" benchmarks/gpu.py 2>&1 | tee "$logs/benchmarks.log" || status=1
echo "The logs are in $logs."
exit $status
