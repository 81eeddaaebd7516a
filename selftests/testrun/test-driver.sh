#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The test driver must count right, and never report a broken program as passed.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/.." || exit
# shellcheck source=selftests/include/tap.sh
. include/tap.sh

real=$PWD
# A tree of its own, with the real driver.
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
mkdir -p "$tree"/selftests/{t,vm} "$tree"/{build,scripts}
cp -r ../build/testrun "$tree/build"
cp ../scripts/{common.sh,platform.sh,default-kernel} "$tree/scripts"
export TDMA_KERNEL=6.12
cp -r run-tests run-programs testrun "$tree/selftests"
printf 'test-deps guest-modules:\nneeds/%%: ;\n' >"$tree/Makefile"
cd "$tree/selftests" || exit

script() {
	printf '#!/bin/sh\n%s\n' "$2" >"$1"
	chmod +x "$1"
}

# ends_with PASSED FAILED SKIPPED [ARG...]
ends_with() {
	local output status=0
	output=$(./run-tests "${@:4}") || status=$?
	echo "$output"
	[[ ${output##*$'\n'} == "$1 passed, $2 failed, $3 skipped" ]] && ((status == ($2 > 0)))
}

# counts PASSED FAILED SKIPPED OUTPUT [LAST_COMMAND]
counts() {
	echo 'one | quick | native | | t/one' >suites
	script t/one.sh "printf '$4'; ${5-}"
	ends_with "$1" "$2" "$3"
}

selects() {
	cat >suites <<-'END'
		@word = TDMA_WORD=b
		@options = @word
		wide | quick | native | TDMA_WORD=a | t/o*
		long | all   | native | @options
		                      | 't/two argument'
	END
	# shellcheck disable=SC2016 # for the programs to expand
	{
		script t/one.sh '[ "$TDMA_WORD $TDMA_BACKEND" = "a host" ] && printf "1..1\nok 1"'
		script t/two.sh '[ "$TDMA_WORD $1" = "b argument" ] && printf "1..2\nok 1\nok 2"'
	}
	ends_with 1 0 0 && ends_with 3 0 0 --all && ends_with 2 0 0 --all native 't/tw*' &&
		! ./run-tests misspelt
}

starts_long_jobs_first() {
	printf '%s\n' 'a | quick | native | | t/built t/one' 'b | quick | 6.1 | | t/built' >suites
	touch t/built.c t/one.sh
	./run-tests --list | diff - <(printf '%s\n' 'b 6.1 t/built' 'a native t/'{one,built})
}

# in_guest PASSED FAILED RUNNER_SCRIPT
in_guest() {
	echo 'guest | quick | 6.1 | | t/one t/two' >suites
	script t/one.sh 'printf "1..1\nok 1\n"'
	script t/two.sh 'printf "1..1\nok 1\n"'
	script vm/run "while [ \"\$1\" != -- ]; do shift; done; shift; $3"
	ends_with "$1" "$2" 0
}

# on_host_kernel CHECK_STATUS: 6.12's guest boots the host's kernel instead, and 6.1's is skipped.
on_host_kernel() {
	echo 'guest | quick | 6.1 6.12 | | t/one' >suites
	script t/one.sh 'printf "1..1\nok 1\n"'
	script vm/run "[ \$1 != --check ] || exit $1; [ \$2 = host ] && shift 5 && \"\$@\""
	TDMA_KERNEL=host ends_with 1 0 1
}

stops_without_guest() {
	on_host_kernel 125 2>&1 | grep 'no guest can boot'
}

# leaves_nothing SECONDS LAST_COMMAND STATUS: a program starts a daemon, which has a child of its
# own. The next program must find both gone.
leaves_nothing() {
	local output
	rm -f pids
	script t/daemon 'sleep 1000 & echo $$ $! >pids.new; mv pids.new pids; wait'
	script t/parent "setsid env -i t/daemon >/dev/null 2>&1 &
		until [ -e pids ]; do sleep 0.1; done; $2"
	# shellcheck disable=SC2016 # for the program to expand
	script t/next 'read -r daemon child <pids && [ ! -e /proc/$daemon ] && [ ! -e /proc/$child ]'
	output=$(./run-programs "$1" t/parent t/next)
	echo "$output"
	[[ $(awk '/^@@ end/ { printf "%s ", $3 }' <<<"$output") == "$3 0 " ]]
}

# The real table names most programs one by one, so a new one could be forgotten.
table_has_every_program() {
	cd "$real" && ! comm -23 \
		<(find devices kmod lib tools unit -maxdepth 1 -regex '.*\.\(c\|cpp\|sh\)' |
			sed 's/\.[a-z]*$//' | sort -u) \
		<(./run-tests --all --list | tr -s "' " '\n' | sort -u) | grep .
}

refuses_table() {
	echo "$1" >suites
	./run-tests 2>&1 | grep "$2"
}

tap_test "passes and skips are counted" counts 1 0 1 '1..2\nok 1 a\nok 2 b # SKIP why\n'
tap_test "a plan may come last" counts 1 0 0 'ok 1 a\n1..1\n'
tap_test "a failure counts once" counts 1 1 0 '1..2\nnot ok 1 a\nok 2 b\n' 'exit 1'
tap_test "a failure counts despite status 0" counts 0 1 0 '1..1\nnot ok 1 a\n'
tap_test "an expected failure is no pass" counts 0 0 1 '1..1\nok 1 a # XFAIL why\n'
tap_test "a whole program may skip" counts 0 0 1 '1..0 # SKIP why\n' 'exit 4'
tap_test "silence fails" counts 0 1 0 ''
tap_test "an empty plan fails" counts 0 1 0 '1..0\n'
tap_test "no plan fails" counts 1 1 0 'ok 1 a\n'
tap_test "a short run fails" counts 1 1 0 '1..2\nok 1 a\n'
tap_test "a repeated test fails" counts 2 1 0 '1..2\nok 1 a\nok 1 a\n'
tap_test "a crash at the end fails" counts 1 1 0 '1..1\nok 1 a\n' 'kill -9 $$'
tap_test "bytes that are not text do no harm" counts 1 0 0 '1..1\n# \377\0\nok 1 a\n'
tap_test "only a step's own failure stops a script" counts 2 2 0 '' ". '$real/include/tap.sh'
	tap_test a false; tap_step b true; tap_test c true
	tap_step d false; tap_test e true; tap_done"
tap_test "rows, tiers and patterns select programs" selects
tap_test "guests start first, and compiled programs last" starts_long_jobs_first
tap_test "a guest runs many programs" in_guest 2 0 '"$@"'
tap_test "the runner's verdict counts" in_guest 2 1 '"$@"; exit 125'
tap_test "a guest that dies fails what was left" in_guest 0 2 '"$@" | head -n 2'
tap_test "the host's kernel stands in for 6.12" on_host_kernel 0
tap_test "a run stops at once if that cannot boot" stops_without_guest
tap_test "a missing program is an error" refuses_table 'a | quick | native | | t/no' 'no test'
tap_test "a bad row is an error" refuses_table 'a | slow | native | | t/one' 'suites:1'
tap_test "an undefined list is an error" refuses_table 'a | quick | native | | @no' '@no is not'
tap_test "a list defined twice is an error" refuses_table $'@a = b\n@a = c' 'suites:2: @a'
tap_test "a failed program leaves no process" leaves_nothing 100 'exit 1' 1
tap_test "a crashed program leaves no process" leaves_nothing 100 'kill -9 $$' 137
tap_test "a program that times out leaves no process" leaves_nothing 3 'sleep 1000' 124
tap_test "a passing program leaves no process" leaves_nothing 100 true 0
tap_test "every test program is in selftests/suites" table_has_every_program
tap_done
