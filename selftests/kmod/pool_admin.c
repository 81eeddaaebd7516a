// SPDX-License-Identifier: GPL-2.0-only
/* Creating, resizing and destroying pools while the module is loaded. */
#include <sys/sysinfo.h>
#include <sys/time.h>

#include "kmod_load.h"
#include "pool_admin.h"
#include "tdmafs.h"

#define CONTIGUOUS	TDMA_LAYOUT_CONTIGUOUS
#define SCATTERED	TDMA_LAYOUT_SCATTERED
#define TIB		(1ULL << 40)

#define EXPECT_DENIED(call, err, words) do {		\
	EXPECT_EQ(-(err), call);			\
	EXPECT_HAS(admin_reply.message, words);		\
} while (0)

/* Each test starts with the module loaded, and no pool. */
FIXTURE(admin) {
	enum tdma_layout layout;
};

FIXTURE_VARIANT(admin) {
	enum tdma_layout layout;
};

FIXTURE_VARIANT_ADD(admin, contiguous) { CONTIGUOUS };
FIXTURE_VARIANT_ADD(admin, scattered) { SCATTERED };

FIXTURE_SETUP(admin)
{
	if (!getenv("TDMA_KO"))
		SKIP(return, "TDMA_KO does not name a module to load");
	ASSERT_TRUE(EVENTUALLY(try_unload()));
	ASSERT_LOADS("");
	self->layout = variant->layout;
}

FIXTURE_TEARDOWN_PARENT(admin)
{
	EXPECT_TRUE(EVENTUALLY(try_unload()));
}

TEST_F(admin, a_pool_comes_and_goes_beside_one_that_is_in_use)
{
	struct client first, second;

	EXPECT_EQ(0, genl_dump(TDMA_CMD_GET_POOLS, NULL, NULL));
	ASSERT_EQ(0, create_pool(self->layout, 8 * MIB, 0));
	EXPECT_EQ(8 * MIB, admin_reply.total);
	EXPECT_EQ(8 * MIB, sysfs_counter("max_bytes"));
	EXPECT_EQ(self->layout == SCATTERED, pool_is_scattered());
	first = take_whole_pool(0);
	EXPECT_EQ(self->layout, first.info.out_layout);
	memset(first.window, 7, 8 * MIB);

	ASSERT_EQ(1, create_pool(self->layout, 4 * MIB, 0));
	second = take_whole_pool(1);
	EXPECT_TRUE(all_bytes(second.window, 4 * MIB, 0));
	client_close(&second);
	EXPECT_EQ(0, destroy_pool(1));
	EXPECT_EQ(-1, access("/dev/tdma1", F_OK));
	EXPECT_EQ(-1, access("/sys/class/tdma/tdma1", F_OK));
	EXPECT_DENIED(destroy_pool(1), ENODEV, "no pool 1");
	EXPECT_TRUE(all_bytes(first.window, 8 * MIB, 7));
}

static int create_numbered(enum tdma_layout layout, uint32_t id)
{
	struct genl_request request = create_request(layout, GRANULE, 0);

	genl_put_u32(&request, TDMA_A_POOL, id);
	return admin_call(request) ?: admin_reply.pool;
}

TEST_F(admin, a_new_pool_takes_the_lowest_free_number)
{
	EXPECT_EQ(1, create_numbered(self->layout, 1));
	EXPECT_DENIED(create_numbered(self->layout, 1), EEXIST, "exists");
	EXPECT_DENIED(create_numbered(self->layout, 32), EINVAL, "at most 31");
	for (int id = 0; id < 32; id += id ? 1 : 2)
		ASSERT_EQ(id, create_pool(self->layout, GRANULE, 0));
	EXPECT_DENIED(create_pool(self->layout, GRANULE, 0), ENFILE, "32 pools");
	ASSERT_EQ(0, destroy_pool(5));
	EXPECT_EQ(31, genl_dump(TDMA_CMD_GET_POOLS, NULL, NULL));
	EXPECT_EQ(5, create_pool(self->layout, GRANULE, 0));
}

TEST_F(admin, a_bad_value_is_refused_by_name)
{
	struct genl_request request = create_request(self->layout, GRANULE, 0);

	EXPECT_DENIED(create_pool(self->layout, 0, 0), EINVAL, "size=0 is not a positive");
	EXPECT_DENIED(create_pool(self->layout, 3 * MIB, 0), EINVAL, "size=3M");
	EXPECT_DENIED(create_pool(self->layout, GRANULE, GRANULE + 1), EINVAL, "max=2097153");
	EXPECT_DENIED(create_pool(self->layout, 4 * MIB, GRANULE), EINVAL, "max=2M");
	EXPECT_DENIED(create_pool(self->layout, UINT64_MAX, 0), EINVAL, "too large");
	EXPECT_DENIED(create_pool(self->layout, 2 * TIB, 0), ENOMEM, "can spare");
	EXPECT_EQ(-ERANGE, create_pool(SCATTERED + 1, GRANULE, 0));
	genl_put_u32(&request, TDMA_A_NODE, -1);
	EXPECT_DENIED(admin_call(request), EINVAL, "node=4294967295 is offline");
	EXPECT_EQ(-EINVAL, admin_call(genl_request(0, TDMA_CMD_CREATE_POOL, 0)));
	EXPECT_EQ(-EINVAL, admin_call(genl_request(0, TDMA_CMD_DESTROY_POOL, 0)));
	EXPECT_EQ(0, genl_dump(TDMA_CMD_GET_POOLS, NULL, NULL));

	ASSERT_EQ(0, create_pool(self->layout, 4 * MIB, 8 * MIB));
	EXPECT_DENIED(resize_pool(0, 10 * MIB), EINVAL, "max=8M");
	EXPECT_DENIED(resize_pool(0, 5 * MIB), EINVAL, "multiple of 2M");
	EXPECT_EQ(4 * MIB, admin_reply.total);
	EXPECT_DENIED(resize_pool(UINT32_MAX, GRANULE), ENODEV, "no pool");
}

TEST_F(admin, only_the_initial_namespace_s_administrator_may)
{
	pid_t child;

	ASSERT_EQ(0, create_pool(self->layout, 4 * MIB, 0));
	for (int in_namespace = 0; in_namespace <= 1; in_namespace++) {
		IN_CHILD(child) {
			if (!in_namespace)
				become_user(ALICE);
			ASSERT_EQ(0, in_namespace ? unshare(CLONE_NEWUSER | CLONE_NEWNET) : 0);
			EXPECT_EQ(-EPERM, create_pool(self->layout, GRANULE, 0));
			EXPECT_EQ(-EPERM, resize_pool(0, GRANULE));
			EXPECT_EQ(-EPERM, destroy_pool(0));
		}
		EXPECT_EQ(0, wait_for(child));
	}
	EXPECT_EQ(4 * MIB, sysfs_counter("total_bytes"));
}

TEST_F(admin, a_pool_in_use_is_not_destroyed)
{
	int pin, dmabuf, file;
	struct client c;

	ASSERT_EQ(0, create_pool(self->layout, 8 * MIB, 0));
	c = client_open();
	EXPECT_DENIED(destroy_pool(0), EBUSY, "clients: 1");
	ASSERT_EQ(0, grant_at(&c, 0, 2 * GRANULE));
	pin = pin_page(c.window);
	dmabuf = export_at(&c, GRANULE, GRANULE);
	file = create_anonymous(&c, 1);
	client_close(&c);
	ASSERT_EQ(0, use_private_mounts() ?: mount_tdmafs(MOUNT_POINT, "pool=0"));

	EXPECT_DENIED(destroy_pool(0), EBUSY, "clients: 0, files: 1");
	close(file);
	EXPECT_DENIED(destroy_pool(0), EBUSY, "files: 0, mounts: 1");
	ASSERT_EQ(0, umount(MOUNT_POINT));
	EXPECT_DENIED(destroy_pool(0), EBUSY, "mounts: 0, exports: 1");
	close(dmabuf);
	EXPECT_DENIED(destroy_pool(0), EBUSY, "exports: 0, freed but pinned: 2M");
	close(pin);
	EXPECT_EQ(0, destroy_pool(0));
	EXPECT_EQ(-EINVAL, mount_tdmafs(MOUNT_POINT, "pool=0"));
}

TEST_F(admin, shrinking_takes_free_and_idle_granules_only)
{
	struct client c;
	int dmabuf;

	ASSERT_EQ(0, create_pool(self->layout, 16 * GRANULE, 0));
	c = client_open();
	ASSERT_EQ(4 * GRANULE, grant_at(&c, 4 * GRANULE, 8 * GRANULE));
	memset(c.window + 4 * GRANULE, 9, 8 * GRANULE);
	offer_range(&c, 8 * GRANULE, 4 * GRANULE);
	dmabuf = export_at(&c, 8 * GRANULE, GRANULE);

	EXPECT_DENIED(resize_pool(0, GRANULE), EBUSY, "it got to 10M of size=2M");
	EXPECT_EQ(5 * GRANULE, admin_reply.total);
	EXPECT_EQ(5 * GRANULE, sysfs_counter("size_bytes"));
	EXPECT_TRUE(all_bytes(c.window + 4 * GRANULE, 5 * GRANULE, 9));
	EXPECT_FALSE(withdraw_offer(&c, 9 * GRANULE));
	EXPECT_EQ(-1, peek(c.window + 9 * GRANULE));
	EXPECT_EQ(-1, peek(c.window));

	close(dmabuf);
	EXPECT_EQ(0, resize_pool(0, 4 * GRANULE));
	EXPECT_EQ(4 * GRANULE, sysfs_counter("total_bytes"));
}

TEST_F(admin, a_window_that_was_mapped_once_follows_a_resize)
{
	struct client c;

	if (!kernel_can_grow(self->layout))
		SKIP(return, CANNOT_GROW);
	ASSERT_EQ(0, create_pool(self->layout, 4 * MIB, 16 * MIB));
	c = client_open();
	EXPECT_EQ(16 * MIB, c.info.out_length);
	if (self->layout == CONTIGUOUS) {
		EXPECT_EQ(4 * MIB, c.info.out_capacity);
		EXPECT_EQ(-ENOMEM, GRANT(&c, .length = 6 * MIB, .timeout_ms = PATIENCE_MS));
		EXPECT_EQ(-EBUSY, grant_at(&c, 4 * MIB, GRANULE));
	}
	for (int round = 0; round < 3; round++) {
		/* The kernel may have put something of its own in the range. */
		if (resize_pool(0, 16 * MIB) == -ENOMEM && self->layout == CONTIGUOUS && round)
			break;
		ASSERT_EQ(16 * MIB, sysfs_counter("free_bytes"))
			TH_LOG("%s", admin_reply.message);
		ASSERT_EQ(0, grant(&c, 16 * MIB));
		for (size_t at = 0; at < 16 * MIB; at += PAGE)
			ASSERT_EQ(0, c.window[at]++);
		EXPECT_EQ(16 * MIB, huge_mapped_bytes(c.window));
		EXPECT_TRUE(self->layout == SCATTERED || is_contiguous(c.window, 16 * MIB));
		ASSERT_EQ(0, give_back(&c, 0, 16 * MIB));
		ASSERT_EQ(0, resize_pool(0, 4 * MIB));
		EXPECT_EQ(4 * MIB, sysfs_counter("total_bytes"));
	}
	/* What is filled, and then what is absent. */
	EXPECT_EQ(2, genl_dump(TDMA_CMD_GET_MAP, NULL, NULL));
}

TEST_F(admin, growing_beyond_the_machine_fails_at_once)
{
	struct sysinfo info;
	uint64_t too_much;

	if (!kernel_can_grow(self->layout))
		SKIP(return, CANNOT_GROW);
	ASSERT_EQ(0, sysinfo(&info));
	too_much = ((uint64_t)info.totalram * info.mem_unit / GRANULE + 1) * GRANULE;
	ASSERT_EQ(0, create_pool(self->layout, 4 * MIB, too_much));
	EXPECT_DENIED(resize_pool(0, too_much), ENOMEM, "it stays at 4M");
	EXPECT_EQ(4 * MIB, sysfs_counter("total_bytes"));
}

static void ignore(int signal)
{
}

static void keep_interrupting(bool on)
{
	struct itimerval timer = { { 0, on * 2000 }, { 0, on * 2000 } };
	struct sigaction action = { .sa_handler = ignore, .sa_flags = SA_RESTART };

	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &timer, NULL);
}

TEST_F(admin, a_signal_ends_a_long_call)
{
	keep_interrupting(true);
	EXPECT_DENIED(create_pool(self->layout, 1024 * MIB, 0), EINTR, "interrupted");
	keep_interrupting(false);
	EXPECT_EQ(0, genl_dump(TDMA_CMD_GET_POOLS, NULL, NULL));

	if (!kernel_can_grow(self->layout))
		SKIP(return, CANNOT_GROW);
	ASSERT_EQ(0, create_pool(self->layout, GRANULE, 1024 * MIB));
	keep_interrupting(true);
	EXPECT_DENIED(resize_pool(0, 1024 * MIB), EINTR, "interrupted at");
	keep_interrupting(false);
	EXPECT_GT(1024 * MIB, admin_reply.size);
	EXPECT_EQ(admin_reply.size, sysfs_counter("total_bytes"));
}

static void create_and_destroy_until(struct __test_metadata *_metadata, enum tdma_layout layout,
				     const atomic_bool *seen)
{
	while (!*seen)
		ASSERT_EQ(0, create_pool(layout, 128 * MIB, 0) ?: destroy_pool(0));
}

static bool interrupted_while_waiting(void)
{
	int err;

	keep_interrupting(true);
	err = destroy_pool(31);
	keep_interrupting(false);
	return err == -EINTR && strstr(admin_reply.message, "another change");
}

TEST_F(admin, a_signal_ends_the_wait_for_another_call)
{
	atomic_bool *seen = shared_memory(sizeof(*seen));
	pid_t child;

	IN_CHILD(child)
		create_and_destroy_until(_metadata, self->layout, seen);
	EXPECT_TRUE(EVENTUALLY(interrupted_while_waiting()));
	*seen = true;
	EXPECT_EQ(0, wait_for(child));
}

static void store_below(const struct nlmsghdr *reply, void *below)
{
	*(uint64_t *)below = genl_number(reply, TDMA_A_BELOW);
}

TEST_F(admin, a_pool_does_not_grow_beyond_below)
{
	struct genl_request request = create_request(self->layout, GRANULE, 130 * MIB);
	uint64_t below = 0, ceiling;
	struct client c;

	if (!kernel_can_grow(self->layout))
		SKIP(return, CANNOT_GROW);
	/* Memory starts at 1 GiB on arm64. */
	for (ceiling = 128 * MIB; ceiling < TIB; ceiling += 1024 * MIB) {
		struct genl_request bounded = request;

		genl_put_u64(&bounded, TDMA_A_BELOW, ceiling);
		if (admin_call(bounded) != -ENOMEM)
			break;
	}
	if (self->layout == SCATTERED) {
		EXPECT_HAS(admin_reply.message, "has no physical address");
		return;
	}
	ASSERT_EQ(1, genl_dump(TDMA_CMD_GET_POOLS, store_below, &below));
	EXPECT_EQ(ceiling, below);
	EXPECT_DENIED(resize_pool(0, 130 * MIB), ENOMEM, "it got to");
	c = client_open();
	for (int64_t at; (at = grant(&c, GRANULE)) >= 0;)
		ASSERT_GE(ceiling, phys_at(&c, at) + GRANULE);
	EXPECT_EQ(admin_reply.total, sysfs_counter("used_bytes"));
}

static void store_goal(const struct nlmsghdr *reply, void *goal)
{
	if (genl_number(reply, TDMA_A_TOTAL_BYTES))
		*(uint64_t *)goal = genl_number(reply, TDMA_A_SIZE_BYTES);
}

TEST_F(admin, another_socket_sees_a_call_s_progress)
{
	atomic_bool *seen = shared_memory(sizeof(*seen));
	uint64_t goal = 0;
	pid_t child;

	EXPECT_EQ(0, genl_dump(TDMA_CMD_GET_PROGRESS, NULL, NULL));
	IN_CHILD(child)
		create_and_destroy_until(_metadata, self->layout, seen);
	EXPECT_TRUE(EVENTUALLY(genl_dump(TDMA_CMD_GET_PROGRESS, store_goal, &goal) > 0 && goal));
	*seen = true;
	EXPECT_EQ(0, wait_for(child));
	EXPECT_EQ(128 * MIB, goal);
}

TEST_HARNESS_MAIN
