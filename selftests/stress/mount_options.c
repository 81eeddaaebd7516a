// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fuzz the options of tdmafs, in the kernel itself. TDMA_FUZZ_SECONDS sets for how long, and
 * TDMA_SEED repeats a run.
 */
#include <regex.h>

#include "first_pool.h"
#include "tdmafs.h"

#define MOST_OPTIONS 4

struct option {
	const char *name;
	char value[96];
};

static const char * const names[] = { "size", "nr_inodes", "pool", "uid", "gid", "mode", "sizes" };
static const char * const pieces[] = {
	"0", "0", "1", "2", "7", "64", "100", "777", "65535", "65536", "4294967295", "4294967296",
	"16777215", "16777216", "9223372036854775807", "18446744073709551615",
	"18446744073709551616", "k", "M", "g", "T", "P", "iB", "%", "%", "\n", "\r", " ", "-", "+",
	"0x", ",", "=", ".",
};

static uint64_t state;

static struct option random_option(void)
{
	struct option option = { .name = names[next_random(&state) % ARRAY_SIZE(names)] };
	char *end = option.value;

	for (int left = 1 + next_random(&state) % 5 / 2; left; left--)
		end = stpcpy(end, pieces[next_random(&state) % ARRAY_SIZE(pieces)]);
	if (end > option.value && next_random(&state) % 8 == 0)
		option.value[next_random(&state) % (end - option.value)] = next_random(&state);
	return option;
}

/* The manual's grammar of a size, read with none of the module's code. */
static bool read_size(const char *text, uint64_t *bytes)
{
	static regex_t grammar;
	__uint128_t value;
	regmatch_t parts[3];

	if (!grammar.re_nsub)
		regcomp(&grammar, "^[0-9]+(([kmgt])(ib)?)?\n?$", REG_EXTENDED | REG_ICASE);
	if (regexec(&grammar, text, ARRAY_SIZE(parts), parts, 0))
		return false;
	errno = 0;
	value = strtoull(text, NULL, 10);
	if (parts[2].rm_so >= 0)
		value <<= 10 * (1 + strcspn("kmgt", (char[]){ text[parts[2].rm_so] | ' ', 0 }));
	*bytes = value;
	return !errno && value <= UINT64_MAX;
}

/* The options that /proc shows for MOUNT_POINT, which is the last mount. */
static char *shown_options(void)
{
	const char *last = NULL;

	for (const char *at = text_at("/proc/self/mounts"); (at = strstr(at, ",pool=")); at++)
		last = at + 1;
	return last ? strndup(last, strcspn(last, " ")) : strdup("");
}

static uint64_t shown_number(const char *shown, const char *label)
{
	const char *at = strstr(shown, label);

	return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

static bool has_reason(int context)
{
	char message[512];

	return read(context, message, sizeof(message)) > 0 && message[0] == 'e';
}

/* What an accepted size= or nr_inodes= must show as. */
struct expected {
	bool has_size, has_inodes;
	uint64_t kib, inodes;
};

static bool set_option(struct __test_metadata *_metadata, int context, const struct option *option,
		       struct expected *expected)
{
	int err = or_errno(fsconfig(context, FSCONFIG_SET_STRING, option->name, option->value, 0));
	bool is_size = !strcmp(option->name, "size"), is_percent = strchr(option->value, '%');
	uint64_t number = 0;
	bool valid = read_size(option->value, &number);

	ASSERT_TRUE(!err || (err == -EINVAL && has_reason(context)))
		TH_LOG("%s='%s' gave errno %d, or no reason", option->name, option->value, -err);
	if (is_size && is_percent) {
		expected->has_size = false;
	} else if (is_size || !strcmp(option->name, "nr_inodes")) {
		ASSERT_EQ(valid, !err) TH_LOG("%s='%s'", option->name, option->value);
		if (is_size) {
			expected->has_size = true;
			number = number > INT64_MAX ? INT64_MAX : number;
			expected->kib = (number + GRANULE - 1) / GRANULE * (GRANULE / KIB);
		} else {
			expected->has_inodes = true;
			expected->inodes = number;
		}
	}
	return !err;
}

/* mount(8) passes what /proc shows back to a remount, so it must mean the same again. */
static void check_shown(struct __test_metadata *_metadata, const struct expected *expected)
{
	char *shown = shown_options(), *again;

	if (expected->has_size)
		ASSERT_EQ(expected->kib, shown_number(shown, ",size=")) TH_LOG("%s", shown);
	if (expected->has_inodes && strstr(shown, ",nr_inodes="))
		ASSERT_EQ(expected->inodes, shown_number(shown, ",nr_inodes=")) TH_LOG("%s", shown);
	ASSERT_EQ(0, remount_tdmafs(shown)) TH_LOG("%s", shown);
	ASSERT_EQ(0, umount(MOUNT_POINT));
	ASSERT_EQ(0, mount_tdmafs(MOUNT_POINT, shown)) TH_LOG("%s", shown);
	again = shown_options();
	ASSERT_STREQ(shown, again);
	free(again);
	free(shown);
}

static void check_remount(struct __test_metadata *_metadata)
{
	struct option first = random_option(), second = random_option();
	char *before = shown_options(), *after, text[256];
	int fd = create_file(MOUNT_POINT "/file", 2 * GRANULE), err;

	snprintf(text, sizeof(text), "%s=%s,%s=%s", first.name, first.value, second.name,
		 second.value);
	err = remount_tdmafs(text);
	after = shown_options();
	ASSERT_TRUE(!err || (err == -EINVAL && !strcmp(before, after)))
		TH_LOG("'%s' gave errno %d, and turned %s into %s", text, -err, before, after);
	close(fd);
	free(after);
	free(before);
}

/* Returns whether that made a mount. */
static bool try_options(struct __test_metadata *_metadata, int context)
{
	struct expected expected = {};
	int detached;

	for (int left = next_random(&state) % MOST_OPTIONS; left >= 0; left--) {
		struct option option = random_option();

		if (!set_option(_metadata, context, &option, &expected))
			return false;
	}
	if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0)) {
		ASSERT_TRUE(errno == EINVAL && has_reason(context));
		return false;
	}
	detached = fsmount(context, 0, 0);
	ASSERT_EQ(0, move_mount(detached, "", AT_FDCWD, MOUNT_POINT, MOVE_MOUNT_F_EMPTY_PATH));
	close(detached);
	check_shown(_metadata, &expected);
	check_remount(_metadata);
	ASSERT_EQ(0, umount(MOUNT_POINT));
	return true;
}

FIXTURE(mounts) {};

FIXTURE_SETUP(mounts)
{
	const char *seed = getenv("TDMA_SEED");

	ASSERT_EQ(0, use_private_mounts());
	state = seed ? strtoull(seed, NULL, 10) : (uint64_t)time(NULL);
	TH_LOG("replay: TDMA_SEED=%llu", (unsigned long long)state);
}

FIXTURE_TEARDOWN(mounts)
{
	EXPECT_TRUE(EVENTUALLY(sysfs_counter("file_bytes") == 0));
}

TEST_F_TIMEOUT(mounts, options_mean_what_the_manual_says_or_are_refused_with_a_reason, 1500)
{
	int64_t end = now_ms() + 1000 * strtol(getenv("TDMA_FUZZ_SECONDS") ?: "10", NULL, 10);
	unsigned long tried = 0, mounted = 0;

	for (; now_ms() < end || tried < 200; tried++) {
		int context = fsopen("tdmafs", FSOPEN_CLOEXEC);

		ASSERT_LE(0, context);
		mounted += try_options(_metadata, context);
		close(context);
	}
	TH_LOG("%lu sets of options, of which %lu made a mount", tried, mounted);
	EXPECT_TRUE(mounted && mounted < tried);
}

TEST_HARNESS_MAIN
