# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# A Slurm cluster inside the guest, set up as the manual says, and ways to drive its jobs.
# shellcheck source=selftests/schedulers/guest/common.bash
. selftests/schedulers/guest/common.bash

page=$PWD/Documentation/slurm.md
plugstack=/etc/slurm/plugstack.conf.d/tdma.conf
pool=/sys/class/tdma/tdma1
work=/srv/jobs

# What a site has already. Node 2 shares the pool, and counts more than 32 bits can hold.
site_configuration() {
	cat <<-END
		ClusterName=test
		SlurmctldHost=tdma-guest(127.0.0.1)
		SlurmUser=slurm
		StateSaveLocation=/var/lib/slurm/slurmctld
		SlurmdSpoolDir=/var/lib/slurm/%n
		SlurmdPidFile=/run/slurmd-%n.pid
		SlurmdLogFile=/var/log/slurm/%n.log
		SlurmctldLogFile=/var/log/slurm/slurmctld.log
		SlurmdParameters=config_overrides
		CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
		SelectTypeParameters=CR_CPU
		TaskPlugin=task/cgroup
		MpiDefault=none
		LaunchParameters=use_interactive_step
		SchedulerParameters=batch_sched_delay=0,sched_interval=2,requeue_delay=1
		AuthInfo=cred_expire=30
		MessageTimeout=100
		BatchStartTimeout=300
		ReturnToService=2
		GresTypes=tdma,tdmax
		NodeName=DEFAULT CPUs=4 Port=6818
		$(sample "$page" "The resource" conf | grep -vx GresTypes=tdma)
		NodeName=node2 Port=6819 Gres=tdma:8G,tdmax:1G
		PartitionName=one Nodes=node1 Default=YES
		PartitionName=both Nodes=node[1-2]
	END
}

nodes_are_idle() {
	[[ $(sinfo -h -p both -o %t) == idle ]]
}

# start_cluster STAGE
start_cluster() {
	cp -R "$1/usr" /
	install -d -m 1777 "$work"
	# Without an address besides 127.0.0.1, getaddrinfo() gives Slurm no IPv4 address at all.
	ip address add 127.0.0.2/8 dev lo
	echo 127.0.0.1 node1 node2 >>/etc/hosts
	# With this max, the pool can promise what the second node counts.
	sample "$page" "The pool" conf | sed '/^pool/s/$/ max=8G/' >/etc/tdma.conf
	sample "$page" "The plugin" conf >"$plugstack"
	mkdir /etc/systemd/system/slurmd.service.d
	sample "$page" "slurmd's own quota" ini >/etc/systemd/system/slurmd.service.d/tdma.conf
	systemctl daemon-reload
	site_configuration >/etc/slurm/slurm.conf
	echo CgroupPlugin=cgroup/v2 >/etc/slurm/cgroup.conf
	echo 'SLURMD_OPTIONS="-N node1"' >/etc/default/slurmd
	# This fails at once on a mistake in slurm.conf.
	slurmd -N node1 -G
	systemctl restart munge slurmctld
	sample "$page" Starting sh | sed 's/^sudo //' | sh -e
	# As on a machine of its own, the second node has a folder of mounts to itself.
	systemd-run -u node2 -p Delegate=yes -p TemporaryFileSystem=/run/tdma-slurm \
		slurmd -D -N node2
	eventually nodes_are_idle
}

# as USER COMMAND...
as() {
	timeout 300 setpriv --reuid "$1" --regid "$1" --init-groups env -C "$work" "${@:2}"
}

# submit SCRIPT SBATCH_OPTION...: print the id of a new job of alice's. Its output goes to ID.out.
submit() {
	as alice sbatch --parsable -o %j.out --open-mode=append "${@:2}" --wrap "$1"
}

# start SCRIPT SBATCH_OPTION...: likewise, but return once SCRIPT has run, and leave the job running.
start() {
	local job
	job=$(submit "$1; echo ready; sleep 1000" "${@:2}")
	eventually grep -qs ready "$work/$job.out" >&2
	echo "$job"
}

# inside JOB COMMAND...: run a new step in a job.
inside() {
	as alice srun --jobid "$1" --overlap "${@:2}"
}

# state_is JOB STATE
state_is() {
	[[ $(squeue -h -t all -j "$1" -o %T) == "$2" ]]
}

queue_is_empty() {
	[[ -z $(squeue -h) ]]
}

# equal ACTUAL EXPECTED
equal() {
	[[ $1 == "$2" ]] || { echo "got '$1', and not '$2'" && return 1; }
}

nothing_is_left() {
	eventually queue_is_empty
	equal "$(ls -A /run/tdma-slurm)" ""
	equal "$(sed -n /tdma-slurm/p /proc/mounts)" ""
	eventually used_is 0
	eventually nodes_are_idle
}

# The command must run outside any condition, where the shell would ignore its errors.
strictly() {
	bash -ec "shopt -s inherit_errexit; $(declare -p page plugstack pool work; declare -f)"'
		trap '\''echo "failed: $BASH_COMMAND" >&2'\'' ERR; set -E; "$@"' - "$@"
}

run_scenario() {
	local status=0
	strictly "$@" || status=1
	scancel -u alice
	strictly nothing_is_left || status=1
	((!status)) || tail -n 15 /var/log/slurm/*.log
	return "$status"
}

# scenario NAME COMMAND...: a test that fails at its first failing command, or if its jobs leave
# anything behind.
scenario() {
	tap_test "$1" run_scenario "${@:2}"
}
