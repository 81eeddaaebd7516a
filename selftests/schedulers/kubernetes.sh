#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Usage: selftests/schedulers/kubernetes.sh systemd|cgroupfs
#
# The DRA driver in a cluster of one node, whose kubelet has that cgroup driver.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=scripts/common.sh
. scripts/common.sh
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

[[ ${1-} =~ ^(systemd|cgroupfs)$ ]] || die "name a cgroup driver: systemd or cgroupfs"
is_debian_12 || tap_skip_all "the guest's system is fetched on Debian 12"
unshare --mount true 2>/dev/null || tap_skip_all "making the guest's system and images needs root"
command -v micromamba >/dev/null || tap_skip_all "fetching Kubernetes needs micromamba"

make -s needs/schedulers/kubernetes
programs=$(scripts/fetch-runtime kubernetes)/bin
system=$(scripts/fetch-system 13 containerd runc containernetworking-plugins openssl passwd python3)
exec selftests/vm/run --system "$system" --module size=256M --timeout 1750 -- \
	selftests/schedulers/kubernetes/guest "$programs" "$1"
