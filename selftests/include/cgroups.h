/* SPDX-License-Identifier: GPL-2.0-only */
/* Cgroups for tests, and their quotas. A name such as "/a/b" is relative to TEST_CGROUP. */
#ifndef SELFTESTS_CGROUPS_H
#define SELFTESTS_CGROUPS_H

#include <dirent.h>
#include <sys/stat.h>

#include "client.h"
#include "genl.h"

#define CGROUP_MOUNT	"/sys/fs/cgroup"
#define TEST_CGROUP	"/tdma-test"

/* The next call overwrites it. */
static inline const char *cgroup_dir(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), CGROUP_MOUNT TEST_CGROUP "%s", name);
	return path;
}

/* Make it and its ancestors, unless they exist. Returns its id. */
static inline uint64_t make_cgroup(const char *name)
{
	char *path = strdup(cgroup_dir(name));
	struct stat64 status;

	for (char *end = path + strlen(CGROUP_MOUNT); (end = strchr(end + 1, '/')); *end = '/') {
		*end = '\0';
		mkdir(path, 0755);
	}
	mkdir(path, 0755);
	if (stat64(path, &status))
		ksft_exit_fail_msg("cannot make a cgroup (errno %d)\n", errno);
	free(path);
	return status.st_ino;
}

static inline void move_to_cgroup(const char *name, pid_t pid)
{
	char path[PATH_MAX + 16];

	make_cgroup(name);
	snprintf(path, sizeof(path), "%s/cgroup.procs", cgroup_dir(name));
	if (write_file(path, "%d", pid))
		ksft_exit_fail_msg("cannot enter a cgroup\n");
}

static inline void enter_cgroup(const char *name)
{
	move_to_cgroup(name, 0);
}

/* Go back to the root, as a guest's programs start there. */
static inline void leave_cgroup(void)
{
	if (write_file(CGROUP_MOUNT "/cgroup.procs", "0"))
		ksft_exit_fail_msg("cannot leave the cgroup\n");
}

static inline bool remove_tree(int parent, const char *name)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent64 *entry;

	if (!folder)
		return errno == ENOENT;
	while ((entry = readdir64(folder)))
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			remove_tree(fd, entry->d_name);
	closedir(folder);
	return !unlinkat(parent, name, AT_REMOVEDIR);
}

/* Remove it and its descendants. This waits for processes that are still exiting. */
static inline bool remove_cgroup(const char *name)
{
	return EVENTUALLY(remove_tree(AT_FDCWD, cgroup_dir(name)));
}

/* Those that were removed, but that something still has a reference to. */
static inline int64_t dying_cgroups(void)
{
	return number_in(CGROUP_MOUNT TEST_CGROUP "/cgroup.stat", "nr_dying_descendants ");
}

static inline struct genl_request cgroup_quota_request(int family, int fd, uint64_t bytes)
{
	struct genl_request request = genl_request(family, TDMA_CMD_SET_CGROUP_QUOTA, 0);

	genl_put(&request, TDMA_A_CGROUP_FD, &fd, sizeof(fd));
	if (bytes != TDMA_NO_QUOTA)
		genl_put(&request, TDMA_A_QUOTA_BYTES, &bytes, sizeof(bytes));
	return request;
}

/* Returns 0 or a negative errno. */
static inline int set_quota_of_fd(int fd, uint64_t bytes)
{
	int sock = genl_socket();
	struct genl_request request = cgroup_quota_request(genl_family(sock), fd, bytes);
	int err = genl_talk(sock, &request, NULL, NULL);

	close(sock);
	return err;
}

/* This makes the cgroup too. */
static inline int set_cgroup_quota(const char *name, uint64_t bytes)
{
	int fd, err;

	make_cgroup(name);
	fd = open(cgroup_dir(name), O_PATH | O_CLOEXEC);
	err = set_quota_of_fd(fd, bytes);
	close(fd);
	return err;
}

struct cgroup_usage {
	uint64_t id, charged, quota;
};

static inline void store_cgroup_usage(const struct nlmsghdr *reply, void *context)
{
	struct cgroup_usage *usage = context;

	if (genl_number(reply, TDMA_A_CGROUP_ID) != usage->id)
		return;
	usage->charged = genl_number(reply, TDMA_A_CHARGED_BYTES);
	usage->quota = genl_number(reply, TDMA_A_QUOTA_BYTES);
}

static inline struct cgroup_usage cgroup_usage(uint64_t id)
{
	struct cgroup_usage usage = { .id = id, .quota = TDMA_NO_QUOTA };

	if (genl_dump(TDMA_CMD_GET_CGROUPS, store_cgroup_usage, &usage) < 0)
		ksft_exit_fail_msg("cannot list the cgroups\n");
	return usage;
}

static inline uint64_t cgroup_charged(const char *name)
{
	return cgroup_usage(make_cgroup(name)).charged;
}

/* Open a pool from inside a cgroup, and go back to the root. */
static inline struct client client_in(const char *name, unsigned int pool)
{
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/dev/tdma%u", pool);
	enter_cgroup(name);
	fd = open(path, O_RDWR | O_CLOEXEC);
	leave_cgroup();
	return client_of(fd);
}

/* The answer of TDMA_IOC_QUOTA for a request of @length. */
struct quota_answer {
	struct tdma_ioc_quota arg;
	char path[TDMA_CGROUP_PATH_SIZE];
};

static inline int ask_quota(int fd, uint64_t length, struct quota_answer *answer)
{
	answer->arg = (struct tdma_ioc_quota){
		.size = sizeof(answer->arg),
		.length = length,
		.path = (uintptr_t)answer->path,
	};
	return pool_ioctl(fd, TDMA_IOC_QUOTA, &answer->arg);
}

#endif /* SELFTESTS_CGROUPS_H */
