// SPDX-License-Identifier: GPL-2.0-only
/*
 * Races over a few files: growing, shrinking, mapping, faults, exports, reading, writing, renaming
 * and unlinking, beside a client that fills its granules with a byte that no file may ever show.
 *
 * A file is written only with the pattern. So each of its bytes is 0 or the pattern's, whatever the
 * order of events, unless a move mixed up granules or another holder's showed through.
 */
#include "file_test.h"

#define FOREIGN		0xff
#define MAX_SIZE	(7 * GRANULE)
#define READ_SIZE	(128 * KIB)
/* Each actor must succeed this often, however slow the guest is. */
#define MIN_SUCCESSES	20

/* The threads share one address space, so that its lock takes part. */
struct actor {
	bool (*act)(struct actor *actor, int fd);
	const struct client *client;
	uint64_t state;
	atomic_long successes;
	pthread_t thread;
};

static const char *const names[] = { "a", "b" };
static atomic_bool stop;

#define CHECK(condition) check(condition, #condition)

static void check(bool good, const char *what)
{
	if (!good)
		ksft_exit_fail_msg("%s is false (errno %d)\n", what, errno);
}

static uint64_t pick(struct actor *actor, uint64_t choices)
{
	return next_random(&actor->state) % choices;
}

static bool is_plausible(int byte, uint64_t offset)
{
	return !byte || byte == pattern_at(offset);
}

static bool resized(int64_t result)
{
	CHECK(result >= 0 || result == -EBUSY || result == -ENOSPC);
	return result >= 0;
}

static bool grow(struct actor *actor, int fd)
{
	int mode = pick(actor, 4) ? 0 : FALLOC_FL_KEEP_SIZE;

	return resized(or_errno(fallocate(fd, mode, 0, 1 + pick(actor, MAX_SIZE))));
}

static bool shrink(struct actor *actor, int fd)
{
	return resized(resize(fd, pick(actor, stat_of(fd).st_size + 1)));
}

static bool write_some(struct actor *actor, int fd)
{
	uint64_t from = pick(actor, MAX_SIZE);

	return resized(write_pattern(fd, from, from + 256 * KIB));
}

/* The buffer is fresh, so that the copy faults while the inode is locked. */
static bool read_some(struct actor *actor, int fd)
{
	uint64_t from = pick(actor, stat_of(fd).st_size + 1);
	unsigned char *buffer = shared_memory(READ_SIZE);
	ssize_t length = pread(fd, buffer, READ_SIZE, from);

	CHECK(length >= 0);
	for (ssize_t at = 0; at < length; at += PAGE)
		CHECK(is_plausible(buffer[at], from + at));
	munmap(buffer, READ_SIZE);
	return length;
}

/* While it is mapped, a file keeps its size and place, and what is stored must be read back. */
static bool map_and_touch(struct actor *actor, int fd)
{
	bool shared = pick(actor, 4);
	char *at = mmap(NULL, MAX_SIZE, PROT_READ | PROT_WRITE, shared ? MAP_SHARED : MAP_PRIVATE,
			fd, 0);
	uint64_t size = stat_of(fd).st_size;
	int64_t phys = file_phys(fd, 0);

	CHECK(at != MAP_FAILED);
	/* These may lie beyond the end, which can still grow. */
	for (uint64_t offset = pick(actor, MAX_SIZE); offset < MAX_SIZE; offset += GRANULE) {
		int byte = peek(at + offset);

		CHECK(byte < 0 ? offset >= size : is_plausible(byte, offset));
	}
	for (int i = 0; size && i < 4; i++) {
		uint64_t offset = pick(actor, size < MAX_SIZE ? size : MAX_SIZE);

		at[offset] = pattern_at(offset);
		CHECK(!shared || has_pattern(fd, offset, offset + 1));
		CHECK(!shared || pwrite(fd, at + offset, 1, offset) == 1);
	}
	CHECK(!size || ((uint64_t)stat_of(fd).st_size >= size && file_phys(fd, 0) == phys));
	munmap(at, MAX_SIZE);
	return size;
}

static bool export_and_read(struct actor *actor, int fd)
{
	uint64_t offset = pick(actor, 3) * GRANULE;
	int dmabuf = export_file(fd, offset, GRANULE, 0);
	int64_t phys = file_phys(fd, offset);
	char *at;

	if (dmabuf == -ENOENT)
		return false;
	at = map_shared(dmabuf, PAGE, 0);
	CHECK(is_plausible(peek(at), offset));
	CHECK(phys > 0 && file_phys(fd, offset) == phys);
	munmap(at, PAGE);
	close(dmabuf);
	return true;
}

static bool unlink_or_rename(struct actor *actor, int fd)
{
	int which = pick(actor, 2);

	usleep(50000);
	return !(pick(actor, 2) ? unlink(names[which]) : rename(names[which], names[!which]));
}

/* Take granules where files want them, and leave them idle for files to reclaim. */
static bool crowd(struct actor *actor, int fd)
{
	const struct client *client = actor->client;
	uint64_t granule = pick(actor, SMALL_GRANULES), bit = 1ULL << granule;

	if (atomic_fetch_and(client->idle, ~bit) & bit) {
		CHECK(peek(client->window + granule * GRANULE) == FOREIGN);
		return !give_back(client, granule * GRANULE, GRANULE);
	}
	if (grant_at(client, granule * GRANULE, GRANULE) < 0)
		return false;
	CHECK(!peek(client->window + granule * GRANULE + pick(actor, GRANULE)));
	memset(client->window + granule * GRANULE, FOREIGN, GRANULE);
	atomic_fetch_or(client->idle, bit);
	return true;
}

static void *keep_acting(void *argument)
{
	struct actor *actor = argument;

	while (!stop) {
		int fd = open(names[pick(actor, ARRAY_SIZE(names))], O_RDWR | O_CREAT, 0600);

		CHECK(fd >= 0);
		actor->successes += actor->act(actor, fd);
		close(fd);
		/* Without pauses a file would always be mapped, and never move. */
		usleep(pick(actor, 4000));
	}
	return NULL;
}

TEST_F(fs, no_order_of_operations_shows_a_wrong_byte)
{
	static bool (*const acts[])(struct actor *actor, int fd) = {
		grow, grow, shrink, write_some, read_some, map_and_touch, map_and_touch,
		export_and_read, unlink_or_rename, crowd,
	};
	struct actor actors[ARRAY_SIZE(acts)];

	for (size_t i = 0; i < ARRAY_SIZE(actors); i++) {
		actors[i] = (struct actor){ .act = acts[i], .client = &self->c, .state = i };
		ASSERT_EQ(0, pthread_create(&actors[i].thread, NULL, keep_acting, &actors[i]));
	}
	for (int64_t deadline = race_deadline(); now_ms() < deadline;)
		usleep(10000);
	/* If an actor never succeeds, the test's time limit ends this. */
	for (size_t i = 0; i < ARRAY_SIZE(actors); i++)
		while (actors[i].successes < MIN_SUCCESSES)
			usleep(10000);
	stop = true;
	for (size_t i = 0; i < ARRAY_SIZE(actors); i++)
		pthread_join(actors[i].thread, NULL);
}

static void *keep_mapping(void *argument)
{
	const int *fd = argument;

	for (uint64_t state = 1; !stop; usleep(next_random(&state) % 2000)) {
		char *at = map_shared(*fd, 2 * GRANULE, 0);

		CHECK(peek(at) == pattern_at(0) && peek(at + GRANULE) == pattern_at(GRANULE));
		munmap(at, 2 * GRANULE);
	}
	return NULL;
}

/* Each round puts the client's granule right behind the file, so that it has to move. */
TEST_F(fs, no_mapping_is_made_of_a_file_in_mid_move)
{
	int fd = create_file_at(&self->c, "a", 0, 2 * GRANULE), moves = 0, refusals = 0;
	int64_t base = file_phys(fd, 0), deadline = race_deadline();
	pthread_t mapper;

	ASSERT_EQ(0, pthread_create(&mapper, NULL, keep_mapping, &fd));
	while (now_ms() < deadline || moves < MIN_SUCCESSES || !refusals) {
		int64_t behind = grant_at(&self->c, file_phys(fd, 0) - base + 2 * GRANULE, GRANULE);
		int err = or_errno(fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 3 * GRANULE));

		ASSERT_LE(0, behind);
		ASSERT_TRUE(!err || err == -EBUSY);
		moves += !err;
		refusals += !!err;
		ASSERT_EQ(0, give_back(&self->c, behind, GRANULE) || resize(fd, 2 * GRANULE));
	}
	stop = true;
	pthread_join(mapper, NULL);
	TH_LOG("%d moves, %d refused", moves, refusals);
	EXPECT_TRUE(is_intact(fd, 2 * GRANULE));
}

TEST_F(fs, appends_from_several_processes_lose_nothing)
{
	enum { WRITERS = 4, RECORDS = 40, RECORD = 100000 };
	static char record[RECORD];
	int counts[WRITERS] = {}, fd;
	pid_t writers[WRITERS];

	fd = create_file_at(&self->c, "a", SMALL_POOL - GRANULE, RECORD);
	for (int i = 0; i < WRITERS; i++) {
		IN_CHILD(writers[i]) {
			int log = open("a", O_WRONLY | O_APPEND);

			memset(record, i, RECORD);
			for (int n = 0; n < RECORDS; n++)
				CHECK(write(log, record, RECORD) == RECORD);
		}
	}
	for (int i = 0; i < WRITERS; i++)
		EXPECT_EQ(0, wait_for(writers[i]));
	for (off_t at = RECORD; pread(fd, record, RECORD, at) == RECORD; at += RECORD) {
		ASSERT_TRUE(all_bytes(record, RECORD, record[0]));
		counts[(unsigned char)record[0] % WRITERS]++;
	}
	for (int i = 0; i < WRITERS; i++)
		EXPECT_EQ(RECORDS, counts[i]);
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
