// SPDX-License-Identifier: GPL-2.0-only
/* Quotas for cgroups: who is charged, what a quota refuses, and whose idle granules it takes. */
#include "cgroups.h"
#include "kmod_load.h"
#include "pool_admin.h"
#include "tdmafs.h"

FIXTURE(jobs) {};

FIXTURE_SETUP(jobs)
{
	if (!getenv("TDMA_KO"))
		SKIP(return, "TDMA_KO does not name a module to load");
	ASSERT_TRUE(EVENTUALLY(try_unload()));
	ASSERT_LOADS("size=32M,32M");
}

FIXTURE_TEARDOWN_PARENT(jobs)
{
	if (!getenv("TDMA_KO"))
		return;
	EXPECT_TRUE(EVENTUALLY(try_unload()));
	EXPECT_TRUE(remove_cgroup(""));
}

/* The path of the cgroup whose quota limits such a request, or "" if the user's does. */
static const char *limited_by(const struct client *client, uint64_t length)
{
	static struct quota_answer answer;

	return ask_quota(client->fd, length, &answer) ? "an error" : answer.path;
}

static int idle_granules(const struct client *client)
{
	return __builtin_popcountll(*client->idle);
}

/* Take @granules from @first on, and mark them idle. */
static bool cache(const struct client *client, unsigned int first, unsigned int granules)
{
	if (grant_at(client, first * GRANULE, granules * GRANULE) < 0)
		return false;
	*client->idle |= ((1ULL << granules) - 1) << first;
	return true;
}

TEST_F(jobs, two_jobs_of_one_user_have_a_quota_each)
{
	struct client a = client_in("/a", 0), also_a = client_in("/a", 0), b = client_in("/b", 0);

	ASSERT_EQ(0, set_cgroup_quota("/a", 9 * MIB));
	EXPECT_EQ(-EDQUOT, grant(&a, 10 * MIB));
	ASSERT_EQ(0, grant_at(&a, 0, 8 * MIB));
	EXPECT_EQ(-EDQUOT, grant(&also_a, GRANULE));
	EXPECT_EQ(-EDQUOT, grant_at(&also_a, 8 * MIB, GRANULE));
	EXPECT_EQ(-EDQUOT, create_anonymous(&also_a, 1));
	EXPECT_LE(0, grant(&b, 12 * MIB));
	EXPECT_EQ(20 * MIB, cgroup_charged(""));

	ASSERT_EQ(0, give_back(&a, 0, GRANULE));
	EXPECT_LE(0, grant(&also_a, GRANULE));
	ASSERT_EQ(0, set_cgroup_quota("/a", 0));
	EXPECT_EQ(0, peek(a.window + GRANULE));
	ASSERT_EQ(0, set_cgroup_quota("/a", TDMA_NO_QUOTA));
	EXPECT_LE(0, grant(&a, 4 * MIB));
}

TEST_F(jobs, quotas_nest_and_span_pools_and_the_one_that_refuses_is_named)
{
	struct client a = client_in("/p/a", 0), b = client_in("/p/deep/b", 1);
	struct quota_answer answer;

	EXPECT_STREQ("", limited_by(&a, GRANULE));
	ASSERT_EQ(0, set_cgroup_quota("/p", 12 * MIB) ?: set_cgroup_quota("/p/a", 8 * MIB));
	EXPECT_STREQ(TEST_CGROUP "/p/a", limited_by(&a, 0));
	ASSERT_LE(0, grant(&b, 8 * MIB));
	EXPECT_EQ(-EDQUOT, grant(&a, 6 * MIB));
	EXPECT_STREQ(TEST_CGROUP "/p/a", limited_by(&a, 10 * MIB));
	EXPECT_STREQ(TEST_CGROUP "/p/a", limited_by(&a, UINT64_MAX));

	ASSERT_EQ(0, ask_quota(a.fd, 6 * MIB, &answer));
	EXPECT_STREQ(TEST_CGROUP "/p", answer.path);
	EXPECT_EQ(make_cgroup("/p"), answer.arg.out_cgroup_id);
	EXPECT_EQ(12 * MIB, answer.arg.out_quota);
	EXPECT_EQ(8 * MIB, answer.arg.out_charged);
	EXPECT_EQ(8 * MIB, answer.arg.out_smallest);
	answer.arg.path = 8;
	EXPECT_EQ(-EFAULT, pool_ioctl(a.fd, TDMA_IOC_QUOTA, &answer.arg));

	ASSERT_TRUE(set_pool_file("quota_bytes", "2M"));
	EXPECT_EQ(-EDQUOT, grant(&a, 4 * MIB));
	EXPECT_STREQ("", limited_by(&a, 4 * MIB));
	EXPECT_EQ(8 * MIB, cgroup_charged("/p"));
}

TEST_F(jobs, the_opener_pays_wherever_the_process_goes)
{
	struct client a = client_in("/a", 0);
	int file;

	enter_cgroup("/b");
	ASSERT_EQ(0, set_cgroup_quota("/b", 0));
	EXPECT_LE(0, grant(&a, GRANULE));
	file = create_anonymous(&a, 2 * GRANULE);
	EXPECT_EQ(3 * GRANULE, cgroup_charged("/a"));
	client_close(&a);
	EXPECT_EQ(2 * GRANULE, cgroup_charged("/a"));
	close(file);
	EXPECT_EQ(0, cgroup_charged(""));
}

TEST_F(jobs, a_files_creator_pays_whoever_grows_it_and_a_move_costs_only_the_growth)
{
	struct client other = client_open();
	int file;

	ASSERT_EQ(0, enter_tdmafs("pool=0"));
	ASSERT_EQ(0, set_cgroup_quota("/a", 8 * MIB));
	enter_cgroup("/a");
	file = create_file("f", 6 * MIB);
	ASSERT_LE(0, file);
	enter_cgroup("/b");
	/* Keep only the granule right behind the file, so that it has to move. */
	for (uint64_t at = 0; at < 32 * MIB; at += GRANULE)
		if (grant_at(&other, at, GRANULE) >= 0 &&
		    phys_at(&other, at) != file_phys(file, 0) + (int64_t)(6 * MIB))
			give_back(&other, at, GRANULE);

	EXPECT_EQ(0, resize(file, 8 * MIB));
	EXPECT_EQ(-EDQUOT, resize(file, 8 * MIB + 1));
	EXPECT_EQ(-EDQUOT, or_errno(pwrite(file, "x", 1, 8 * MIB)));
	EXPECT_EQ(8 * MIB, cgroup_charged("/a"));
	EXPECT_EQ(0, cgroup_charged("/b"));
}

TEST_F(jobs, pinned_and_exported_granules_stay_charged_after_the_job)
{
	struct client a = client_in("/p/a", 0), b = client_in("/p/b", 1);
	int pin, dmabuf;

	ASSERT_EQ(0, set_cgroup_quota("/p", 4 * MIB));
	ASSERT_EQ(0, grant_at(&a, 0, 4 * MIB));
	pin = pin_page(a.window);
	dmabuf = export_at(&a, GRANULE, GRANULE);
	client_close(&a);
	ASSERT_TRUE(remove_cgroup("/p/a"));

	EXPECT_EQ(-EDQUOT, grant(&b, GRANULE));
	close(pin);
	EXPECT_LE(0, GRANT(&b, .length = GRANULE, .timeout_ms = PATIENCE_MS));
	EXPECT_EQ(-EDQUOT, grant(&b, GRANULE));
	close(dmabuf);
	EXPECT_LE(0, GRANT(&b, .length = GRANULE, .timeout_ms = PATIENCE_MS));
}

TEST_F(jobs, a_quota_ends_with_its_cgroup_and_the_usage_moves_up)
{
	struct client a;

	ASSERT_EQ(0, set_cgroup_quota("/p/a", 4 * MIB) ?: set_cgroup_quota("/p", 8 * MIB));
	a = client_in("/p/a/leaf", 0);
	ASSERT_LE(0, grant(&a, 4 * MIB));
	ASSERT_TRUE(remove_cgroup("/p/a"));
	EXPECT_LE(0, grant(&a, GRANULE));

	/* One of the same name is another cgroup. */
	EXPECT_EQ(TDMA_NO_QUOTA, cgroup_usage(make_cgroup("/p/a")).quota);
	EXPECT_EQ(0, cgroup_charged("/p/a"));
	/* The module lets go of both, although the client lives on. */
	EXPECT_TRUE(EVENTUALLY(!dying_cgroups()));
	EXPECT_LE(0, grant(&a, GRANULE));
	EXPECT_EQ(-EDQUOT, grant(&a, GRANULE));
	EXPECT_EQ(8 * MIB, cgroup_charged("/p"));
	client_close(&a);
	EXPECT_EQ(0, cgroup_charged(""));
	EXPECT_EQ(8 * MIB, cgroup_usage(make_cgroup("/p")).quota);
}

TEST_F(jobs, a_request_takes_just_enough_idle_granules_of_the_quota_in_any_pool)
{
	struct client here = client_in("/p/a", 0), there = client_in("/p/b", 1);
	struct client outside = client_in("/q", 0), asker = client_in("/p/c", 0);

	ASSERT_EQ(0, set_cgroup_quota("/p", 8 * GRANULE));
	ASSERT_TRUE(cache(&outside, 0, 2) && cache(&here, 2, 2) && cache(&there, 0, 6));
	/* These bits are for granules that are not its own. */
	*here.idle |= 3;
	EXPECT_EQ(-EDQUOT, GRANT(&asker, .length = GRANULE, .flags = TDMA_IOC_ALLOC_TRY));
	EXPECT_EQ(-EDQUOT, grant(&asker, 9 * GRANULE));
	EXPECT_EQ(8 * GRANULE, cgroup_charged("/p"));

	EXPECT_LE(0, grant(&asker, 5 * GRANULE));
	EXPECT_EQ(3, atomic_load(here.idle));
	EXPECT_EQ(3, idle_granules(&there));
	EXPECT_EQ(2, idle_granules(&outside));
	EXPECT_EQ(8 * GRANULE, cgroup_charged("/p"));
}

TEST_F(jobs, an_inner_quota_spares_the_idle_granules_of_siblings)
{
	struct client sibling = client_in("/p/a", 0), own = client_in("/p/b", 1);
	struct client asker = client_in("/p/b", 0);

	ASSERT_EQ(0, set_cgroup_quota("/p", 8 * GRANULE) ?: set_cgroup_quota("/p/b", 4 * GRANULE));
	ASSERT_TRUE(cache(&sibling, 0, 4) && cache(&own, 0, 4));
	EXPECT_LE(0, grant(&asker, 4 * GRANULE));
	EXPECT_EQ(-EDQUOT, grant(&asker, GRANULE));
	EXPECT_EQ(4, idle_granules(&sibling));
	EXPECT_EQ(0, idle_granules(&own));
}

TEST_F(jobs, held_idle_granules_are_passed_over_and_files_take_idle_ones_too)
{
	struct client sleeper = client_in("/a", 1);
	int file;

	ASSERT_EQ(0, enter_tdmafs("pool=0"));
	ASSERT_EQ(0, set_cgroup_quota("/a", 6 * GRANULE));
	ASSERT_TRUE(cache(&sleeper, 0, 6));
	/* On 6.1 io_uring cannot pin a window, so both granules are exported. */
	if (pin_long_term(sleeper.window, GRANULE) < 0)
		ASSERT_LE(0, export_at(&sleeper, 0, GRANULE));
	ASSERT_LE(0, export_at(&sleeper, GRANULE, GRANULE));
	enter_cgroup("/a");
	file = create_file("f", GRANULE);
	EXPECT_EQ(0, resize(file, 4 * GRANULE));
	EXPECT_EQ(-EDQUOT, resize(file, 5 * GRANULE));
	EXPECT_EQ(3, atomic_load(sleeper.idle));
}

TEST_F(jobs, a_users_quota_takes_only_that_users_idle_granules)
{
	struct client bob = client_open_as(BOB), sleeper = client_open_as(ALICE);
	struct client alice = client_open_as(ALICE);

	ASSERT_TRUE(set_pool_file("quota_bytes", "8M"));
	ASSERT_TRUE(cache(&bob, 0, 4) && cache(&sleeper, 4, 4));
	EXPECT_LE(0, grant(&alice, 3 * GRANULE));
	EXPECT_EQ(1, idle_granules(&sleeper));
	EXPECT_EQ(4, idle_granules(&bob));
}

TEST_F(jobs, a_waiter_sees_another_pool_free_and_fails_at_once_if_it_never_fits)
{
	struct client a = client_in("/a", 0), b = client_in("/a", 1);
	pid_t waiter;

	ASSERT_EQ(0, set_cgroup_quota("/a", 4 * MIB));
	EXPECT_EQ(-EDQUOT, GRANT(&a, .length = 6 * MIB, .timeout_ms = TDMA_WAIT_FOREVER));
	ASSERT_EQ(0, grant_at(&b, 0, 4 * MIB));
	EXPECT_EQ(-ETIMEDOUT, GRANT(&a, .length = GRANULE, .timeout_ms = 30));
	IN_CHILD(waiter)
		EXPECT_LE(0, GRANT(&a, .length = 4 * MIB, .timeout_ms = PATIENCE_MS));
	usleep(100000);
	EXPECT_EQ(0, give_back(&b, 0, 4 * MIB));
	EXPECT_EQ(0, wait_for(waiter));
}

/* Each racer counts a granule only while it surely has it, so the count is a lower bound. */
static void race_for_quota(const struct client *client, atomic_int *held, atomic_int *most)
{
	for (int64_t deadline = race_deadline(); now_ms() < deadline;) {
		int64_t offset = GRANT(client, .length = GRANULE, .flags = TDMA_IOC_ALLOC_QUIET);
		int now;

		if (offset < 0)
			continue;
		now = ++*held;
		if (now > *most)
			*most = now;
		sched_yield();
		--*held;
		if (offset / GRANULE % 2)
			give_back(client, offset, GRANULE);
		else
			*client->idle |= 1ULL << offset / GRANULE;
	}
}

TEST_F(jobs, two_pools_that_race_never_exceed_a_quota)
{
	atomic_int *counts = shared_memory(2 * sizeof(*counts));
	pid_t racers[4];

	ASSERT_EQ(0, set_cgroup_quota("/p", GRANULE));
	for (size_t i = 0; i < ARRAY_SIZE(racers); i++) {
		IN_CHILD(racers[i]) {
			char name[16];
			struct client client;

			snprintf(name, sizeof(name), "/p/%zu", i);
			client = client_in(name, i % 2);
			EXPECT_TRUE(remove_cgroup(name));
			race_for_quota(&client, &counts[0], &counts[1]);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(racers); i++)
		EXPECT_EQ(0, wait_for(racers[i]));
	EXPECT_EQ(1, atomic_load(&counts[1]));
	EXPECT_TRUE(EVENTUALLY(!cgroup_charged("/p")));
}

TEST_F(jobs, only_the_hosts_root_sets_a_quota_and_only_on_a_living_cgroup)
{
	pid_t child;
	int fd;

	make_cgroup("/a");
	fd = open(cgroup_dir("/a"), O_RDONLY | O_CLOEXEC);
	IN_CHILD(child) {
		ASSERT_EQ(0, fchown(fd, ALICE, ALICE));
		become_user(ALICE);
		EXPECT_EQ(-EPERM, set_quota_of_fd(fd, 0));
	}
	EXPECT_EQ(0, wait_for(child));
	IN_CHILD(child) {
		if (!unshare(CLONE_NEWUSER | CLONE_NEWNET))
			EXPECT_EQ(-EPERM, set_quota_of_fd(fd, 0));
	}
	EXPECT_EQ(0, wait_for(child));

	EXPECT_EQ(-EBADF, set_quota_of_fd(-1, 0));
	EXPECT_EQ(-EBADF, set_quota_of_fd(open("/", O_PATH), 0));
	EXPECT_EQ(-EBADF, set_quota_of_fd(openat(fd, "cgroup.procs", O_RDONLY), 0));
	ASSERT_TRUE(remove_cgroup("/a"));
	EXPECT_EQ(-ENOENT, set_quota_of_fd(fd, 0));
	EXPECT_EQ(0, genl_dump(TDMA_CMD_GET_CGROUPS, NULL, NULL));
}

TEST_F(jobs, clearing_a_quota_that_was_never_set_does_nothing)
{
	EXPECT_EQ(0, set_cgroup_quota("/never", TDMA_NO_QUOTA));
	EXPECT_EQ(0, genl_dump(TDMA_CMD_GET_CGROUPS, NULL, NULL));
	EXPECT_EQ(-EINVAL, admin_call(genl_request(0, TDMA_CMD_SET_CGROUP_QUOTA, 0)));
}

TEST_F(jobs, a_dump_of_cgroups_can_fill_several_buffers)
{
	const int count = 200;
	char name[NAME_MAX];

	for (int i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "/%0128d", i);
		ASSERT_EQ(0, set_cgroup_quota(name, GRANULE));
	}
	EXPECT_EQ(count, genl_dump(TDMA_CMD_GET_CGROUPS, NULL, NULL));
}

/* The name of a cgroup under @top that is @depth levels below the root, TEST_CGROUP included. */
static const char *at_depth(const char *top, int depth)
{
	static char name[256];

	snprintf(name, sizeof(name), "%s", top);
	for (int level = 2; level < depth; level++)
		strncat(name, "/d", sizeof(name) - strlen(name) - 1);
	return name;
}

TEST_F(jobs, a_cgroup_that_is_too_deep_is_charged_to_an_ancestor)
{
	struct client deep = client_in(at_depth("/a", TDMA_MAX_CGROUP_DEPTH + 20), 0);

	EXPECT_EQ(-ERANGE, set_cgroup_quota(at_depth("/a", TDMA_MAX_CGROUP_DEPTH + 1), 0));
	ASSERT_EQ(0, set_cgroup_quota(at_depth("/a", TDMA_MAX_CGROUP_DEPTH), GRANULE));
	EXPECT_LE(0, grant(&deep, GRANULE));
	EXPECT_EQ(-EDQUOT, grant(&deep, GRANULE));
}

/* Make a chain of cgroups of the greatest depth. Returns its last, which the caller closes. */
static int make_chain(int number)
{
	char top[16];
	int fd, next;

	snprintf(top, sizeof(top), "/%d", number);
	make_cgroup(top);
	fd = open(cgroup_dir(top), O_PATH | O_CLOEXEC);
	for (int level = 2; level < TDMA_MAX_CGROUP_DEPTH; level++, fd = next) {
		mkdirat(fd, "d", 0755);
		next = openat(fd, "d", O_PATH | O_CLOEXEC);
		close(fd);
	}
	return fd;
}

TEST_F_TIMEOUT(jobs, a_full_table_still_enforces_quotas_and_takes_new_ones, 900)
{
	struct client late, limited;
	int chains = 0, err = 0;

	if (!getenv("TDMA_MANY_CGROUPS"))
		SKIP(return, "this makes 33,000 cgroups; set TDMA_MANY_CGROUPS=1");
	ASSERT_EQ(0, set_cgroup_quota("/p", GRANULE));
	for (; chains * (TDMA_MAX_CGROUP_DEPTH - 1) < TDMA_MAX_CGROUPS; chains++) {
		int fd = make_chain(chains);

		ASSERT_EQ(0, set_quota_of_fd(fd, 0));
		close(fd);
	}
	late = client_in("/p/late", 0);
	EXPECT_LE(0, grant(&late, GRANULE));
	EXPECT_EQ(-EDQUOT, grant(&late, GRANULE));
	EXPECT_EQ(0, cgroup_charged("/p/late"));
	ASSERT_EQ(0, set_cgroup_quota("/limited", 0));
	limited = client_in("/limited/job", 0);
	EXPECT_EQ(-EDQUOT, grant(&limited, GRANULE));

	for (; !err; chains++) {
		int fd = make_chain(chains);

		err = set_quota_of_fd(fd, 0);
		close(fd);
	}
	EXPECT_EQ(-ENOSPC, err);
	EXPECT_EQ(2 * TDMA_MAX_CGROUPS / (TDMA_MAX_CGROUP_DEPTH - 1), chains);
	/* Each chain but the last is listed, and the root, TEST_CGROUP, /p and /limited. */
	EXPECT_EQ(chains - 1 + 4, genl_dump(TDMA_CMD_GET_CGROUPS, NULL, NULL));
	ASSERT_TRUE(remove_cgroup("/0"));
	EXPECT_TRUE(EVENTUALLY(!set_cgroup_quota("/p/late", 0)));
}

int main(int argc, char **argv)
{
	return run_without_modprobe(argc, argv);
}
