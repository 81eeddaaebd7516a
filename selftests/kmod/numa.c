// SPDX-License-Identifier: GPL-2.0-only
/* Pools on the nodes of a machine that has two. */
#include <linux/mempolicy.h>

#include "kmod_load.h"

static bool all_on_node(const struct client *client, int wanted)
{
	for (size_t at = 0; at < client->info.out_length; at += PAGE) {
		int node = -1;

		syscall(SYS_get_mempolicy, &node, NULL, 0, client->window + at,
			MPOL_F_NODE | MPOL_F_ADDR);
		if (node != wanted)
			return false;
	}
	return client->info.out_node == (uint32_t)wanted;
}

TEST_F(unloaded, every_page_is_on_the_node_asked_for)
{
	struct client first, second;

	ASSERT_LOADS("size=16M,16M node=1,0");
	first = take_whole_pool(0);
	second = take_whole_pool(1);
	EXPECT_TRUE(all_on_node(&first, 1));
	EXPECT_TRUE(all_on_node(&second, 0));
	EXPECT_EQ(1, sysfs_counter("numa_node"));
}

TEST_F(unloaded, so_is_every_page_of_a_scattered_pool_that_has_grown)
{
	struct client c;

	EXPECT_REFUSED("size=2T node=1 layout=scattered", ENOMEM, "that node 1 can spare in 2M");
	ASSERT_LOADS("size=8M max=16M node=1 layout=scattered");
	c = take_whole_pool(0);
	EXPECT_TRUE(all_on_node(&c, 1));
}

TEST_F(unloaded, an_empty_entry_leaves_the_choice_to_the_module)
{
	struct client second;

	ASSERT_LOADS("size=8M,8M node=,1");
	second = take_whole_pool(1);
	EXPECT_EQ(0, sysfs_counter("numa_node"));
	EXPECT_TRUE(all_on_node(&second, 1));
}

TEST_F(unloaded, a_node_that_is_too_small_does_not_borrow_from_another)
{
	const char *total;
	char parameters[64];

	total = strstr(text_at("/sys/devices/system/node/node1/meminfo"), "Total:");
	ASSERT_NE(NULL, total);
	snprintf(parameters, sizeof(parameters), "size=%luM node=1",
		 strtoul(total + strlen("Total:"), NULL, 10) / 2048 * 2);
	EXPECT_REFUSED(parameters, ENOMEM, "that node 1 can spare");
}

int main(int argc, char **argv)
{
	if (access("/sys/devices/system/node/node1", F_OK))
		ksft_exit_skip("this machine has one NUMA node\n");
	return test_harness_run(argc, argv);
}
