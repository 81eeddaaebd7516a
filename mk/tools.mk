# SPDX-License-Identifier: GPL-2.0-only
# tdmactl, and the tests of it and of the kernel interfaces that it reads.

# Tracepoints have a layout of their own throughout the kernel.
checkpatch/kmod/trace.h: CHECKPATCH_FLAGS = --ignore PARENTHESIS_ALIGNMENT,OPEN_ENDED_LINE
