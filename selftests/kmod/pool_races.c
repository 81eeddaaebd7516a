// SPDX-License-Identifier: GPL-2.0-only
/*
 * Resizing, giving back, destroying and unloading, raced against processes that allocate, fault,
 * pin and offer granules. Each checks that its granules start zeroed and keep its own bytes.
 */
#include "kmod_load.h"
#include "pool_admin.h"
#include "tdmafs.h"

#define MAX	(16 * GRANULE)
#define USERS	2

struct race {
	atomic_bool over;
	atomic_long visits, kept, lost;
};

FIXTURE(racing) {
	struct race *race;
	pid_t users[USERS];
};

FIXTURE_VARIANT(racing) {
	enum tdma_layout layout;
};

FIXTURE_VARIANT_ADD(racing, contiguous) { TDMA_LAYOUT_CONTIGUOUS };
FIXTURE_VARIANT_ADD(racing, scattered) { TDMA_LAYOUT_SCATTERED };

static void expect_byte(int found, int wanted, const char *when)
{
	if (found != wanted)
		ksft_exit_fail_msg("read %d instead of %d %s\n", found, wanted, when);
}

/* While a granule is offered, a read gives its own byte or SIGBUS, and never another's. */
static void use_and_offer(struct race *race, const struct client *c, int64_t at, int stamp)
{
	char *byte = c->window + at + GRANULE - PAGE;
	int pin = -1, piped = 0;

	expect_byte(peek(byte), 0, "from a new granule");
	*byte = stamp;
	if (stamp % 4 == 0)
		pin = pin_page(byte);
	offer_range(c, at, GRANULE);
	for (int i = 0; i < 20; i++) {
		int found = peek(byte);

		if (found >= 0)
			expect_byte(found, stamp, "from an offered granule");
		madvise(c->window + at, GRANULE, MADV_DONTNEED);
	}
	if (withdraw_offer(c, at)) {
		expect_byte(peek(byte), stamp, "from a granule that was kept");
		race->kept++;
	} else {
		race->lost++;
	}
	give_back(c, at, GRANULE);
	if (pin >= 0 && read(pin, &piped, 1) == 1)
		expect_byte(piped, stamp, "through a pin");
	close(pin);
}

static void use_file(const struct client *c, char stamp)
{
	int fd = create_anonymous(c, 2 * GRANULE);
	char *map = map_shared(fd, 2 * GRANULE, 0), found = 0;

	if (fd < 0)
		return;
	expect_byte(peek(map + GRANULE), 0, "from a new file");
	map[GRANULE] = stamp;
	expect_byte(pread(fd, &found, 1, GRANULE) == 1 ? found : -1, stamp, "from a file");
	munmap(map, 2 * GRANULE);
	close(fd);
}

static void visit(struct race *race, uint64_t *state)
{
	int fd = open("/dev/tdma0", O_RDWR | O_CLOEXEC);
	struct client c;

	if (fd < 0 && errno != ENOENT && errno != ENXIO && errno != ENODEV)
		ksft_exit_fail_msg("open failed with errno %d\n", errno);
	if (fd < 0)
		return;
	c = client_of(fd);
	for (int i = 0; i < 3; i++) {
		int64_t at = i ? grant(&c, GRANULE) :
			     grant_at(&c, next_random(state) % (MAX / GRANULE) * GRANULE, GRANULE);

		if (at >= 0)
			use_and_offer(race, &c, at, 1 + next_random(state) % 127);
	}
	use_file(&c, 1 + next_random(state) % 127);
	client_close(&c);
	race->visits++;
}

static void keep_visiting(struct race *race, uint64_t state)
{
	while (!race->over) {
		int64_t start = now_ms();

		visit(race, &state);
		text_at(POOL_SYSFS "idle_bytes");
		genl_dump(TDMA_CMD_GET_MAP, NULL, NULL);
		/* Leave destroying and unloading a gap, however slow the kernel is. */
		usleep(next_random(&state) % (20000 + 1000 * (now_ms() - start)));
	}
}

FIXTURE_SETUP(racing)
{
	if (!getenv("TDMA_KO"))
		SKIP(return, "TDMA_KO does not name a module to load");
	ASSERT_TRUE(EVENTUALLY(try_unload()));
	ASSERT_LOADS("");
	self->race = shared_memory(sizeof(*self->race));
}

FIXTURE_TEARDOWN_PARENT(racing)
{
	EXPECT_TRUE(EVENTUALLY(try_unload()));
}

static void start_users(struct race *race, pid_t *users)
{
	for (int i = 0; i < USERS; i++) {
		pid_t pid;

		IN_CHILD(pid)
			keep_visiting(race, i);
		users[i] = pid;
	}
}

static void stop_users(struct __test_metadata *_metadata, struct race *race, const pid_t *users)
{
	race->over = true;
	for (int i = 0; i < USERS; i++)
		EXPECT_EQ(0, wait_for(users[i]));
	TH_LOG("%ld visits; %ld offers kept and %ld taken", race->visits, race->kept, race->lost);
}

/* Race until the usual deadline, and for longer while @lacking is true. */
#define WHILE_RACING(lacking)								\
	for (int64_t until_ = race_deadline();					\
	     now_ms() < until_ + ((lacking) ? 2LL * PATIENCE_MS : 0);)

TEST_F(racing, resizing_races_with_faults_and_pins)
{
	uint64_t state = 1;

	if (!kernel_can_grow(variant->layout))
		SKIP(return, CANNOT_GROW);
	ASSERT_EQ(0, create_pool(variant->layout, MAX, 0));
	start_users(self->race, self->users);
	WHILE_RACING(self->race->lost < 3) {
		int err = resize_pool(0, next_random(&state) % 2 ? GRANULE : MAX / 2);

		ASSERT_TRUE(!err || err == -EBUSY || err == -ENOMEM)
			TH_LOG("errno %d: %s", -err, admin_reply.message);
	}
	stop_users(_metadata, self->race, self->users);
	EXPECT_LT(0, atomic_load(&self->race->lost));
}

TEST_F(racing, destroying_races_with_opening)
{
	int destroyed = 0, refused = 0;

	start_users(self->race, self->users);
	WHILE_RACING(destroyed < 5 || !refused) {
		long visits = self->race->visits;
		int err = create_pool(variant->layout, MAX / 2, MAX);

		ASSERT_EQ(0, err);
		ASSERT_TRUE(EVENTUALLY(self->race->visits > visits));
		while ((err = destroy_pool(0)) == -EBUSY)
			refused++;
		ASSERT_EQ(0, err);
		destroyed++;
	}
	stop_users(_metadata, self->race, self->users);
	EXPECT_LT(0, refused);
}

/* drop_caches calls the shrinker. The calls fail whenever the module is not there. */
static void keep_changing(struct race *race, enum tdma_layout layout)
{
	while (!race->over) {
		int second = create_pool(layout, GRANULE, MAX);

		if (second > 0) {
			resize_pool(second, MAX / 4);
			destroy_pool(second);
		}
		resize_pool(0, GRANULE);
		write_file("/proc/sys/vm/drop_caches", "2");
		usleep(20000);
	}
}

TEST_F(racing, unloading_races_with_them_all)
{
	bool scattered = variant->layout == TDMA_LAYOUT_SCATTERED;
	int unloads = 0;
	pid_t changer;

	start_users(self->race, self->users);
	IN_CHILD(changer)
		keep_changing(self->race, variant->layout);
	WHILE_RACING(unloads < 3) {
		long visits;

		ASSERT_TRUE(EVENTUALLY(try_unload()));
		unloads++;
		visits = self->race->visits;
		ASSERT_LOADS(scattered ? "size=4M max=32M layout=scattered" : "size=32M");
		ASSERT_TRUE(EVENTUALLY(self->race->visits > visits));
	}
	stop_users(_metadata, self->race, self->users);
	EXPECT_EQ(0, wait_for(changer));
}

int main(int argc, char **argv)
{
	return run_without_modprobe(argc, argv);
}
