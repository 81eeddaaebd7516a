// SPDX-License-Identifier: GPL-2.0-only
/* Unloading the module while others are trying each way into it. */
#include "genl.h"
#include "kmod_load.h"

#define ROUNDS 10

struct race {
	atomic_bool over;
	atomic_int visits[3];
};

/* Leave by a pin or an export, so that the last reference is dropped from each place in turn. */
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
	hold = turn % 2 ? pin_page(c.window + at) : export_at(&c, at, GRANULE);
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

static bool all_visited(struct race *race)
{
	return race->visits[0] && race->visits[1] && race->visits[2];
}

/* No pause between tries, so as to come as close as can be behind the last reference. */
static bool unload_at_first_chance(void)
{
	int64_t deadline = now_ms() + 6LL * PATIENCE_MS;
	int err;

	do {
		err = unload();
	} while (err == -EAGAIN && now_ms() < deadline);
	return !err;
}

TEST_F_TIMEOUT(unloaded, rmmod_races_with_open_sysfs_and_netlink, 900)
{
	static bool (*const visit[])(int turn) = { visit_device, visit_sysfs, visit_netlink };
	struct race *race = shared_memory(sizeof(*race));
	pid_t visitors[ARRAY_SIZE(visit)];

	for (size_t i = 0; i < ARRAY_SIZE(visit); i++) {
		IN_CHILD(visitors[i]) {
			for (uint64_t state = i; !race->over; usleep(next_random(&state) % 30000))
				race->visits[i] += visit[i](next_random(&state));
		}
	}
	for (int round = 0; round < ROUNDS; round++) {
		ASSERT_LOADS("size=8M");
		for (size_t i = 0; i < ARRAY_SIZE(visit); i++)
			race->visits[i] = 0;
		ASSERT_TRUE(EVENTUALLY(all_visited(race)));
		ASSERT_TRUE(unload_at_first_chance());
	}
	race->over = true;
	for (size_t i = 0; i < ARRAY_SIZE(visit); i++)
		EXPECT_EQ(0, wait_for(visitors[i]));
}

/* The family's code runs again each time that the reader makes room. */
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

TEST_HARNESS_MAIN
