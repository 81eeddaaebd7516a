// SPDX-License-Identifier: GPL-2.0-only
/* Files in sysfs, netlink and tdmactl: who pays, who has them open, and who may see their names. */
#include "run_tdmactl.h"
#include "tdmafs.h"

#define MOUNT	MOUNT_POINT "/m"

/* The mount ends with the calling process. Its parent folder is an empty tmpfs. */
static void mount_pool(void)
{
	if (use_private_mounts() || mount("none", MOUNT_POINT, "tmpfs", 0, NULL) ||
	    mkdir(MOUNT, 0700) || mount_tdmafs(MOUNT, "pool=0,mode=1777"))
		ksft_exit_fail_msg("cannot mount tdmafs (errno %d)\n", errno);
}

/* Returns the descriptor of a new file that @uid pays for. The process stays root. */
static int make_file(const char *path, uid_t uid, int64_t size)
{
	int fd = seteuid(uid) ?: create_file(path, size);

	if (seteuid(0) || fd < 0)
		ksft_exit_fail_msg("cannot make a file (error %d)\n", fd);
	return fd;
}

TEST_F(fresh, netlink_has_files_apart_from_clients)
{
	struct client bob = named_client("serve", BOB);
	struct stat64 info;
	int fd;

	mount_pool();
	ASSERT_EQ(0, grant_at(&bob, 0, GRANULE));
	fd = make_file(MOUNT "/a", ALICE, 3 * MIB);
	ASSERT_EQ(0, fchown(fd, BOB, BOB));
	info = stat_of(fd);
	ASSERT_LE(0, create_anonymous(&bob, 1));

	EXPECT_EQ(6 * MIB, sysfs_counter("file_bytes"));
	EXPECT_EQ(8 * MIB, sysfs_counter("used_bytes"));
	ASSERT_EQ(1, DUMP(POOLS, U32(POOL, 0)));
	EXPECT_EQ(6 * MIB, GOT(0, FILE_BYTES));
	EXPECT_EQ(1, GOT(0, CLIENTS));
	ASSERT_EQ(1, DUMP(CLIENTS));
	EXPECT_EQ(GRANULE, GOT(0, USED_BYTES));
	EXPECT_EQ(ABSENT, GOT(0, INODE));
	ASSERT_EQ(2, DUMP(USERS));
	EXPECT_EQ(0, GOT(0, CLIENTS));
	EXPECT_EQ(4 * MIB, GOT(0, CHARGED_BYTES));
	EXPECT_EQ(0, DUMP(FILES, U32(POOL, 1)));

	ASSERT_EQ(2, DUMP(FILES));
	EXPECT_EQ(ALICE, GOT(0, UID));
	EXPECT_EQ(info.st_dev, GOT(0, DEVICE));
	EXPECT_EQ(info.st_ino, GOT(0, INODE));
	EXPECT_EQ(3 * MIB, GOT(0, LENGTH));
	EXPECT_EQ(4 * MIB, GOT(0, USED_BYTES));
	EXPECT_EQ(ABSENT, GOT(0, DELETED));
	EXPECT_EQ(ABSENT, GOT(0, ANONYMOUS));
	EXPECT_EQ(BOB, GOT(1, UID));
	EXPECT_EQ(ABSENT, GOT(1, DELETED));
	EXPECT_NE(ABSENT, GOT(1, ANONYMOUS));
	ASSERT_EQ(0, unlink(MOUNT "/a"));
	ASSERT_EQ(2, DUMP(FILES));
	EXPECT_NE(ABSENT, GOT(0, DELETED));

	become_user(BOB);
	ASSERT_EQ(1, DUMP(FILES));
	EXPECT_NE(ABSENT, GOT(0, ANONYMOUS));
	ASSERT_LE(3, DUMP(MAP));
	for (int i = 0; i < reply_count; i++)
		EXPECT_NE(info.st_ino, GOT(i, INODE));
}

TEST_F(fresh, files_are_shown_beside_clients)
{
	struct client bob = named_client("serve", BOB);

	mount_pool();
	ASSERT_EQ(0, grant_at(&bob, 0, 2 * GRANULE));
	ASSERT_EQ(0, mkdir(MOUNT "/models", 0700) || chmod(MOUNT "/models", 0777));
	close(make_file(MOUNT "/models/weights", ALICE, 7 * MIB));
	close(make_file(MOUNT "/small", ALICE, 1));

	EXPECT_HAS(tdmactl(""), "1 client, 10 MiB in files, peak");
	EXPECT_HAS(tdmactl("clients"), "NAME\ntdma0        - 61000          8 MiB ");
	EXPECT_HAS(output, with_pid("0  file " MOUNT "/models/weights\ntdma0  %7d 61001"));
	EXPECT_HAS(tdmactl("-j clients"), "\"kind\":\"client\",\"device\":null,");
	EXPECT_HAS(output, "\"path\":\"" MOUNT "/small\",\"length\":1,\"open_in\":null,");
	EXPECT_HAS(tdmactl("map 0"), "  A     8 MiB  file " MOUNT "/models/weights (user 61000)\n");
	EXPECT_HAS(output, "AAAA");
	EXPECT_HAS(tdmactl("-j map"), "\"path\":\"" MOUNT "/small\",");
	EXPECT_HAS(tdmactl("metrics"), "\ntdma_pool_file_bytes{pool=\"0\"} 10485760\n");
	EXPECT_HAS(output, "user_file_bytes{pool=\"0\",uid=\"61000\",user=\"61000\"} 10485760\n");
	EXPECT_EQ(1, occurrences(output, "\ntdma_program_used_bytes"));

	become_user(BOB);
	EXPECT_HAS(tdmactl("clients"),
		   "serve\nOther users' files use 10 MiB; root can list them.\n");
	EXPECT_FALSE(strstr(tdmactl("-j map"), MOUNT));
}

TEST_F(fresh, a_file_without_a_name_leads_to_its_processes)
{
	struct client client = named_client("keeper", ALICE);
	int mapped, fd;
	void *memory;

	mount_pool();
	fd = make_file(MOUNT "/open (deleted)", ALICE, 6 * MIB);
	mapped = make_file(MOUNT "/mapped\\012", ALICE, 4 * MIB);
	memory = map_shared(mapped, GRANULE, 0);
	close(mapped);
	ASSERT_LE(0, dup3(fd, 100, O_CLOEXEC));
	ASSERT_LE(0, create_anonymous(&client, GRANULE));
	ASSERT_EQ(0, unlink(MOUNT "/open (deleted)") || unlink(MOUNT "/mapped\\012"));

	EXPECT_HAS(tdmactl("clients"),
		   with_pid("deleted file " MOUNT "/open (deleted), open in keeper (pid %d)\n"));
	EXPECT_HAS(output,
		   with_pid("deleted file " MOUNT "/mapped\\x5c012, open in keeper (pid %d)\n"));
	EXPECT_HAS(output, with_pid("  anonymous file, open in keeper (pid %d)\n"));
	EXPECT_HAS(tdmactl("-j clients"),
		   with_pid("4194304,\"open_in\":[{\"pid\":%d,\"name\":\"keeper"));
	EXPECT_EQ(2, occurrences(output, "\"kind\":\"deleted_file\""));

	munmap(memory, GRANULE);
	EXPECT_EQ(8 * MIB, sysfs_counter("file_bytes"));
}

TEST_F(fresh, files_are_found_through_bind_mounts_and_containers)
{
	int ready[2];
	pid_t container;
	char byte, path[64];

	ASSERT_EQ(0, pipe2(ready, O_CLOEXEC));
	IN_CHILD(container) {
		mount_pool();
		close(make_file(MOUNT "/inside", ALICE, 1));
		close(ready[1]);
		pause();
	}
	close(ready[1]);
	ASSERT_EQ(0, read(ready[0], &byte, 1));

	mount_pool();
	close(make_file(MOUNT "/gone", ALICE, 1));
	close(make_file(MOUNT_POINT "/bound here", 0, 0));
	ASSERT_EQ(0, mount(MOUNT "/gone", MOUNT_POINT "/bound here", NULL, MS_BIND, NULL));
	ASSERT_EQ(0, unlink(MOUNT "/gone"));

	snprintf(path, sizeof(path), "  file /proc/%d/root" MOUNT "/inside\n", container);
	EXPECT_HAS(tdmactl("clients"), path);
	EXPECT_HAS(output, "/bound here, open in no process that you can see\n");
	kill(container, SIGKILL);
	wait_for(container);
}

TEST_F(fresh, paying_for_a_file_does_not_reveal_its_name)
{
	mount_pool();
	close(make_file(MOUNT "/a", ALICE, 1));
	ASSERT_EQ(0, mkdir(MOUNT "/private", 0700) || rename(MOUNT "/a", MOUNT "/private/secret"));
	EXPECT_HAS(tdmactl("clients"), "/private/secret\n");

	become_user(ALICE);
	EXPECT_HAS(tdmactl("clients"), "  file with inode ");
	EXPECT_FALSE(strstr(output, "secret"));
}

TEST_F(fresh, why_names_the_file_and_who_tried_to_grow_it)
{
	char fix[100];
	int fd;

	mount_pool();
	prctl(PR_SET_NAME, "maker");
	close(make_file(MOUNT "/hog", BOB, 20 * MIB));
	fd = make_file(MOUNT "/a", ALICE, 0);
	prctl(PR_SET_NAME, "grower");
	ASSERT_EQ(-1, ftruncate(fd, 16 * MIB));
	EXPECT_HAS(tdmactl("why grower"),
		   with_pid("grower (pid %d, user 61000) was refused 16 MiB for the file "));
	EXPECT_HAS(output, "for the file " MOUNT "/a\n");
	EXPECT_HAS(output, "out of memory: 12 MiB of 32 MiB was free, 20 MiB in files\n");
	EXPECT_HAS(output, "0  file " MOUNT "/hog\n");

	ASSERT_TRUE(set_pool_file("quota_bytes", "2M"));
	ASSERT_EQ(0, ftruncate(fd, 2 * MIB));
	ASSERT_EQ(-1, ftruncate(fd, 4 * MIB));
	ASSERT_EQ(1, sscanf(strstr(tdmactl("why"), "sudo ") ?: "", "sudo tdmactl %99[^\n]", fix));
	EXPECT_STREQ("", tdmactl(fix));
	EXPECT_EQ(0, ftruncate(fd, 4 * MIB));
	EXPECT_EQ(2, DUMP(EVENTS));
}

TEST_F(fresh, why_explains_a_file_that_cannot_move)
{
	struct client client = client_open();
	int fd;

	mount_pool();
	fd = make_file(MOUNT "/a", ALICE, GRANULE);
	ASSERT_NE(MAP_FAILED, map_shared(fd, GRANULE, 0));
	ASSERT_LE(2, DUMP(MAP));
	ASSERT_NE(ABSENT, GOT(0, INODE));
	ASSERT_LE(0, grant_at(&client, GRANULE, GRANULE));
	ASSERT_EQ(-1, ftruncate(fd, 2 * GRANULE));
	EXPECT_HAS(tdmactl("why"), "a mapped, exported or pinned file cannot move\n  fix:   give");
}

TEST_F(fresh, a_long_and_awkward_path_stays_whole_and_stays_text)
{
	char path[sizeof(MOUNT "/") + NAME_MAX] = MOUNT "/" AWKWARD_NAME "\t";

	mount_pool();
	memset(path + strlen(path), 'x', sizeof(path) - 1 - strlen(path));
	path[sizeof(path) - 2] = 'y';
	close(make_file(path, ALICE, 1));

	EXPECT_HAS(tdmactl("clients"), "  file " MOUNT "/" AWKWARD_SHOWN "\xc3\xa9\\x09xxx");
	EXPECT_HAS(output, "xxy\n");
	EXPECT_HAS(tdmactl("-t clients"), "xxy\t1\t-\t/\t1\n");
	EXPECT_EQ(18, occurrences(output, "\t"));
	EXPECT_EQ(1, occurrences(output, "\n"));
	EXPECT_HAS(tdmactl("-j clients"),
		   "/\\\"\\u000a\\u001b[1m\\\\\\ufffd\\u009b\\u202e\\u00e9\\u0009xxx");
}

TEST_F(fresh, thousands_of_files_are_all_named)
{
	char path[32];

	mount_pool();
	for (int i = 0; i < 2000; i++) {
		snprintf(path, sizeof(path), MOUNT "/%d", i);
		close(make_file(path, ALICE, 0));
	}
	EXPECT_EQ(2000, occurrences(tdmactl("clients"), "  file " MOUNT "/"));
}

int main(int argc, char **argv)
{
	return run_without_modprobe(argc, argv);
}
