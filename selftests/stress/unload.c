// SPDX-License-Identifier: GPL-2.0-only
/*
 * Unloading the module while four processes, the visitors, use its device, sysfs files, netlink
 * family and filesystem. Each visit_ function returns whether the module was there to serve it.
 */
#include "genl.h"
#include "kmod_load.h"
#include "tdmafs.h"

#define ROUNDS		10
#define MAX_ROUNDS	300

/* A pin, an export or a file outlives the client, so that each drops the last reference in turn. */
static bool visit_device(int turn)
{
	int fd = open("/dev/tdma0", O_RDWR | O_CLOEXEC), hold;
	struct client c;
	int64_t at;

	if (fd < 0 && errno != ENOENT && errno != ENXIO && errno != ENODEV)
		ksft_exit_fail_msg("open failed with errno %d\n", errno);
	if (fd < 0)
		return false;
	c = client_of(fd);
	at = GRANT(&c, .length = GRANULE, .timeout_ms = PATIENCE_MS);
	if (at < 0 || peek(c.window + at))
		ksft_exit_fail_msg("an open client got no zeroed granule: %d\n", (int)at);
	c.window[at] = 1;
	if (turn % 3)
		hold = turn % 2 ? pin_page(c.window + at) : export_at(&c, at, GRANULE);
	else
		hold = create_anonymous(&c, 1);
	client_close(&c);
	close(hold);
	return true;
}

static bool visit_sysfs(int turn)
{
	return *text_at(POOL_SYSFS "free_blocks");
}

static bool visit_netlink(int turn)
{
	return genl_dump(turn % 2 ? TDMA_CMD_GET_MAP : TDMA_CMD_GET_CLIENTS, NULL, NULL) > 0;
}

/* The file outlives the mount. */
static bool visit_tdmafs(int turn)
{
	int err = mount_tdmafs(MOUNT_POINT, NULL), fd;

	if (err == -ENODEV)
		return false;
	fd = create_file(MOUNT_POINT "/a", 1);
	if (err || fd < 0 || umount2(MOUNT_POINT, MNT_DETACH))
		ksft_exit_fail_msg("mounting gave %d, and making a file %d\n", err, fd);
	close(fd);
	return true;
}

static bool (*const visit[])(int turn) = { visit_device, visit_sysfs, visit_netlink, visit_tdmafs };

#define VISITORS ARRAY_SIZE(visit)

/* The arrays count each visitor's visits. */
struct race {
	atomic_bool over, unloading;
	atomic_int served[VISITORS];
	atomic_int refused[VISITORS];
	atomic_int raced[VISITORS];	/* those that overlapped an unload */
};

static void keep_visiting(struct race *race, size_t visitor)
{
	uint64_t state = visitor;

	while (!race->over) {
		bool began_in_unload = race->unloading;
		bool served = visit[visitor](next_random(&state));

		race->raced[visitor] += began_in_unload || race->unloading;
		race->served[visitor] += served;
		race->refused[visitor] += !served;
		/* A visit that is served holds the module, so leave rmmod a gap. */
		usleep(next_random(&state) % (served ? 30000 : 3000));
	}
}

static bool all_at_least(const atomic_int *counts, int least)
{
	for (size_t i = 0; i < VISITORS; i++)
		if (counts[i] < least)
			return false;
	return true;
}

/* Wait until each visitor has counted another visit in @counts. */
static bool each_counts_again(atomic_int *counts)
{
	for (size_t i = 0; i < VISITORS; i++)
		counts[i] = 0;
	return EVENTUALLY(all_at_least(counts, 1));
}

/* Retry without a pause, so as to unload right after the last reference is dropped. */
static bool unload_at_first_chance(struct race *race)
{
	int64_t deadline = now_ms() + 2LL * PATIENCE_MS;
	int err;

	race->unloading = true;
	do {
		err = unload();
	} while (err == -EAGAIN && now_ms() < deadline);
	race->unloading = false;
	return !err;
}

TEST_F_TIMEOUT(unloaded, rmmod_races_with_open_sysfs_netlink_and_mount, 900)
{
	struct race *race = shared_memory(sizeof(*race));
	pid_t visitors[VISITORS];
	int round;

	ASSERT_EQ(0, use_private_mounts());
	for (size_t i = 0; i < VISITORS; i++)
		IN_CHILD(visitors[i])
			keep_visiting(race, i);
	/* A visitor that seldom met an unload has tested little, so go on until each often has. */
	for (round = 0; round < ROUNDS || !all_at_least(race->raced, ROUNDS); round++) {
		ASSERT_GT(MAX_ROUNDS, round);
		ASSERT_LOADS("size=16M");
		ASSERT_TRUE(each_counts_again(race->served));
		ASSERT_TRUE(unload_at_first_chance(race));
		ASSERT_TRUE(each_counts_again(race->refused));
	}
	race->over = true;
	for (size_t i = 0; i < VISITORS; i++)
		EXPECT_EQ(0, wait_for(visitors[i]));
	TH_LOG("%d unloads overlapped %d opens, %d reads of sysfs, %d dumps and %d mounts", round,
	       race->raced[0], race->raced[1], race->raced[2], race->raced[3]);
}

/* A dump calls into the module again each time that the reader empties the socket's buffer. */
TEST_F(unloaded, an_unfinished_dump_keeps_the_module_loaded)
{
	int sock = genl_socket(), opened[200];
	struct genl_request request;
	char byte;

	ASSERT_LOADS("size=8M");
	for (size_t i = 0; i < ARRAY_SIZE(opened); i++)
		opened[i] = open("/dev/tdma0", O_RDWR);
	request = genl_request(genl_family(sock), TDMA_CMD_GET_CLIENTS, NLM_F_DUMP);
	ASSERT_EQ(0, genl_send(sock, &request));
	for (size_t i = 0; i < ARRAY_SIZE(opened); i++)
		close(opened[i]);

	EXPECT_EQ(-EAGAIN, unload());
	EXPECT_EQ(1, recv(sock, &byte, 1, 0));
	close(sock);
}

int main(int argc, char **argv)
{
	return run_without_modprobe(argc, argv);
}
