/* SPDX-License-Identifier: GPL-2.0-only */
/* The part of fail_nth.c that creates, resizes and destroys pools, and makes one grow. */
#include "pool_admin.h"

static int64_t talk_to_family(const struct call_args *args, struct genl_request request)
{
	request.header.nlmsg_type = args->family;
	return talk(request);
}

/* The pool may have been made although the reply failed. So only this looks for it. */
static void destroy_second_pool(struct call_args *args)
{
	int err = destroy_pool(1);

	if ((err && err != -ENODEV) || !access("/sys/class/tdma/tdma1", F_OK))
		ksft_exit_fail_msg("a failure left half a pool: errno %d\n", -err);
}

static int64_t create_contiguous(struct call_args *args)
{
	return talk_to_family(args, create_request(TDMA_LAYOUT_CONTIGUOUS, GRANULE, 2 * GRANULE));
}

static int64_t create_scattered(struct call_args *args)
{
	return talk_to_family(args, create_request(TDMA_LAYOUT_SCATTERED, 2 * GRANULE, 0));
}

static void renew_second_pool(struct call_args *args)
{
	destroy_second_pool(args);
	if (create_pool(TDMA_LAYOUT_SCATTERED, GRANULE, 4 * GRANULE) != 1)
		ksft_exit_fail_msg("cannot create a pool: %s\n", admin_reply.message);
}

static int64_t change_second_pool(struct call_args *args)
{
	struct genl_request request = genl_request(0, args->command, 0);

	genl_put_u32(&request, TDMA_A_POOL, 1);
	if (args->command == TDMA_CMD_RESIZE_POOL)
		genl_put_u64(&request, TDMA_A_SIZE_BYTES, 3 * GRANULE);
	return talk_to_family(args, request);
}

TEST_F_TIMEOUT(pool, changing_pools, 1500)
{
	struct call_args args = { .family = genl_family(genl_socket()) };

	FAIL_EACH(args, create_contiguous, .after = destroy_second_pool, .only_in_module = true);
	FAIL_EACH(args, create_scattered, .after = destroy_second_pool, .only_in_module = true);
	args.command = TDMA_CMD_RESIZE_POOL;
	FAIL_EACH(args, change_second_pool, .before = renew_second_pool, .other_errno = ENFILE);
	args.command = TDMA_CMD_DESTROY_POOL;
	FAIL_EACH(args, change_second_pool, .before = renew_second_pool, .only_in_module = true);
	destroy_second_pool(&args);
}

static void empty_pool(struct call_args *args)
{
	if (resize_pool(0, 0) || sysfs_counter("total_bytes"))
		ksft_exit_fail_msg("cannot empty the pool: %s\n", admin_reply.message);
}

static int64_t create_two_granules(struct call_args *args)
{
	return create_anonymous(&args->c, 2 * GRANULE);
}

/* A failure may leave free granules in the pool, so empty it before comparing. */
TEST_F_TIMEOUT(unloaded, growing_a_scattered_pool, 600)
{
	struct call_args args = {};

	ASSERT_LOADS("layout=scattered size=0 max=8M");
	args.c = client_open();
	FAIL_EACH(args, allocate, free_result, .after = empty_pool);
	FAIL_EACH(args, create_two_granules, close_result, .after = empty_pool);
}

/* A file's first slot needs no node, and its second does. */
TEST_F(unloaded, a_scattered_file_with_no_array_nodes)
{
	struct call_args args = {};

	ASSERT_LOADS("layout=scattered size=8M");
	args.c = client_open();
	set_up_injection(false);
	ASSERT_TRUE(fail_array_nodes(true));
	EXPECT_EQ(-ENOMEM, create_two_granules(&args));
	EXPECT_TRUE(fail_array_nodes(false));
	EXPECT_EQ(8 * MIB, sysfs_counter("free_bytes"));
	EXPECT_EQ(0, info_of(args.c.fd).out_charged);
}
