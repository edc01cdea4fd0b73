#!/usr/bin/env bash
# The GPU tests and benchmarks. They download nothing, and skip where torch finds no CUDA device.
# A bundle from tools/make_bundle.py, if there is one, supplies what this Python lacks.
set -euo pipefail
cd "$(dirname "$0")/.."
PYTHON=${PYTHON:-python3}
if [ -f bundle/packages.tar.xz ] && ! "$PYTHON" -c 'import detectron2' 2>/dev/null; then
    unpacked=$(mktemp -d)
    trap 'rm -rf "$unpacked"' EXIT
    "$PYTHON" -m tarfile --filter data --extract bundle/packages.tar.xz "$unpacked"
    export PYTHONPATH="$unpacked${PYTHONPATH:+:$PYTHONPATH}"
fi
export PYTHONUNBUFFERED=1 HF_HUB_OFFLINE=1
"$PYTHON" -m pytest tests/gpu
"$PYTHON" benchmarks/gpu.py
