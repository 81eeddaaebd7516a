/* SPDX-License-Identifier: GPL-2.0-only */
/* The operations on a worker's file, which is on tdmafs or anonymous, and has whole granules. */
#ifndef SELFTESTS_MODEL_FILE_OPS_H
#define SELFTESTS_MODEL_FILE_OPS_H

#include "genl.h"
#include "holds.h"
#include "tdmafs.h"

static struct {
	int fd;		/* or 0 while there is no file */
	bool anonymous;
	struct run run;
	char *mapped;	/* a lasting mapping of MAX_FILE_GRANULES, or NULL */
} file;

/* Opened by root, so that it shows where the file is. */
static int pagemap;

/* The model knows a file as a run, which in a scattered pool it is only with one granule. */
static unsigned int longest_file(void)
{
	return model->scattered ? 1 : MAX_FILE_GRANULES;
}

static void store_file_offset(const struct nlmsghdr *reply, void *offset)
{
	if (genl_number(reply, TDMA_A_CLIENT) == self->holder_ids[THE_FILE] &&
	    genl_number(reply, TDMA_A_STATE) == TDMA_EXTENT_USED)
		*(uint64_t *)offset = genl_number(reply, TDMA_A_OFFSET);
}

static unsigned int find_in_map(void)
{
	uint64_t offset = WINDOW;

	genl_dump(TDMA_CMD_GET_MAP, store_file_offset, &offset);
	return offset / GRANULE;
}

static unsigned int find_by_address(void)
{
	char *page = map_shared(file.fd, PAGE, 0);
	uint64_t word, entry;

	expect(true, read_word(page, &word), "whether a file can be read");
	entry = table_entry(pagemap, (uintptr_t)page / PAGE);
	munmap(page, PAGE);
	return ((entry & PAGEMAP_PFN) * PAGE - model->pool_phys) / GRANULE;
}

static uint64_t read_file_word(unsigned int index, size_t spot)
{
	uint64_t word = 0;

	expect(sizeof(word), pread(file.fd, &word, sizeof(word), index * GRANULE + spot), "a read");
	return word;
}

/* Each granule gets another stamp, so that a move cannot mix them up unnoticed. */
static uint64_t stamp_fresh_in_file(unsigned int index)
{
	uint64_t stamp = new_stamp() ^ index << 28;

	for (size_t i = 0; i < ARRAY_SIZE(spots); i++) {
		expect(0, read_file_word(index, spots[i]), "a word of a file's fresh granule");
		expect(sizeof(stamp), pwrite(file.fd, &stamp, sizeof(stamp),
					     index * GRANULE + spots[i]), "a write");
	}
	return stamp;
}

/* Drop the claims before a call that may release the granules, and save their stamps. */
static void release_file_granules(uint64_t stamps[MAX_FILE_GRANULES])
{
	for (unsigned int i = 0; i < file.run.count; i++) {
		stamps[i] = holdings[file.run.first + i].stamp;
		clear_owner(file.run.first + i);
	}
}

/* Claim the @count granules that the file has now. Those that it kept must have their @stamps. */
static void accept_file_granules(unsigned int count, const uint64_t *stamps)
{
	struct run run = { .count = count };

	if (count)
		run.first = model->scattered ? find_in_map() : find_by_address();
	expect(count * GRANULE, stat_of(file.fd).st_size, "a file's size");
	if (end_of(run) > GRANULES)
		fail("a file lies at granule %u", run.first);
	for (unsigned int i = 0; i < count; i++) {
		unsigned int g = run.first + i;

		if (holdings[g].claims && (g != file.run.first + i || i >= file.run.count))
			fail("a file was given granule %u, which its worker holds already", g);
		if (holdings[g].idle && clear_idle_bit(holdings[g].owner, g))
			fail("a file took idle granule %u with its bit still set", g);
		take_ownership(THE_FILE, g);
		holdings[g].stamp = i < file.run.count ? stamps[i] : stamp_fresh_in_file(i);
		expect(holdings[g].stamp, read_file_word(i, pick_spot()), "a file's stamp");
	}
	file.run = run;
}

static void open_file(int client)
{
	struct tdma_ioc_file_info info = { .size = sizeof(info) };
	unsigned int count = pick(4) ? 0 : 1 + pick(3) % longest_file();
	int fd = count ? create_anonymous(&clients[client], count * GRANULE) :
			 or_errno(open(MOUNT_POINT, O_TMPFILE | O_RDWR, 0600));

	if (count && fd < 0) {
		accept_refusal(&(struct tdma_ioc_alloc){}, fd);
		return;
	}
	expect(0, pool_ioctl(fd, TDMA_IOC_FILE_INFO, &info), "asking about a new file");
	self->holder_ids[THE_FILE] = info.out_id;
	file.fd = fd;
	file.anonymous = count;
	accept_file_granules(count, NULL);
}

static int resize_somehow(unsigned int count)
{
	if (count <= file.run.count || pick(2))
		return resize(file.fd, count * GRANULE);
	if (pick(2))
		return or_errno(fallocate(file.fd, 0, 0, count * GRANULE));
	return pwrite(file.fd, "", 1, count * GRANULE - 1) < 0 ? -errno : 0;
}

static void op_file_resize(int client)
{
	unsigned int count = (file.run.count + (pick(3) ? 1 : pick(5))) % (longest_file() + 1);
	bool held = file.mapped, pinned = false;
	uint64_t stamps[MAX_FILE_GRANULES];
	struct run old = file.run;
	int err;

	if (!file.fd) {
		open_file(client);
		return;
	}
	/* The pool is usually full, and a move needs room. */
	if (count > old.count && pick(2))
		op_free(client);
	for (unsigned int g = old.first; g < end_of(old); g++) {
		held |= holdings[g].exports;
		pinned |= holdings[g].pins;
	}
	release_file_granules(stamps);
	err = resize_somehow(count);
	accept_file_granules(err ? old.count : count, stamps);

	if (file.anonymous || count == old.count)
		expect(count == old.count ? 0 : -EPERM, err, "a size that cannot change");
	else if (count < old.count)
		expect(held ? -EBUSY : 0, err, "shrinking");
	else if (err && err != -ENOSPC && err != -EDQUOT)
		expect(held || pinned ? -EBUSY : 0, err, "growing");

	if (old.count && file.run.count && file.run.first != old.first) {
		expect(false, err || held || pinned || count < old.count, "a forbidden move");
		count_outcome(FILE_MOVED);
	} else if (count > old.count && !file.anonymous) {
		count_outcome(!err ? FILE_GREW : err == -EBUSY ? FILE_HELD : FILE_REFUSED);
	}
}

static void unmap_file(void)
{
	if (file.mapped)
		munmap(file.mapped, MAX_FILE_GRANULES * GRANULE);
	file.mapped = NULL;
}

static void op_file_map(int client)
{
	unmap_file();
	if (file.fd && !pick(3))
		file.mapped = map_shared(file.fd, MAX_FILE_GRANULES * GRANULE, 0);
}

static void op_file_touch(int client)
{
	unsigned int index = pick(MAX_FILE_GRANULES);
	bool inside = index < file.run.count;
	uint64_t word = 0;

	if (file.mapped)
		expect(inside, read_word(file.mapped + index * GRANULE + pick_spot(), &word),
		       "whether a file's granule can be read");
	else if (inside)
		word = read_file_word(index, pick_spot());
	if (inside)
		expect(holdings[file.run.first + index].stamp, word, "a file's stamp");
}

/* Pin or export one granule. op_pin() and op_export() end that, as they do for a client's. */
static void op_file_hold(int client)
{
	unsigned int index = pick(MAX_FILE_GRANULES), slot = pick(SLOTS);
	struct run run = { file.run.first + index, 1 };

	if (index >= file.run.count)
		return;
	if (pick(2) && !pins[slot].run.count) {
		char *page = map_shared(file.fd, PAGE, index * GRANULE);

		pins[slot].fd = pin_page(page);
		pin(&pins[slot], run);
		munmap(page, PAGE);
	} else if (!exports[slot].run.count) {
		int dmabuf = export_file(file.fd, index * GRANULE, GRANULE, 0);

		expect(true, dmabuf > 0, "whether a file can be exported");
		exports[slot] = (struct hold){ .run = run, .fd = dmabuf };
		count_export(run, 1);
	}
}

/* Pins and exports stay, and outlive the file. */
static void op_file_close(int client)
{
	if (!file.fd)
		return;
	forget_owner(THE_FILE);
	close(file.fd);
	unmap_file();
	memset(&file, 0, sizeof(file));
}

#endif /* SELFTESTS_MODEL_FILE_OPS_H */
