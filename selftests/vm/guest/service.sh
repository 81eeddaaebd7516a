# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2154 # job_* come from the host
# In a guest that has booted a system of its own, the service that runs the command and reports.

# shellcheck source=/dev/null
. /run/vm/job
# shellcheck source=selftests/vm/guest/checks.sh
. /run/vm/checks.sh
# shellcheck source=selftests/vm/guest/ports.sh
. /run/vm/ports.sh

output_has_ended() {
	jobs >/run/vm/jobs
	! grep -q Running /run/vm/jobs
}

open_ports
status=125
if ! cd "$job_pwd"; then
	problem "the guest cannot enter $job_pwd"
elif [ "$job_load" = 1 ] && [ ! -d /sys/module/tdma ]; then
	problem "the module did not load: $(dmesg | grep 'tdma' | tail -n 1)"
else
	if [ $# -gt 0 ]; then run_command "$@"; else run_shell; fi
	status=$?
	# A daemon that the command started may keep its output open.
	eventually 20 output_has_ended
fi
finish "$status"
