// SPDX-License-Identifier: GPL-2.0-only
/*
 * Make a call's first allocation or user copy fail, then its second, and so on until it gets
 * through untouched. Each time it must succeed, or fail with a fitting errno and leave nothing.
 */
#include <dirent.h>
#include <sys/stat.h>

#include "genl.h"
#include "kmod_load.h"

#define DEBUGFS "/sys/kernel/debug/"

/* Where x86-64 puts modules. */
#define MODULES_START 0xffffffffa0000000ULL

/* Reaches into each call that a module makes, but not down to each of its files in sysfs. */
#define NEAR_FRAMES 7

struct scene {
	struct client c;
	int fd;
	int family;
	int command;
	const char *parameters;
	void *image;
	size_t image_size;
};

/* A step returns a negative errno, or what its undo takes. Only the step is made to fail. */
struct trial {
	int64_t (*step)(struct scene *scene);
	void (*undo)(struct scene *scene, int64_t result);
	int other_errno;	/* besides ENOMEM and EFAULT */
	bool only_in_module;	/* fail only within NEAR_FRAMES of a module's code */
};

static void set_up_injection(bool only_in_module)
{
	static const char *const kinds[] = { "failslab", "fail_page_alloc", "fail_usercopy" };
	static const char *const zeroed[] = {
		"verbose", "ignore-gfp-wait", "ignore-gfp-highmem", "min-order"
	};
	char path[128];

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(zeroed); j++) {
			snprintf(path, sizeof(path), DEBUGFS "%s/%s", kinds[i], zeroed[j]);
			write_file(path, "0");
		}
		snprintf(path, sizeof(path), DEBUGFS "%s/require-start", kinds[i]);
		write_file(path, "%#llx", only_in_module ? MODULES_START : 0);
		snprintf(path, sizeof(path), DEBUGFS "%s/stacktrace-depth", kinds[i]);
		write_file(path, "%d", NEAR_FRAMES);
	}
}

/* Say whether the step got as far as its @nth chance to fail. */
static bool run_failing(const struct trial *trial, struct scene *scene, int nth, int64_t *result)
{
	int control = open("/proc/thread-self/fail-nth", O_RDWR | O_CLOEXEC);
	char text[16] = {}, left[16] = {};
	bool reached;

	snprintf(text, sizeof(text), "%d", nth);
	if (pwrite(control, text, strlen(text), 0) < 0)
		ksft_exit_fail_msg("cannot arm fail-nth (errno %d)\n", errno);
	*result = trial->step(scene);
	/* If the read itself fails, the step has left exactly one. */
	reached = pread(control, left, sizeof(left) - 1, 0) > 0 && !strcmp(left, "0\n");
	while (pwrite(control, "0", 1, 0) < 0)
		;
	close(control);
	return reached;
}

/* All that a failed call might leave behind, short of the leaks that the runner looks for. */
static const char *traces(void)
{
	static char text[256];
	int next_fd = dup(0), users;

	close(next_fd);
	if (access("/sys/module/tdma", F_OK))
		return access("/sys/class/tdma", F_OK) && access("/dev/tdma0", F_OK) &&
		       number_in("/proc/devices", " tdma") < 0 &&
		       number_in("/proc/iomem", ": tdma") < 0 ? "unloaded" : "half unloaded";
	users = genl_dump(TDMA_CMD_GET_USERS, NULL, NULL);
	snprintf(text, sizeof(text), "free %zu used %zu clients %zu users %d references %zu fd %d",
		 sysfs_counter("free_bytes"), sysfs_counter("used_bytes"), sysfs_counter("clients"),
		 users, number_in("/sys/module/tdma/refcnt", ""), next_fd);
	return text;
}

static void fail_each(struct __test_metadata *_metadata, struct trial trial, struct scene scene)
{
	char *before = strdup(traces());
	int nth = 0, failures = 0;
	int64_t result;
	bool reached;

	set_up_injection(trial.only_in_module);
	do {
		reached = run_failing(&trial, &scene, ++nth, &result);
		ASSERT_TRUE(result >= 0 || (reached && (result == -ENOMEM || result == -EFAULT ||
							result == -trial.other_errno)))
			TH_LOG("failure %d gave errno %d", nth, (int)-result);
		failures += result < 0;
		if (result >= 0 && trial.undo)
			trial.undo(&scene, result);
		ASSERT_TRUE(EVENTUALLY(!strcmp(before, traces())))
			TH_LOG("failure %d turned '%s' into '%s'", nth, before, traces());
	} while (reached);
	TH_LOG("%d of %d injected faults failed the call", failures, nth - 1);
	EXPECT_LT(0, failures);
	free(before);
}

#define FAIL_EACH(scene, ...) fail_each(_metadata, (struct trial){ .step = __VA_ARGS__ }, scene)

static int64_t or_errno(int64_t result)
{
	return result == -1 ? -errno : result;
}

static int64_t open_device(struct scene *scene)
{
	return or_errno(open("/dev/tdma0", O_RDWR));
}

static void close_result(struct scene *scene, int64_t fd)
{
	close(fd);
}

/* The user is new, and far enough from root to need more of the array of accounts. */
TEST_F_TIMEOUT(pool, open, 300)
{
	ASSERT_EQ(0, seteuid(1 << 30));
	setfsuid(0);
	FAIL_EACH((struct scene){}, open_device, close_result);
}

static bool fail_array_nodes(bool on)
{
	return !write_file(DEBUGFS "failslab/probability", "0") &&
	       !write_file("/sys/kernel/slab/radix_tree_node/failslab", "%d", on) &&
	       !write_file(DEBUGFS "failslab/cache-filter", "%d", on) &&
	       !write_file(DEBUGFS "failslab/task-filter", "%d", on) &&
	       !write_file(DEBUGFS "failslab/times", "-1") &&
	       !write_file("/proc/thread-self/make-it-fail", "%d", on) &&
	       !write_file(DEBUGFS "failslab/probability", "%d", 100 * on);
}

/* Open until the nodes that the arrays have already are full. Return the error that ends it. */
static int64_t open_until_refused(uid_t user)
{
	int64_t first, last;

	if (seteuid(user))
		return 0;
	setfsuid(0);
	first = open_device(NULL);
	for (last = first; last >= 0 && last < 500;)
		last = open_device(NULL);
	if (first >= 0)
		close_range(first, ~0U, 0);
	return seteuid(0) ?: last;
}

/* An xarray tries twice for a node, so one failure is never enough. */
TEST_F_TIMEOUT(pool, open_with_no_array_nodes, 300)
{
	char *before;

	/* Then user 1's account needs no new node, and it is a client that fails. */
	client_open_as(2);
	before = strdup(traces());
	set_up_injection(false);
	ASSERT_TRUE(fail_array_nodes(true));
	EXPECT_EQ(-ENOMEM, open_until_refused(1));
	EXPECT_EQ(-ENOMEM, open_until_refused(1 << 30));
	EXPECT_TRUE(fail_array_nodes(false));
	EXPECT_STREQ(before, traces());
	free(before);
}

static int64_t ask_info(struct scene *scene)
{
	struct tdma_ioc_info longer[2] = { { .size = sizeof(longer) } };

	return pool_ioctl(scene->c.fd, TDMA_IOC_INFO, longer);
}

static int64_t allocate(struct scene *scene)
{
	return grant(&scene->c, 2 * GRANULE);
}

static void free_result(struct scene *scene, int64_t offset)
{
	give_back(&scene->c, offset, 2 * GRANULE);
}

static int64_t free_first(struct scene *scene)
{
	return give_back(&scene->c, 0, GRANULE);
}

static void take_first(struct scene *scene, int64_t unused)
{
	GRANT(&scene->c, .flags = TDMA_IOC_ALLOC_AT, .length = GRANULE, .timeout_ms = PATIENCE_MS);
}

static int64_t ask_phys(struct scene *scene)
{
	return phys_at(&scene->c, 0);
}

static int64_t export_first(struct scene *scene)
{
	return export_at(&scene->c, 0, GRANULE);
}

/* A refusal is logged as an event, which takes memory. */
static int64_t be_refused(struct scene *scene)
{
	int64_t err = grant_at(&scene->c, 0, GRANULE);

	return err == -EBUSY ? 0 : err;
}

TEST_F_TIMEOUT(pool, each_ioctl, 300)
{
	struct scene scene = { .c = self->c };

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	FAIL_EACH(scene, ask_info);
	FAIL_EACH(scene, allocate, free_result);
	FAIL_EACH(scene, be_refused);
	FAIL_EACH(scene, free_first, take_first);
	FAIL_EACH(scene, ask_phys);
	FAIL_EACH(scene, export_first, close_result);

	/* An export that failed must not still be counted. */
	ASSERT_EQ(0, free_first(&scene));
	EXPECT_EQ(0, sysfs_counter("exported_bytes"));
}

/* Far from any other mapping, so that each level of page table has to be made. */
#define LONELY ((char *)(100ULL << 39))

static int64_t map_and_fault(int fd, uint64_t offset, size_t length)
{
	void *at = mmap(LONELY, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, offset);
	int err = 0;

	if (at == MAP_FAILED)
		return -errno;
	/* A fault that fails is retried for a touch, but reported for the kernel's write. */
	if (syscall(SYS_getcpu, LONELY, NULL, NULL))
		err = -errno;
	while (munmap(LONELY, length))
		;
	return err;
}

static int64_t map_huge(struct scene *scene)
{
	return map_and_fault(scene->fd, 0, GRANULE);
}

static int64_t map_small(struct scene *scene)
{
	return map_and_fault(scene->fd, PAGE, PAGE);
}

static int64_t map_bitmap(struct scene *scene)
{
	return map_and_fault(scene->fd, TDMA_IDLE_OFFSET, PAGE);
}

TEST_F_TIMEOUT(pool, mmap_and_fault, 300)
{
	struct scene scene = { .c = self->c, .fd = self->c.fd };

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	FAIL_EACH(scene, map_huge);
	FAIL_EACH(scene, map_small);
	FAIL_EACH(scene, map_bitmap);
	scene.fd = export_first(&scene);
	FAIL_EACH(scene, map_huge);
}

/* A failure can leave half a reply behind, so each try gets a new socket. */
static int64_t talk(struct genl_request request)
{
	int sock = genl_socket();
	int result = sock < 0 ? -errno : genl_talk(sock, &request, NULL, NULL);

	close(sock);
	/* netlink's own words for a lack of memory. */
	return result == -ENOBUFS || result == -EAGAIN ? -ENOMEM : result;
}

static int64_t dump(struct scene *scene)
{
	return talk(genl_request(scene->family, scene->command, NLM_F_DUMP));
}

static int64_t send_quota(const struct scene *scene, bool own)
{
	struct genl_request request = genl_request(scene->family, TDMA_CMD_SET_QUOTA, 0);

	genl_put(&request, TDMA_A_POOL, &(uint32_t){ 0 }, sizeof(uint32_t));
	genl_put(&request, TDMA_A_UID, &(uint32_t){ 1 << 30 }, sizeof(uint32_t));
	if (own)
		genl_put(&request, TDMA_A_QUOTA_BYTES, &(uint64_t){ GRANULE }, sizeof(uint64_t));
	return talk(request);
}

/* The quota may be set and only the answer lost, so always take it back. */
static int64_t set_and_clear_quota(struct scene *scene)
{
	int64_t result = send_quota(scene, true);

	while (send_quota(scene, false))
		;
	return result;
}

TEST_F_TIMEOUT(pool, netlink, 300)
{
	static const int dumps[] = {
		TDMA_CMD_GET_POOLS, TDMA_CMD_GET_CLIENTS, TDMA_CMD_GET_MAP, TDMA_CMD_GET_USERS,
		TDMA_CMD_GET_EVENTS,
	};
	struct scene scene = { .family = genl_family(genl_socket()) };

	/* The kernel says ENFILE if it cannot make a socket's inode. */
	for (size_t i = 0; i < ARRAY_SIZE(dumps); i++) {
		scene.command = dumps[i];
		FAIL_EACH(scene, dump, .other_errno = ENFILE);
	}
	FAIL_EACH(scene, set_and_clear_quota, .other_errno = ENFILE);
}

/* From memory, since reading the file would run another module's code. */
static int64_t load_image(struct scene *scene)
{
	return or_errno(syscall(SYS_init_module, scene->image, scene->image_size,
				scene->parameters));
}

static void unload_image(struct scene *scene, int64_t unused)
{
	unload();
}

static struct scene scene_for_loading(const char *parameters)
{
	int fd = open(getenv("TDMA_KO") ?: "", O_RDONLY | O_CLOEXEC);
	struct scene scene = { .parameters = parameters, .image_size = lseek(fd, 0, SEEK_END) };

	scene.image = mmap(NULL, scene.image_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	return scene;
}

TEST_F_TIMEOUT(unloaded, load, 1500)
{
	FAIL_EACH(scene_for_loading("size=2M,2M"), load_image, unload_image,
		  .only_in_module = true);
}

int main(int argc, char **argv)
{
	if (access("/proc/thread-self/fail-nth", W_OK))
		ksft_exit_skip("this kernel has no fault injection; use --kernel debug\n");
	if (sysfs_counter("total_bytes") != SMALL_POOL)
		ksft_exit_skip("this needs a pool of its own; use --module size=64M\n");
	return test_harness_run(argc, argv);
}
