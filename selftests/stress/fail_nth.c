// SPDX-License-Identifier: GPL-2.0-only
/*
 * Make a system call's first allocation or user copy fail, then its second, and so on until none is
 * left to fail. Each time the call must succeed, or fail with a fitting errno and leak nothing.
 */
#include <dirent.h>

#include "file_test.h"
#include "genl.h"
#include "kmod_load.h"

#define DEBUGFS "/sys/kernel/debug/"

/* Where x86-64 puts modules. */
#define MODULES_START 0xffffffffa0000000ULL

/*
 * How many stack frames below the module's code a failure is injected. This covers the functions
 * that the module calls, but not the creation of each of its sysfs files.
 */
#define NEAR_FRAMES 7

struct call_args {
	struct client c;
	int fd;
	int family;
	int command;
	const char *parameters;
	void *image;
	size_t image_size;
};

/* @step returns a negative errno, or the result that @undo takes. Only @step is made to fail. */
struct trial {
	int64_t (*step)(struct call_args *args);
	void (*undo)(struct call_args *args, int64_t result);
	void (*before)(struct call_args *args);	/* runs before each try */
	void (*after)(struct call_args *args);	/* and after it, even if it failed */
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

/* Run the step with its @nth failure point armed. Returns whether it got that far. */
static bool run_failing(const struct trial *trial, struct call_args *args, int nth,
			int64_t *result)
{
	int control = open("/proc/thread-self/fail-nth", O_RDWR | O_CLOEXEC);
	char text[16] = {}, left[16] = {};
	bool reached;

	snprintf(text, sizeof(text), "%d", nth);
	if (pwrite(control, text, strlen(text), 0) < 0)
		ksft_exit_fail_msg("cannot arm fail-nth (errno %d)\n", errno);
	*result = trial->step(args);
	/* If the read fails, it was itself the nth point, so the step did not reach that. */
	reached = pread(control, left, sizeof(left) - 1, 0) > 0 && !strcmp(left, "0\n");
	while (pwrite(control, "0", 1, 0) < 0)
		;
	close(control);
	return reached;
}

/* Describe the state that a failed call must leave unchanged. The runner checks for other leaks. */
static const char *describe_state(void)
{
	static char text[256];
	int next_fd = dup(0), users, files;
	struct statfs mounted = {};

	close(next_fd);
	if (access("/sys/module/tdma", F_OK))
		return access("/sys/class/tdma", F_OK) && access("/dev/tdma0", F_OK) &&
		       number_in("/proc/devices", " tdma") < 0 &&
		       number_in("/proc/iomem", ": tdma") < 0 ? "unloaded" : "half unloaded";
	users = genl_dump(TDMA_CMD_GET_USERS, NULL, NULL);
	files = genl_dump(TDMA_CMD_GET_FILES, NULL, NULL);
	statfs(MOUNT_POINT, &mounted);
	snprintf(text, sizeof(text),
		 "free %zu used %zu clients %zu users %d files %d inodes %zu references %zu fd %d",
		 sysfs_counter("free_bytes"), sysfs_counter("used_bytes"), sysfs_counter("clients"),
		 users, files, mounted.f_files - mounted.f_ffree,
		 number_in("/sys/module/tdma/refcnt", ""), next_fd);
	return text;
}

static void fail_each(struct __test_metadata *_metadata, struct trial trial,
		      struct call_args args)
{
	char *before = strdup(describe_state());
	int nth = 0, failures = 0;
	int64_t result;
	bool reached;

	set_up_injection(trial.only_in_module);
	do {
		if (trial.before)
			trial.before(&args);
		reached = run_failing(&trial, &args, ++nth, &result);
		ASSERT_TRUE(result >= 0 || (reached && (result == -ENOMEM || result == -EFAULT ||
							result == -trial.other_errno)))
			TH_LOG("failure %d gave errno %d", nth, (int)-result);
		failures += result < 0;
		if (result >= 0 && trial.undo)
			trial.undo(&args, result);
		if (trial.after)
			trial.after(&args);
		ASSERT_TRUE(EVENTUALLY(!strcmp(before, describe_state())))
			TH_LOG("failure %d turned '%s' into '%s'", nth, before, describe_state());
	} while (reached);
	TH_LOG("%d of %d injected faults failed the call", failures, nth - 1);
	EXPECT_LT(0, failures);
	free(before);
}

#define FAIL_EACH(args, ...) fail_each(_metadata, (struct trial){ .step = __VA_ARGS__ }, args)

static int64_t open_device(struct call_args *args)
{
	return or_errno(open("/dev/tdma0", O_RDWR));
}

static void close_result(struct call_args *args, int64_t fd)
{
	close(fd);
}

/* The uid is new and large, so the xarray of accounts needs more nodes. */
TEST_F_TIMEOUT(pool, open, 300)
{
	ASSERT_EQ(0, seteuid(1 << 30));
	setfsuid(0);
	FAIL_EACH((struct call_args){}, open_device, close_result);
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

/* Open clients until the xarrays' existing nodes are full. Returns the error that ends it. */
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

	/* After this, user 1's account needs no new node, so what fails is adding a client. */
	client_open_as(2);
	before = strdup(describe_state());
	set_up_injection(false);
	ASSERT_TRUE(fail_array_nodes(true));
	EXPECT_EQ(-ENOMEM, open_until_refused(1));
	EXPECT_EQ(-ENOMEM, open_until_refused(1 << 30));
	EXPECT_TRUE(fail_array_nodes(false));
	EXPECT_STREQ(before, describe_state());
	free(before);
}

static int64_t ask_info(struct call_args *args)
{
	struct tdma_ioc_info longer[2] = { { .size = sizeof(longer) } };

	return pool_ioctl(args->c.fd, TDMA_IOC_INFO, longer);
}

static int64_t allocate(struct call_args *args)
{
	return grant(&args->c, 2 * GRANULE);
}

static void free_result(struct call_args *args, int64_t offset)
{
	give_back(&args->c, offset, 2 * GRANULE);
}

static int64_t free_first(struct call_args *args)
{
	return give_back(&args->c, 0, GRANULE);
}

static void take_first(struct call_args *args, int64_t unused)
{
	GRANT(&args->c, .flags = TDMA_IOC_ALLOC_AT, .length = GRANULE, .timeout_ms = PATIENCE_MS);
}

static int64_t ask_phys(struct call_args *args)
{
	return phys_at(&args->c, 0);
}

static int64_t export_first(struct call_args *args)
{
	return export_at(&args->c, 0, GRANULE);
}

/* A refusal is logged as an event, which takes memory. */
static int64_t be_refused(struct call_args *args)
{
	int64_t err = grant_at(&args->c, 0, GRANULE);

	return err == -EBUSY ? 0 : err;
}

TEST_F_TIMEOUT(pool, each_ioctl, 300)
{
	struct call_args args = { .c = self->c };

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	FAIL_EACH(args, ask_info);
	FAIL_EACH(args, allocate, free_result);
	FAIL_EACH(args, be_refused);
	FAIL_EACH(args, free_first, take_first);
	FAIL_EACH(args, ask_phys);
	FAIL_EACH(args, export_first, close_result);

	/* An export that failed must not still be counted. */
	ASSERT_EQ(0, free_first(&args));
	EXPECT_EQ(0, sysfs_counter("exported_bytes"));
}

/* Far from any other mapping, so that each level of page table has to be made. */
#define FAR ((char *)(100ULL << 39))

static int64_t map_and_fault(int fd, uint64_t offset, size_t length)
{
	void *at = mmap(FAR, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, offset);
	int err = 0;

	if (at == MAP_FAILED)
		return -errno;
	/* A failed fault is retried for user code, but is an error when the kernel writes. */
	if (syscall(SYS_getcpu, FAR, NULL, NULL))
		err = -errno;
	while (munmap(FAR, length))
		;
	return err;
}

static int64_t map_huge(struct call_args *args)
{
	return map_and_fault(args->fd, 0, GRANULE);
}

static int64_t map_small(struct call_args *args)
{
	return map_and_fault(args->fd, PAGE, PAGE);
}

static int64_t map_bitmap(struct call_args *args)
{
	return map_and_fault(args->fd, TDMA_IDLE_OFFSET, PAGE);
}

TEST_F_TIMEOUT(pool, mmap_and_fault, 300)
{
	struct call_args args = { .c = self->c, .fd = self->c.fd };

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	FAIL_EACH(args, map_huge);
	FAIL_EACH(args, map_small);
	FAIL_EACH(args, map_bitmap);
	args.fd = export_first(&args);
	FAIL_EACH(args, map_huge);
}

static int64_t make_anonymous(struct call_args *args)
{
	return create_anonymous(&args->c, GRANULE);
}

static int64_t mount_again(struct call_args *args)
{
	return mount_tdmafs("d", "pool=0,size=4M,nr_inodes=9");
}

static void unmount_again(struct call_args *args, int64_t unused)
{
	umount("d");
}

TEST_F_TIMEOUT(fs, anonymous_files_and_mounts, 600)
{
	struct call_args args = { .c = self->c };

	ASSERT_EQ(0, mkdir("d", 0700));
	FAIL_EACH(args, make_anonymous, close_result);
	FAIL_EACH(args, mount_again, unmount_again);
}

static int64_t make_file(struct call_args *args)
{
	return or_errno(mknod("new", S_IFREG | 0600, 0));
}

static int64_t make_tmpfile(struct call_args *args)
{
	return or_errno(open(".", O_TMPFILE | O_RDWR, 0600));
}

static int64_t make_folder(struct call_args *args)
{
	return or_errno(mkdir("new", 0700));
}

static int64_t make_symlink(struct call_args *args)
{
	return or_errno(symlink("old", "new"));
}

static int64_t make_link(struct call_args *args)
{
	return or_errno(link("old", "new"));
}

static void remove_new(struct call_args *args, int64_t unused)
{
	remove("new");
}

TEST_F_TIMEOUT(fs, each_kind_of_name, 300)
{
	struct call_args args = {};

	close(create_file("old", 0));
	FAIL_EACH(args, make_file, remove_new);
	FAIL_EACH(args, make_tmpfile, close_result);
	FAIL_EACH(args, make_folder, remove_new);
	FAIL_EACH(args, make_symlink, remove_new);
	FAIL_EACH(args, make_link, remove_new);
}

/* The write needs two more granules, and copies into each. A short one is undone like any other. */
static int64_t append(struct call_args *args)
{
	static const char bytes[2];

	return or_errno(pwrite(args->fd, bytes, sizeof(bytes), 2 * GRANULE - 1));
}

static void shrink_back(struct call_args *args, int64_t unused)
{
	resize(args->fd, GRANULE);
}

/*
 * A refusal is logged as an event, which takes memory. The read comes first, since the event takes
 * a varying number of allocations, and the read's turn to fail could then be missed.
 */
static int64_t append_too_much(struct call_args *args)
{
	char byte;
	int64_t err = or_errno(pread(args->fd, &byte, 1, 0));

	if (err >= 0)
		err = or_errno(pwrite(args->fd, "x", 1, SMALL_POOL));
	return err == -ENOSPC ? 0 : err;
}

static int64_t export_from_file(struct call_args *args)
{
	return export_file(args->fd, 0, GRANULE, 0);
}

static int64_t ask_file_phys(struct call_args *args)
{
	return file_phys(args->fd, 0);
}

TEST_F_TIMEOUT(fs, using_a_file, 300)
{
	/* At the pool's end, so that the first write has to move it. */
	int fd = create_file_at(&self->c, "a", SMALL_POOL - GRANULE, GRANULE);
	struct call_args args = { .fd = fd };

	FAIL_EACH(args, append, shrink_back);
	FAIL_EACH(args, append_too_much);
	FAIL_EACH(args, export_from_file, close_result);
	FAIL_EACH(args, ask_file_phys);
	EXPECT_TRUE(is_intact(args.fd, GRANULE));
	FAIL_EACH(args, map_huge);
	FAIL_EACH(args, map_small);

	/* A mapping or an export that failed must not still be counted. */
	EXPECT_EQ(0, resize(args.fd, 0));
}

/* A failure can leave half a reply behind, so each try gets a new socket. */
static int64_t talk(struct genl_request request)
{
	int sock = genl_socket();
	int result = sock < 0 ? -errno : genl_talk(sock, &request, NULL, NULL);

	close(sock);
	/* These are netlink's errnos for a lack of memory. */
	return result == -ENOBUFS || result == -EAGAIN ? -ENOMEM : result;
}

static int64_t dump(struct call_args *args)
{
	return talk(genl_request(args->family, args->command, NLM_F_DUMP));
}

static int64_t send_quota(const struct call_args *args, bool own)
{
	struct genl_request request = genl_request(args->family, TDMA_CMD_SET_QUOTA, 0);

	genl_put(&request, TDMA_A_POOL, &(uint32_t){ 0 }, sizeof(uint32_t));
	genl_put(&request, TDMA_A_UID, &(uint32_t){ 1 << 30 }, sizeof(uint32_t));
	if (own)
		genl_put(&request, TDMA_A_QUOTA_BYTES, &(uint64_t){ GRANULE }, sizeof(uint64_t));
	return talk(request);
}

/* The quota may have been set although the reply failed, so always clear it. */
static int64_t set_and_clear_quota(struct call_args *args)
{
	int64_t result = send_quota(args, true);

	while (send_quota(args, false))
		;
	return result;
}

TEST_F_TIMEOUT(pool, netlink, 300)
{
	static const int dumps[] = {
		TDMA_CMD_GET_POOLS, TDMA_CMD_GET_CLIENTS, TDMA_CMD_GET_MAP, TDMA_CMD_GET_USERS,
		TDMA_CMD_GET_EVENTS, TDMA_CMD_GET_FILES,
	};
	struct call_args args = { .family = genl_family(genl_socket()) };

	/* The kernel says ENFILE if it cannot make a socket's inode. */
	for (size_t i = 0; i < ARRAY_SIZE(dumps); i++) {
		args.command = dumps[i];
		FAIL_EACH(args, dump, .other_errno = ENFILE);
	}
	FAIL_EACH(args, set_and_clear_quota, .other_errno = ENFILE);
}

#include "fail_nth_cgroups.h"
#include "fail_nth_pools.h"

/* Load from memory: reading the file would inject failures into the filesystem's module. */
static int64_t load_image(struct call_args *args)
{
	return or_errno(syscall(SYS_init_module, args->image, args->image_size,
				args->parameters));
}

static void unload_image(struct call_args *args, int64_t unused)
{
	unload();
}

static struct call_args args_for_loading(const char *parameters)
{
	int fd = open(getenv("TDMA_KO") ?: "", O_RDONLY | O_CLOEXEC);
	struct call_args args = { .parameters = parameters, .image_size = lseek(fd, 0, SEEK_END) };

	args.image = mmap(NULL, args.image_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	return args;
}

TEST_F_TIMEOUT(unloaded, load, 1500)
{
	FAIL_EACH(args_for_loading("size=2M,2M"), load_image, unload_image,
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
