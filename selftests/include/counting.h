/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Counting work instead of timing it. A program runs itself again under callgrind, and then reads
 * callgrind's dumps as it goes. The counts cover all its threads, and leave out its own code.
 */
#ifndef SELFTESTS_COUNTING_H
#define SELFTESTS_COUNTING_H

#include <ctype.h>
#include <valgrind/callgrind.h>

#include "lib_test.h"

/* Names the folder for the dumps, and is set only under callgrind. */
#define DUMPS_VARIABLE "TDMA_TEST_DUMPS"

struct work {
	uint64_t instructions;
	uint64_t atomics;	/* read-modify-write instructions */
	uint64_t syscalls;
};

static inline bool sanitized(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	return true;
#else
	return false;
#endif
}

/* Returns NULL if only valgrind is needed. */
static inline const char *why_not_countable(void)
{
	if (sanitized())
		return "callgrind cannot run a program that has a sanitizer";
	if (getenv("TDMA_COVERAGE"))
		return "gcov's counters would be counted too";
	return on_device() ? "instructions are counted on the host backend only" : NULL;
}

/* Returns NULL if work is being counted. */
static inline const char *why_not_counting(void)
{
	if (getenv(DUMPS_VARIABLE))
		return NULL;
	return why_not_countable() ?: "valgrind is not installed";
}

static inline void start_counting(void)
{
	CALLGRIND_ZERO_STATS;
}

/*
 * A line of costs starts with a source line's number. After "calls=" it is the callee's again.
 * System calls come from the summary: in the lines, callgrind does not zero them when it is asked.
 */
static inline struct work read_dump(FILE *dump, const char *program)
{
	bool ours = false, after_call = false;
	char line[PATH_MAX + 8], *at;
	struct work work = { 0 };

	while (fgets(line, sizeof(line), dump)) {
		if (isdigit(line[0]) && !ours && !after_call) {
			strtoull(line, &at, 10);
			work.instructions += strtoull(at, &at, 10);
			work.atomics += strtoull(at, &at, 10);
		} else if (!strncmp(line, "summary:", 8)) {
			strtoull(line + 8, &at, 10);
			strtoull(at, &at, 10);
			work.syscalls = strtoull(at, &at, 10);
		} else if (!strncmp(line, "ob=", 3)) {
			ours = strstr(line, program);
		}
		after_call = !strncmp(line, "calls=", 6);
	}
	return work;
}

/* The work since start_counting(); none if it is not being counted. */
static inline struct work stop_counting(void)
{
	char path[PATH_MAX], program[PATH_MAX];
	struct work work = { 0 };
	static int dumps;
	FILE *dump;

	CALLGRIND_DUMP_STATS;
	if (why_not_counting())
		return work;
	snprintf(path, sizeof(path), "%s/%d.%d", getenv(DUMPS_VARIABLE), getpid(), ++dumps);
	dump = fopen(path, "re");
	if (dump && realpath("/proc/self/exe", program))
		work = read_dump(dump, program);
	if (!work.instructions)
		ksft_exit_fail_msg("callgrind left no counts in %s\n", path);
	fclose(dump);
	return work;
}

static inline void exec_under_callgrind(int argc, char **argv, const char *folder)
{
	char output[PATH_MAX + 32], program[PATH_MAX];
	const char *const options[] = {
		"valgrind", "-q", "--tool=callgrind", "--max-threads=600", "--collect-bus=yes",
		"--collect-systime=yes", "--compress-strings=no", "--compress-pos=no", output,
		realpath("/proc/self/exe", program),
	};
	char **command = calloc(ARRAY_SIZE(options) + argc, sizeof(*command));

	snprintf(output, sizeof(output), "--callgrind-out-file=%s/%%p", folder);
	memcpy(command, options, sizeof(options));
	memcpy(command + ARRAY_SIZE(options), argv + 1, argc * sizeof(*argv));
	setenv(DUMPS_VARIABLE, folder, 1);
	/* Or the first call of each function would pay for finding it. */
	setenv("LD_BIND_NOW", "1", 1);
	execvp(command[0], command);
	free(command);
}

/* As test_harness_run(), but under callgrind where that is possible. */
static inline int run_counting(int argc, char **argv)
{
	char folder[] = "/tmp/tdma-dumps-XXXXXX";
	const int no_valgrind = 127;
	pid_t child;
	int status;

	if (getenv(DUMPS_VARIABLE) || why_not_countable())
		return test_harness_run(argc, argv);
	if (!mkdtemp(folder))
		ksft_exit_fail_msg("cannot make %s\n", folder);
	IN_CHILD(child) {
		exec_under_callgrind(argc, argv, folder);
		_exit(no_valgrind);
	}
	status = wait_for(child);
	IN_CHILD(child)
		execlp("rm", "rm", "-r", folder, NULL);
	wait_for(child);
	return status == no_valgrind ? test_harness_run(argc, argv) : status;
}

#endif /* SELFTESTS_COUNTING_H */
