/* SPDX-License-Identifier: GPL-2.0-only */
/* The operations that change or ask who owns a granule. */
#ifndef SELFTESTS_MODEL_OWNERSHIP_H
#define SELFTESTS_MODEL_OWNERSHIP_H

#include "memory.h"

static bool clear_idle_bit(int client, unsigned int granule)
{
	return atomic_fetch_and(clients[client].idle, ~(1ULL << granule)) >> granule & 1;
}

static void set_idle_bit(int client, unsigned int granule)
{
	atomic_fetch_or(clients[client].idle, 1ULL << granule);
}

static void take_ownership(int owner, unsigned int granule)
{
	claim(granule);
	holdings[granule].owner = owner;
	holdings[granule].last_owner = owner;
	holdings[granule].idle = false;
}

static void clear_owner(unsigned int granule)
{
	struct holding *holding = &holdings[granule];

	holding->claims -= !holding->idle;
	holding->owner = NOBODY;
	holding->idle = false;
}

/* For a client or a file that is about to be closed. */
static void forget_owner(int owner)
{
	for (int g = 0; g < GRANULES; g++) {
		if (holdings[g].owner == owner)
			clear_owner(g);
		if (holdings[g].last_owner == owner)
			holdings[g].last_owner = NOBODY;
	}
}

/* Take an idle granule back, unless the kernel was first. If it is kept, its contents must be. */
static void reuse_idle(unsigned int granule)
{
	struct holding *holding = &holdings[granule];
	int client = holding->owner;

	if (clear_idle_bit(client, granule)) {
		claim(granule);
		holding->idle = false;
		check_stamp(address_of(client, granule), holding->stamp);
		count_outcome(IDLE_KEPT);
	} else {
		clear_owner(granule);
		/* This also waits for whoever is still unmapping it. */
		expect(-ENOENT, give_back(&clients[client], granule * GRANULE, GRANULE),
		       "freeing a granule that was taken");
		count_outcome(IDLE_LOST);
	}
}

/* Take back any idle granules of @run, and return whether the client then owns all of it. */
static bool reuse_run(int client, struct run run)
{
	bool all = true;

	for (unsigned int g = run.first; g < end_of(run); g++) {
		if (holdings[g].idle)
			reuse_idle(g);
		all &= holdings[g].owner == client;
	}
	return all;
}

static bool has_no_idle(struct run run)
{
	for (unsigned int g = run.first; g < end_of(run); g++)
		if (holdings[g].idle)
			return false;
	return true;
}

static void accept_grant(int client, struct run run)
{
	for (unsigned int g = run.first; g < end_of(run); g++) {
		struct holding *holding = &holdings[g];

		if (holding->claims)
			fail("was granted granule %u, which it holds already", g);
		if (holding->idle && holding->owner != client && clear_idle_bit(holding->owner, g))
			fail("idle granule %u was taken with its bit still set", g);
		if (*clients[client].idle >> g & 1)
			fail("granule %u was granted with its idle bit set", g);
		take_ownership(client, g);
		stamp_fresh(client, g);
	}
	count_outcome(GRANTED);
}

static void accept_refusal(const struct tdma_ioc_alloc *alloc, int64_t err)
{
	bool fixed = alloc->flags & TDMA_IOC_ALLOC_AT;

	if (err == -EDQUOT)
		count_outcome(REFUSED_QUOTA);
	else if (err == -EBUSY && fixed)
		count_outcome(REFUSED_BUSY);
	else if (err == -ENOMEM && (!fixed || model->resizing))
		count_outcome(REFUSED_FULL);
	else if (err == -ENOSPC && !fixed)
		count_outcome(REFUSED_FRAGMENTED);
	else if (err != -ETIMEDOUT || !alloc->timeout_ms)
		fail("a valid request failed with errno %d", (int)-err);
}

static void op_alloc(int client)
{
	const struct tdma_ioc_info *info = &clients[client].info;
	struct run run = { .count = 1 + pick(pick(4) ? 3 : 12) };
	struct tdma_ioc_alloc alloc = {
		.length = run.count * GRANULE,
		.flags = pick(2) ? TDMA_IOC_ALLOC_TRY : 0,
		.timeout_ms = !pick(200),
	};
	int64_t offset;

	if (!pick(4)) {
		alloc.flags |= TDMA_IOC_ALLOC_AT;
		alloc.offset = pick(GRANULES - run.count + 1) * GRANULE;
	} else if (!pick(3)) {
		alloc.align = GRANULE << pick(4);
	}

	offset = alloc_ioctl(&clients[client], alloc);
	if (offset < 0) {
		accept_refusal(&alloc, offset);
		return;
	}
	if (offset % GRANULE || offset + alloc.length > WINDOW ||
	    (alloc.align && (offset - info->out_align_offset) % alloc.align) ||
	    (alloc.flags & TDMA_IOC_ALLOC_AT && (uint64_t)offset != alloc.offset))
		fail("offset %#llx is not what was asked for", (long long)offset);
	run.first = offset / GRANULE;
	accept_grant(client, run);
}

static void op_free(int client)
{
	struct run run = pick_run(client);
	bool owned = reuse_run(client, run);
	uint64_t word;

	if (owned) {
		for (unsigned int g = run.first; g < end_of(run); g++) {
			check_stamp(address_of(client, g), holdings[g].stamp);
			if (holdings[g].pins || holdings[g].exports)
				count_outcome(holdings[g].exports ? FREED_EXPORTED : FREED_PINNED);
			clear_owner(g);
		}
	}
	expect(owned ? 0 : -ENOENT,
	       give_back(&clients[client], run.first * GRANULE, run.count * GRANULE), "free");
	if (owned && read_word(address_of(client, run.first + pick(run.count)), &word))
		fail("a freed granule is still mapped");
}

static void op_phys(int client)
{
	struct run run = { pick_run(client).first, 1 };
	int64_t offset = run.first * GRANULE + pick(GRANULE);
	int64_t phys = phys_at(&clients[client], offset);

	if (model->scattered)
		expect(-EOPNOTSUPP, phys, "a physical address in a scattered pool");
	else if (!privileged)
		expect(-EPERM, phys, "a physical address without the capability");
	else if (has_no_idle(run))
		expect(reuse_run(client, run) ? model->pool_phys + offset : -ENOENT, phys,
		       "a physical address");
}

static void op_info(int client)
{
	struct tdma_ioc_info info = info_of(clients[client].fd);
	/* While another worker's file moves, it is charged for its old granules too. */
	uint64_t most = (QUOTA_GRANULES + MAX_FILE_GRANULES) * GRANULE, held = 0;

	for (int g = 0; g < GRANULES; g++)
		held += holdings[g].claims ? GRANULE : 0;
	if (info.out_charged < held || info.out_charged > most ||
	    info.out_free + info.out_charged > WINDOW || info.out_largest_free > info.out_free)
		fail("holding %llu: charged %llu, free %llu, largest %llu",
		     (unsigned long long)held, info.out_charged, info.out_free,
		     info.out_largest_free);
}

static void op_mark_idle(int client)
{
	struct run run = pick_run(client);

	for (unsigned int g = run.first; g < end_of(run); g++) {
		if (holdings[g].owner == client && !holdings[g].idle) {
			holdings[g].idle = true;
			holdings[g].claims--;
			set_idle_bit(client, g);
		}
	}
}

static void op_reuse_idle(int client)
{
	reuse_run(client, pick_run(client));
}

/* Set the idle bit of a granule that this client does not own. That must have no effect. */
static void op_mark_foreign(int client)
{
	unsigned int granule = pick(64);

	if (granule >= GRANULES || holdings[granule].owner != client)
		set_idle_bit(client, granule);
}

static void open_client(int client)
{
	clients[client].fd = open("/dev/tdma0", O_RDWR | O_CLOEXEC);
	clients[client].info = info_of(clients[client].fd);
	map_client(client);
}

/* Pins and exports stay, and outlive the client. */
static void op_reopen(int client)
{
	forget_owner(client);
	close(clients[client].fd);
	unmap_client(client);
	open_client(client);
}

#endif /* SELFTESTS_MODEL_OWNERSHIP_H */
