/* SPDX-License-Identifier: GPL-2.0-only */
/* Stopping every worker, to compare the kernel's map and figures with the model's. */
#ifndef SELFTESTS_MODEL_AUDIT_H
#define SELFTESTS_MODEL_AUDIT_H

#include "genl.h"
#include "kmod_test.h"
#include "model.h"

/* What a pool looks like when everybody stands still. */
struct picture {
	struct look {
		enum tdma_extent_state state;
		uid_t uid;
		uint32_t client;
	} granules[GRANULES];
	uint64_t charged[USERS];
};

static char mismatch[160];

static struct look expected_look(unsigned int granule)
{
	for (unsigned int i = 0; i < model->nr_workers; i++) {
		const struct worker *worker = &model->workers[i];
		const struct holding *holding = &worker->holdings[granule];
		int owner = holding->owner, grantee = holding->grantee;
		uint32_t client = grantee == NOBODY ? 0 : worker->client_ids[grantee];

		if (owner != NOBODY && (!holding->idle || worker->idle_bits[owner] >> granule & 1))
			return (struct look){ holding->idle ? TDMA_EXTENT_IDLE : TDMA_EXTENT_USED,
					      uid_of(i), client };
		if (holding->exports || holding->pins)
			return (struct look){ holding->exports ? TDMA_EXTENT_EXPORTED :
					      TDMA_EXTENT_QUARANTINED, uid_of(i), client };
	}
	return (struct look){ .state = TDMA_EXTENT_FREE };
}

static void draw_extent(const struct nlmsghdr *reply, void *context)
{
	uint64_t first = genl_number(reply, TDMA_A_OFFSET) / GRANULE;
	uint64_t end = first + genl_number(reply, TDMA_A_LENGTH) / GRANULE;
	struct look look = { genl_number(reply, TDMA_A_STATE), genl_number(reply, TDMA_A_UID),
			     genl_number(reply, TDMA_A_CLIENT) };
	struct picture *picture = context;

	for (; !genl_number(reply, TDMA_A_POOL) && first < end && first < GRANULES; first++)
		picture->granules[first] = look;
}

static void draw_user(const struct nlmsghdr *reply, void *context)
{
	uint64_t user = genl_number(reply, TDMA_A_UID) - FIRST_UID;
	struct picture *picture = context;

	if (user < USERS)
		picture->charged[user] = genl_number(reply, TDMA_A_CHARGED_BYTES);
}

static bool same(const char *what, int which, uint64_t expected, uint64_t found)
{
	if (expected != found)
		snprintf(mismatch, sizeof(mismatch), "%s (%d): expected %llu, found %llu", what,
			 which, (unsigned long long)expected, (unsigned long long)found);
	return expected == found;
}

static bool same_counter(const char *name, uint64_t expected)
{
	return same(name, 0, expected, sysfs_counter(name));
}

static bool counters_agree(const struct picture *picture)
{
	uint64_t bytes[TDMA_EXTENT_RETIRED + 1] = {}, run = 0, longest = 0;
	uint64_t ballast = sysfs_counter("total_bytes") - SMALL_POOL;

	for (int g = 0; g < GRANULES; g++) {
		bytes[picture->granules[g].state] += GRANULE;
		run = picture->granules[g].state == TDMA_EXTENT_FREE ? run + GRANULE : 0;
		longest = run > longest ? run : longest;
	}
	return same_counter("free_bytes", bytes[TDMA_EXTENT_FREE]) &&
	       same_counter("largest_free_bytes", longest) &&
	       same_counter("used_bytes",
			    ballast + bytes[TDMA_EXTENT_USED] + bytes[TDMA_EXTENT_IDLE]) &&
	       same_counter("idle_bytes", bytes[TDMA_EXTENT_IDLE]) &&
	       same_counter("exported_bytes", bytes[TDMA_EXTENT_EXPORTED]) &&
	       same_counter("quarantined_bytes", bytes[TDMA_EXTENT_QUARANTINED]) &&
	       same_counter("clients", CLIENTS * model->nr_workers + !!ballast);
}

static bool kernel_agrees(void)
{
	uint64_t charged[USERS] = {};
	struct picture found = {};

	if (!same("a dump failed", 0, false, genl_dump(TDMA_CMD_GET_MAP, draw_extent, &found) < 0 ||
		  genl_dump(TDMA_CMD_GET_USERS, draw_user, &found) < 0))
		return false;
	for (int g = 0; g < GRANULES; g++) {
		struct look look = expected_look(g);

		if (!same("a granule's state", g, look.state, found.granules[g].state) ||
		    !same("a granule's user", g, look.uid, found.granules[g].uid) ||
		    !same("a granule's client", g, look.client, found.granules[g].client))
			return false;
		if (look.uid)
			charged[look.uid - FIRST_UID] += GRANULE;
	}
	for (int user = 0; user < USERS; user++)
		if (!same("a user's charge", user, charged[user], found.charged[user]))
			return false;
	return counters_agree(&found);
}

static bool all_paused(void)
{
	for (unsigned int i = 0; i < model->nr_workers; i++)
		if (!same("a worker's pause", i, model->audit, model->workers[i].paused_for))
			return model->failed;
	return true;
}

/* First all stop, and then all read their idle bitmaps. A quarantine takes a moment to drain. */
static bool audit(void)
{
	bool agreed;

	model->audit++;
	agreed = EVENTUALLY(all_paused());
	model->audit += 2;
	agreed = agreed && EVENTUALLY(all_paused()) && !model->failed &&
		 EVENTUALLY(kernel_agrees());
	model->audit++;
	return agreed;
}

#endif /* SELFTESTS_MODEL_AUDIT_H */
