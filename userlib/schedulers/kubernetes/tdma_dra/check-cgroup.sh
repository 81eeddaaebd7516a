# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# Fail unless the container whose state is on standard input is below the cgroup with the id $1.
#
# The kubelet prepares a claim only for the first pod that names it. A second pod would get the
# device without a quota, so the runtime runs this on the node before each container starts.

pid=$(sed -n 's/.*"pid": *\([0-9][0-9]*\).*/\1/p')
cgroup=$(sed -n 's/^0:://p' "/proc/$pid/cgroup")
while [ -n "$cgroup" ]; do
	[ "$(stat -c %i "/sys/fs/cgroup$cgroup")" != "$1" ] || exit 0
	cgroup=${cgroup%/*}
done
echo "tdma: the claim was prepared for another pod; give each pod a claim of its own" >&2
exit 1
