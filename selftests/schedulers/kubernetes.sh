#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Usage: selftests/schedulers/kubernetes.sh systemd|cgroupfs
#
# The DRA driver in a cluster of one node, whose kubelet has that cgroup driver.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/schedulers/boot.bash
. selftests/schedulers/boot.bash

[[ ${1-} =~ ^(systemd|cgroupfs)$ ]] || die "name a cgroup driver: systemd or cgroupfs"
command -v micromamba >/dev/null || tap_skip_all "fetching Kubernetes needs micromamba"

make -s needs/schedulers/kubernetes
programs=$(scripts/fetch-runtime kubernetes)/bin
boot '13 containerd runc containernetworking-plugins openssl passwd python3' --module size=256M -- \
	selftests/schedulers/kubernetes/guest "$programs" "$1"
