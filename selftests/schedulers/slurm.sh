#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Usage: selftests/schedulers/slurm.sh [12|13]
#
# Build the plugin for the Slurm of that release of Debian, and run slurm-jobs in a guest that has it.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=scripts/common.sh
. scripts/common.sh
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

release=${1-12}

fetch_headers() {
	[[ $release == 12 ]] || apt_use_debian_13
	apt_refresh "the headers of Debian $release's Slurm"
	unpack_packages libslurm-dev
}

is_debian_12 || tap_skip_all "the guest's disk is made on Debian 12"
unshare --mount --pid --fork true 2>/dev/null || tap_skip_all "making a Debian root needs root"
image=$(scripts/fetch-system "$release" slurmctld slurmd slurm-client munge)
headers=$(cached "slurm-headers-$release" fetch_headers)

stage=build/schedulers/slurm-$release
make -s build/examples/first install PARTS=slurm PREFIX=/usr DESTDIR="$stage" \
	SLURM_PLUGIN="$stage/spank_tdma.so" CPPFLAGS="-isystem $headers/usr/include" >&2
exec selftests/vm/run --system "$image" --module size=8M --memory 2560M --timeout 1700 -- \
	selftests/schedulers/slurm-jobs "$stage"
