# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash
# The serial ports over which the guest reports to the host.

command_path=$PATH

# eventually TENTHS COMMAND...: retry COMMAND for so many tenths of a second.
eventually() {
	local left="$1"
	shift
	until "$@"; do
		[ $((left -= 1)) -gt 0 ] || return 1
		sleep 0.1
	done
}

link_port() {
	local name
	name=$(grep -lx "$1" /sys/class/virtio-ports/*/name 2>/dev/null) || return 1
	name=${name%/name}
	ln -s "/dev/${name##*/}" "/run/vm/$1"
}

problem() {
	echo "problem $*" >&3
}

open_ports() {
	local port
	for port in stdout stderr verdict kernel.log; do
		eventually 100 link_port "$port"
	done
	exec 3>/run/vm/verdict
}

# A port can be open only once, so the command gets pipes, which /dev/stdout can open again.
run_command() {
	mkfifo -m 666 /run/vm/out /run/vm/err
	cat /run/vm/out >/run/vm/stdout &
	cat /run/vm/err >/run/vm/stderr &
	PATH=$command_path /usr/bin/env -- "$@" </dev/null >/run/vm/out 2>/run/vm/err 3>&-
}

run_shell() {
	eventually 50 test -e /dev/hvc0
	setsid -c /usr/bin/env PATH="$command_path" /bin/bash -i <>/dev/hvc0 >&0 2>&0 3>&-
}

# finish STATUS
finish() {
	check_taint
	dmesg >/run/vm/kernel.log
	echo "exit $1" >&3
	poweroff -f
}
