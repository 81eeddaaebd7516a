#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Usage: selftests/schedulers/slurm.sh [12|13]
#
# Build the plugin for the Slurm of that release of Debian, and test it in a guest that has that.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/schedulers/boot.bash
. selftests/schedulers/boot.bash

release=${1-12}

fetch_headers() {
	[[ $release == 12 ]] || apt_use_debian_13 amd64
	apt_refresh "the headers of Debian $release's Slurm"
	unpack_packages libslurm-dev
}

headers=$(cached "slurm-headers-$release" fetch_headers)

stage=build/schedulers/slurm-$release
make -s install PARTS=slurm PREFIX=/usr DESTDIR="$stage" \
	SLURM_PLUGIN="$stage/spank_tdma.so" CPPFLAGS="-isystem $headers/usr/include" >&2
boot "$release slurmctld slurmd slurm-client munge" --module size=8M --memory 2560M -- \
	selftests/schedulers/guest/slurm "$stage"
