#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Sessions of ONNX Runtime.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/runtimes/needs.bash
. selftests/runtimes/needs.bash

needs_micromamba "ONNX Runtime"
exec build/runtimes/bin/onnxruntime
