/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Pins and exports, which keep a granule from reuse after its free. Each operation makes or ends
 * one.
 */
#ifndef SELFTESTS_MODEL_HOLDS_H
#define SELFTESTS_MODEL_HOLDS_H

#include <linux/io_uring.h>
#include <sys/syscall.h>

#include "ownership.h"

#define SLOTS 2

struct hold {
	struct run run;	/* count is 0 while the slot is unused */
	int fd;
	bool read_only;
};

static struct hold pins[SLOTS], exports[SLOTS], long_pin;

static void pin(struct hold *hold, struct run run)
{
	hold->run = run;
	holdings[run.first].pins++;
	holdings[run.first].claims++;
}

static void unpin(struct hold *hold)
{
	holdings[hold->run.first].pins--;
	holdings[hold->run.first].claims--;
	hold->run.count = 0;
}

/* A pipe holds an ordinary reference to the page. Reading it shows what the page has by then. */
static void op_pin(int client)
{
	struct hold *hold = &pins[pick(SLOTS)];
	struct run run = { pick_run(client).first, 1 };
	uint64_t word = 0;

	if (hold->run.count) {
		expect(sizeof(word), read(hold->fd, &word, sizeof(word)), "reading a pipe");
		expect(holdings[hold->run.first].stamp, word, "a pinned page's stamp");
		unpin(hold);
		close(hold->fd);
	} else if (reuse_run(client, run)) {
		hold->fd = pin_page(address_of(client, run.first));
		pin(hold, run);
	}
}

static int ring_register(int opcode, struct iovec *buffer)
{
	return syscall(SYS_io_uring_register, long_pin.fd, opcode, buffer, !!buffer) ? -errno : 0;
}

/* io_uring takes a long-term pin, as a driver does. Some kernels lack it, or refuse this memory. */
static void op_pin_long_term(int client)
{
	struct run run = { pick_run(client).first, 1 };
	struct iovec buffer = { address_of(client, run.first), PAGE };
	int err;

	if (!long_pin.fd)
		long_pin.fd = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){});
	if (long_pin.run.count) {
		unpin(&long_pin);
		expect(0, ring_register(IORING_UNREGISTER_BUFFERS, NULL), "unpinning");
	} else if (long_pin.fd > 0 && reuse_run(client, run)) {
		err = ring_register(IORING_REGISTER_BUFFERS, &buffer);
		if (err == -EOPNOTSUPP)
			return;
		expect(0, err, "a long-term pin");
		pin(&long_pin, run);
	}
}

static void count_export(struct run run, int change)
{
	for (unsigned int g = run.first; g < end_of(run); g++) {
		holdings[g].exports += change;
		holdings[g].claims += change;
	}
}

static void op_export(int client)
{
	struct hold *hold = &exports[pick(SLOTS)];
	struct run run = pick_run(client);
	struct tdma_ioc_export export = {
		.size = sizeof(export),
		.flags = pick(2) ? TDMA_IOC_EXPORT_READ_ONLY : 0,
		.offset = run.first * GRANULE,
		.length = run.count * GRANULE,
	};
	bool owned;

	if (hold->run.count) {
		count_export(hold->run, -1);
		hold->run.count = 0;
		close(hold->fd);
		return;
	}
	owned = reuse_run(client, run);
	hold->fd = pool_ioctl(clients[client].fd, TDMA_IOC_EXPORT, &export);
	expect(owned ? 0 : -ENOENT, hold->fd < 0 ? hold->fd : 0, "an export");
	if (owned) {
		hold->run = run;
		hold->read_only = export.flags;
		count_export(run, 1);
	}
}

static void op_use_export(int client)
{
	const struct hold *hold = &exports[pick(SLOTS)];
	int protection = PROT_READ | (pick(2) ? PROT_WRITE : 0);
	unsigned int nth;
	uint64_t *page;

	if (!hold->run.count)
		return;
	nth = pick(hold->run.count + 1);
	page = mmap(NULL, PAGE, protection, MAP_SHARED, hold->fd, nth * GRANULE);
	expect(nth == hold->run.count || (hold->read_only && protection & PROT_WRITE),
	       page == MAP_FAILED, "whether a dma-buf refuses a mapping");
	if (page == MAP_FAILED)
		return;
	expect(holdings[hold->run.first + nth].stamp, *page, "an exported granule's stamp");
	munmap(page, PAGE);
}

#endif /* SELFTESTS_MODEL_HOLDS_H */
