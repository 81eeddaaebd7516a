#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Usage: selftests/kselftest/run.sh OPTION...
#
# In a guest, run the installed kselftests under the kernel's run_kselftest.sh, with the source tree
# hidden. Its output is this test's TAP, so the options must select from one collection only.
set -e
cd "$(dirname "$0")/../.."

installed=$(mktemp -d)
trap 'rm -rf "$installed"' EXIT
cp -a build/kselftest/. "$TDMA_KO" "$installed"
chmod 755 "$installed"
export TDMA_KO="$installed/${TDMA_KO##*/}"

# shellcheck disable=SC2016 # for the inner shell to expand
unshare --mount sh -ec 'mount -t tmpfs empty "$PWD"; cd /; exec "$@"' sh \
	"$installed/run_kselftest.sh" "$@"
