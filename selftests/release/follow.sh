#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# The release's library, which maps a pool once, follows its resizing and its growth.
. selftests/include/tap.sh

[ ! -e build/release/skip ] || tap_skip_all "$(cat build/release/skip)"
program=build/selftests/tools/follow

# It has today's soname, so the loader looks for no other. The path is relative, for its spaces.
export LD_PRELOAD=build/release/release/build/lib/libtdma.so.0
loaded=$(LD_TRACE_LOADED_OBJECTS=1 $program | grep libtdma | cut -d' ' -f1 | tr -d '\t')
[ "$loaded" = "$LD_PRELOAD" ] || { echo "Bail out! it would load '$loaded'"; exit 1; }
exec $program -t any_library_follows_a_resize -t any_library_follows_a_scattered_pool
