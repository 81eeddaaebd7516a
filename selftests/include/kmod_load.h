/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests that load the module themselves, from $TDMA_KO. */
#ifndef SELFTESTS_KMOD_LOAD_H
#define SELFTESTS_KMOD_LOAD_H

#include <sys/syscall.h>

#include "kmod_test.h"

static inline void require_guest(void)
{
	if (!getenv("TDMA_KO"))
		ksft_exit_skip("this disturbs the whole machine, so it runs only in a guest\n");
}

static inline int unload(void)
{
	return syscall(SYS_delete_module, "tdma", O_NONBLOCK) ? -errno : 0;
}

/* What the module logged during the last load(), a line for each message. */
static char load_log[2048];

static inline void read_module_log(int kmsg)
{
	char record[1024];
	ssize_t length;

	load_log[0] = '\0';
	while ((length = read(kmsg, record, sizeof(record) - 1)) > 0) {
		const char *text;

		record[length] = '\0';
		text = strstr(record, ";tdma: ");
		if (text && !strstr(text, "taint"))
			strncat(load_log, text + 1, sizeof(load_log) - strlen(load_log) - 1);
	}
}

static inline int load(const char *parameters)
{
	int kmsg = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	int module = open(getenv("TDMA_KO") ?: "", O_RDONLY | O_CLOEXEC);
	int err;

	lseek64(kmsg, 0, SEEK_END);
	err = syscall(SYS_finit_module, module, parameters, 0) ? -errno : 0;
	read_module_log(kmsg);
	close(module);
	close(kmsg);
	return err;
}

/* The load must fail with @err, log one line that contains @words, and leave no device. */
#define EXPECT_REFUSED(parameters, err, words) expect_refused(_metadata, parameters, err, words)

static inline void expect_refused(struct __test_metadata *_metadata, const char *parameters,
				  int err, const char *words)
{
	EXPECT_EQ(-err, load(parameters))
		TH_LOG("%s: %s", parameters, load_log);
	EXPECT_HAS(load_log, words);
	EXPECT_EQ(strchr(load_log, '\n'), strrchr(load_log, '\n'))
		TH_LOG("more than one line: %s", load_log);
	EXPECT_EQ(-1, access("/dev/tdma0", F_OK));
	EXPECT_EQ(-1, access("/sys/class/tdma", F_OK));
}

#define ASSERT_LOADS(parameters) assert_loads(_metadata, parameters)

static inline void assert_loads(struct __test_metadata *_metadata, const char *parameters)
{
	ASSERT_EQ(0, load(parameters))
		TH_LOG("%s: %s", parameters, load_log);
}

/* Open pool @id, and allocate all of it. */
static inline struct client take_whole_pool(unsigned int id)
{
	struct client client;
	char path[32];

	snprintf(path, sizeof(path), "/dev/tdma%u", id);
	client = client_of(open(path, O_RDWR | O_CLOEXEC));
	if (grant(&client, client.info.out_length))
		ksft_exit_fail_msg("cannot take the whole of %s\n", path);
	return client;
}

/* Unload the module if it is loaded. Returns false while it is in use. */
static inline bool try_unload(void)
{
	int err = unload();

	return !err || err == -ENOENT;
}

#define MODPROBE_PATH "/proc/sys/kernel/modprobe"

/*
 * For tests that open the device or look up the netlink family while the module may be gone. The
 * kernel would make the caller wait for modprobe, which can take many seconds, or load the module.
 */
static inline int run_without_modprobe(int argc, char **argv)
{
	char path[256];
	pid_t harness;
	int status;

	if (!getenv("TDMA_KO"))
		return test_harness_run(argc, argv);
	snprintf(path, sizeof(path), "%.255s", text_at(MODPROBE_PATH));
	if (write_file(MODPROBE_PATH, "\n"))
		ksft_exit_fail_msg("cannot write " MODPROBE_PATH "\n");
	/* In a child, because the harness exits when it is done. */
	IN_CHILD(harness)
		exit(test_harness_run(argc, argv));
	status = wait_for(harness);
	return write_file(MODPROBE_PATH, "%s", path) ? KSFT_FAIL : status;
}

/* Each test starts and ends without the module. */
FIXTURE(unloaded) {};

FIXTURE_SETUP(unloaded)
{
	if (!getenv("TDMA_KO"))
		SKIP(return, "TDMA_KO does not name a module to load");
	ASSERT_TRUE(EVENTUALLY(try_unload()));
}

FIXTURE_TEARDOWN_PARENT(unloaded)
{
	EXPECT_TRUE(EVENTUALLY(try_unload()));
}

#endif /* SELFTESTS_KMOD_LOAD_H */
