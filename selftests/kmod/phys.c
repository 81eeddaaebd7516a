// SPDX-License-Identifier: GPL-2.0-only
/* Who may see physical addresses. */
#include <linux/capability.h>
#include <sched.h>
#include <sys/syscall.h>

#include "kmod_test.h"

static int drop_rawio(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2];

	if (syscall(SYS_capget, &header, sets))
		return -1;
	sets[0].effective &= ~(1U << CAP_SYS_RAWIO);
	return (int)syscall(SYS_capset, &header, sets);
}

TEST_F(pool, it_takes_the_callers_capability_not_the_openers)
{
	pid_t child;

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	EXPECT_LT(0, phys_at(&self->c, 0));
	IN_CHILD(child) {
		EXPECT_EQ(0, drop_rawio());
		EXPECT_EQ(-EPERM, phys_at(&self->c, 0));
		EXPECT_FALSE(set_pool_file("unprivileged_phys", "1"));
		become_user(ALICE);
		EXPECT_EQ(-EPERM, phys_at(&self->c, 0));
	}
	EXPECT_EQ(0, wait_for(child));
}

TEST_F(pool, a_user_namespace_gives_no_right)
{
	pid_t child;

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	IN_CHILD(child) {
		EXPECT_EQ(0, unshare(CLONE_NEWUSER));
		EXPECT_EQ(-EPERM, phys_at(&self->c, 0));
		EXPECT_FALSE(set_pool_file("unprivileged_phys", "1"));
	}
	EXPECT_EQ(0, wait_for(child));
}

TEST_F(pool, the_administrator_can_open_a_pool_to_everyone)
{
	int64_t phys;
	pid_t child;

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	phys = pagemap_phys(self->c.window);
	EXPECT_FALSE(set_pool_file("unprivileged_phys", "2"));
	ASSERT_TRUE(set_pool_file("unprivileged_phys", "1\n"));
	EXPECT_EQ(1, sysfs_counter("unprivileged_phys"));
	IN_CHILD(child) {
		become_user(ALICE);
		EXPECT_EQ(phys, phys_at(&self->c, 0));
		EXPECT_EQ(-ENOENT, phys_at(&self->c, GRANULE));
	}
	EXPECT_EQ(0, wait_for(child));
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
