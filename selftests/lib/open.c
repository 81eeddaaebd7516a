// SPDX-License-Identifier: GPL-2.0-only
/* Options and the environment. */
#include "lib_test.h"

TEST_F(lib, the_name_is_copied)
{
	char name[] = "gradients";
	struct tdma_allocator *a = OPEN_WITH(.name = name);

	ASSERT_NE(NULL, a);
	name[0] = 'x';
	EXPECT_STREQ("gradients", tdma_name(a));
	EXPECT_STRNE("", tdma_name(self->a));
	tdma_close(a);
	tdma_close(NULL);
}

TEST_F(lib, options_may_be_older_or_newer_than_the_library)
{
	struct {
		struct tdma_options known;
		uint64_t future;
	} options = { .known = { .size = offsetof(struct tdma_options, limit), .limit = MIB } };
	struct tdma_allocator *a = tdma_open(&options.known);

	ASSERT_NE(NULL, a);
	EXPECT_EQ(0, stats_of(a).bytes_limit);
	tdma_close(a);

	options.known.size = sizeof(options);
	a = tdma_open(&options.known);
	ASSERT_NE(NULL, a);
	EXPECT_EQ(MIB, stats_of(a).bytes_limit);
	tdma_close(a);

	options.future = 1ULL << 63;
	EXPECT_FAILS(tdma_open(&options.known), E2BIG, "");
	options.known.size = 0;
	EXPECT_FAILS(tdma_open(&options.known), EINVAL, "size");
	options.known.size = 4097;
	EXPECT_FAILS(tdma_open(&options.known), EINVAL, "size is 4097");
}

TEST_F(lib, bad_options_are_refused)
{
	EXPECT_FAILS(OPEN_WITH(.flags = 1 << 2), EOPNOTSUPP, "flag");
	EXPECT_FAILS(OPEN_WITH(.backend = 99), EINVAL, "99");
	EXPECT_FAILS(OPEN_WITH(.backend = TDMA_BACKEND_PROVIDER), EINVAL, "provider");
	EXPECT_FAILS(OPEN_WITH(.provider = &(struct tdma_provider){ 0 }), EINVAL, "provider");
	EXPECT_FAILS(OPEN_WITH(.provider = &(struct tdma_provider){ 0 },
			       .backend = TDMA_BACKEND_HOST), EINVAL, "another backend");
	EXPECT_FAILS(OPEN_WITH(.device = "/dev/tdma0", .near = TDMA_NEAR_THREAD), EINVAL, "near");
	EXPECT_FAILS(OPEN_WITH(.reserve = SIZE_MAX), ENOMEM, "too large");
}

TEST(the_environment_chooses_the_backend_and_its_size)
{
	static const char *const same_size[] = { "6291456", "6144K", "6m", "6MiB" };

	setenv("TDMA_BACKEND", "host", 1);
	for (size_t i = 0; i < ARRAY_SIZE(same_size); i++) {
		struct tdma_allocator *a;

		setenv("TDMA_HOST_SIZE", same_size[i], 1);
		a = tdma_open(NULL);
		ASSERT_NE(NULL, a);
		EXPECT_EQ(6 * MIB, stats_of(a).bytes_total);
		tdma_close(a);
	}
}

TEST(options_beat_the_environment)
{
	struct tdma_allocator *a;

	setenv("TDMA_BACKEND", "device", 1);
	setenv("TDMA_HOST_SIZE", "6M", 1);
	a = OPEN_WITH(.backend = TDMA_BACKEND_HOST, .host_size = 10 * MIB);
	ASSERT_NE(NULL, a);
	EXPECT_EQ(10 * MIB, stats_of(a).bytes_total);
	tdma_close(a);

	setenv("TDMA_BACKEND", "host", 1);
	setenv("TDMA_DEVICE", "/dev/tdma998", 1);
	EXPECT_FAILS(OPEN_WITH(.device = "/dev/tdma999"), ENOENT, "/dev/tdma999");
	EXPECT_FAILS(OPEN_WITH(.backend = TDMA_BACKEND_DEVICE), ENOENT, "/dev/tdma998");
}

TEST(bad_environment_values_are_named)
{
	static const char *const sizes[] = { "lots", "-1", "1.5G", "4GB", "0", "99999999999T" };

	setenv("TDMA_BACKEND", "hots", 1);
	EXPECT_FAILS(tdma_open(NULL), EINVAL, "TDMA_BACKEND");
	EXPECT_HAS(tdma_last_error(), "hots");

	setenv("TDMA_BACKEND", "host", 1);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		setenv("TDMA_HOST_SIZE", sizes[i], 1);
		EXPECT_FAILS(tdma_open(NULL), EINVAL, "TDMA_HOST_SIZE");
		EXPECT_HAS(tdma_last_error(), sizes[i]);
	}

	setenv("TDMA_HOST_SIZE", "1000000T", 1);
	EXPECT_FAILS(tdma_open(NULL), ENOMEM, "PiB");
	setenv("TDMA_HOST_SIZE", "16000000T", 1);
	EXPECT_FAILS(tdma_open(NULL), ENOMEM, "too large for the address space");

	unsetenv("TDMA_HOST_SIZE");
	setenv("TDMA_DEBUG", "maybe", 1);
	EXPECT_FAILS(tdma_open(NULL), EINVAL, "TDMA_DEBUG");
	unsetenv("TDMA_DEBUG");
	setenv("TDMA_HOST_SHARED", "10", 1);
	EXPECT_FAILS(OPEN_WITH(.backend = TDMA_BACKEND_HOST), EINVAL, "TDMA_HOST_SHARED is '10'");
}

TEST_F(lib, a_long_name_is_kept_and_a_long_message_is_cut)
{
	static char text[100000];
	struct tdma_allocator *a;

	memset(text, 'x', sizeof(text) - 1);
	a = OPEN_WITH(.name = text);
	EXPECT_EQ(0, strcmp(text, tdma_name(a)));
	tdma_close(a);
	EXPECT_FAILS(OPEN_WITH(.device = text), ENAMETOOLONG, "cannot open xxx");
	EXPECT_EQ(383, strlen(tdma_last_error()));
}

TEST(an_error_stays_one_line_of_text)
{
	setenv("TDMA_BACKEND", "a\nb\033[2J%s%n", 1);
	EXPECT_FAILS(tdma_open(NULL), EINVAL, "%s%n");
	EXPECT_EQ(NULL, strpbrk(tdma_last_error(), "\n\033"));
}

TEST(a_missing_module_is_told_from_a_missing_pool)
{
	bool loaded = !access("/sys/class/tdma", F_OK);

	unsetenv("TDMA_BACKEND");
	setenv("TDMA_DEVICE", "/dev/tdma999", 1);
	EXPECT_FAILS(tdma_open(NULL), ENOENT, "/dev/tdma999");
	EXPECT_EQ(!loaded, !!strstr(tdma_last_error(), "not loaded"))
		TH_LOG("%s", tdma_last_error());
	if (!loaded)
		EXPECT_FAILS(OPEN_WITH(.near = TDMA_NEAR_THREAD), ENOENT, "not loaded");
}

TEST(another_device_is_not_taken_for_a_pool)
{
	EXPECT_FAILS(OPEN_WITH(.device = "/dev/null"), EINVAL, "/dev/null");
}

TEST(bad_pci_addresses_are_named)
{
	static const char *const malformed[] = {
		"", "gpu0", "0000:3b:00", "0000:3b:00.8", "0000:3b:20.0", "0000:3b:00.0 ",
		"0000:3b:00.00", "0:0:0:0.0", "0x0:3b:00.0", "-1:3b:00.0", "../../0000:00:00.0",
	};

	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
		EXPECT_FAILS(OPEN_WITH(.near = malformed[i]), EINVAL, "a PCI address");
	EXPECT_FAILS(OPEN_WITH(.near = "abcd:fe:1f.7"), ENODEV, "no PCI device abcd:fe:1f.7");
}

TEST(the_list_of_pools_ends)
{
	struct tdma_pool_info info = { .size = sizeof(info) };

	EXPECT_EQ(-ENOENT, tdma_get_pool(999, &info));
	EXPECT_EQ(-EINVAL, tdma_get_pool(0, NULL));
	info.size = 0;
	EXPECT_EQ(-EINVAL, tdma_get_pool(0, &info));
}

static size_t count_mappings(void)
{
	return occurrences(text_at("/proc/self/maps"), "\n");
}

/* Counts this process's descriptors that have none of @flags. */
static int count_descriptors(int flags)
{
	int count = 0;

	for (int fd = 0; fd < 256; fd++)
		count += fcntl(fd, F_GETFD) >= 0 && !(fcntl(fd, F_GETFD) & flags);
	return count;
}

TEST_F(lib, opening_and_closing_leaves_nothing_behind)
{
	int inheritable = count_descriptors(FD_CLOEXEC), descriptors = count_descriptors(0);
	size_t mappings = count_mappings();

	for (int round = 0; round < 100; round++) {
		struct tdma_allocator *a = tdma_open(NULL);
		void *buffer = tdma_alloc(a, 100, 0);

		ASSERT_NE(NULL, buffer);
		EXPECT_EQ(inheritable, count_descriptors(FD_CLOEXEC));
		if (round % 2)
			tdma_close(a);
		EXPECT_EQ(0, tdma_free(buffer));
		if (round % 2 == 0)
			tdma_close(a);
	}
	EXPECT_EQ(descriptors, count_descriptors(0));
	/* malloc and the library's address tables may have added a few, but not one a round. */
	EXPECT_GT(mappings + 50, count_mappings());
}

TEST_HARNESS_MAIN
