/* SPDX-License-Identifier: GPL-2.0-only */
/* An audit pauses every worker, and compares the kernel's map and counters with the model's. */
#ifndef SELFTESTS_MODEL_AUDIT_H
#define SELFTESTS_MODEL_AUDIT_H

#include "genl.h"
#include "jobs.h"
#include "kmod_test.h"
#include "model.h"

/* The pool's state while every worker is paused. */
struct snapshot {
	struct granule_state {
		enum tdma_extent_state state;
		uid_t uid;
		uint32_t client;
		uint64_t cgroup;
		unsigned int worker;
	} granules[GRANULES];
	uint64_t charged[USERS];
};

static char mismatch[160];

static struct granule_state expected_state(unsigned int granule)
{
	for (unsigned int i = 0; i < model->nr_workers; i++) {
		const struct worker *worker = &model->workers[i];
		const struct holding *holding = &worker->holdings[granule];
		int owner = holding->owner, last_owner = holding->last_owner;
		uint32_t client = last_owner == NOBODY ? 0 : worker->holder_ids[last_owner];

		if (owner != NOBODY && (!holding->idle || worker->idle_bits[owner] >> granule & 1))
			return (struct granule_state){
				holding->idle ? TDMA_EXTENT_IDLE : TDMA_EXTENT_USED,
				uid_of(i), client, paying_cgroup(i), i
			};
		if (holding->exports || holding->pins)
			return (struct granule_state){
				holding->exports ? TDMA_EXTENT_EXPORTED : TDMA_EXTENT_QUARANTINED,
				uid_of(i), client, paying_cgroup(i), i
			};
	}
	return (struct granule_state){ .state = TDMA_EXTENT_FREE };
}

static void store_extent(const struct nlmsghdr *reply, void *context)
{
	uint64_t first = genl_number(reply, TDMA_A_OFFSET) / GRANULE;
	uint64_t end = first + genl_number(reply, TDMA_A_LENGTH) / GRANULE;
	struct granule_state state = {
		.state = genl_number(reply, TDMA_A_STATE),
		.uid = genl_number(reply, TDMA_A_UID),
		.client = genl_number(reply, TDMA_A_CLIENT),
		.cgroup = genl_number(reply, TDMA_A_CGROUP_ID),
	};
	struct snapshot *snapshot = context;

	for (; !genl_number(reply, TDMA_A_POOL) && first < end && first < GRANULES; first++)
		snapshot->granules[first] = state;
}

static void store_user(const struct nlmsghdr *reply, void *context)
{
	uint64_t user = genl_number(reply, TDMA_A_UID) - FIRST_UID;
	struct snapshot *snapshot = context;

	if (user < USERS)
		snapshot->charged[user] = genl_number(reply, TDMA_A_CHARGED_BYTES);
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

static uint64_t bytes_in_files(void)
{
	uint64_t bytes = 0;

	for (unsigned int i = 0; i < model->nr_workers; i++)
		for (int g = 0; g < GRANULES; g++)
			bytes += model->workers[i].holdings[g].owner == THE_FILE ? GRANULE : 0;
	return bytes;
}

static bool is_available(enum tdma_extent_state state)
{
	return state == TDMA_EXTENT_FREE || (state == TDMA_EXTENT_ABSENT && model->scattered);
}

static bool counters_agree(const struct snapshot *snapshot)
{
	uint64_t bytes[TDMA_EXTENT_ABSENT + 1] = {}, run = 0, longest = 0;
	uint64_t occupied = sysfs_counter("max_bytes") - SMALL_POOL;

	for (int g = 0; g < GRANULES; g++) {
		bytes[snapshot->granules[g].state] += GRANULE;
		run = is_available(snapshot->granules[g].state) ? run + GRANULE : 0;
		longest = run > longest ? run : longest;
	}
	longest = longest < bytes[TDMA_EXTENT_FREE] ? longest : bytes[TDMA_EXTENT_FREE];
	return same_counter("total_bytes", occupied + SMALL_POOL - bytes[TDMA_EXTENT_ABSENT]) &&
	       same_counter("free_bytes", bytes[TDMA_EXTENT_FREE]) &&
	       same_counter("largest_free_bytes", longest) &&
	       same_counter("used_bytes",
			    occupied + bytes[TDMA_EXTENT_USED] + bytes[TDMA_EXTENT_IDLE]) &&
	       same_counter("idle_bytes", bytes[TDMA_EXTENT_IDLE]) &&
	       same_counter("file_bytes", bytes_in_files()) &&
	       same_counter("exported_bytes", bytes[TDMA_EXTENT_EXPORTED]) &&
	       same_counter("quarantined_bytes", bytes[TDMA_EXTENT_QUARANTINED]) &&
	       same_counter("clients", CLIENTS * model->nr_workers + !!occupied);
}

static bool cgroup_agrees(uint64_t id, int worker, uint64_t charged, uint64_t quota)
{
	struct cgroup_usage found = cgroup_usage(id);

	return same("a cgroup's charge", worker, charged, found.charged) &&
	       same("a cgroup's quota", worker, quota * GRANULE, found.quota) &&
	       same("whether a cgroup is over quota", worker, false, charged > found.quota);
}

/* @held has the bytes that each worker is charged for. */
static bool cgroups_agree(const uint64_t *held)
{
	for (unsigned int i = 0; i < model->nr_workers; i++)
		if (!cgroup_agrees(make_cgroup(job_of(i)), i, held[i] + held[i ^ 1],
				   JOB_QUOTA_GRANULES) ||
		    (own_cgroups[i] &&
		     !cgroup_agrees(own_cgroups[i], i, held[i], WORKER_QUOTA_GRANULES)))
			return false;
	return true;
}

static bool kernel_agrees(void)
{
	uint64_t charged[USERS] = {}, held[MAX_WORKERS] = {};
	struct snapshot found = {};

	if (!same("a dump failed", 0, false,
		  genl_dump(TDMA_CMD_GET_MAP, store_extent, &found) < 0 ||
		  genl_dump(TDMA_CMD_GET_USERS, store_user, &found) < 0))
		return false;
	for (int g = 0; g < GRANULES; g++) {
		struct granule_state wanted = expected_state(g);

		/* The model does not know which unused slots have memory. */
		if (wanted.state == TDMA_EXTENT_FREE && (model->resizing || model->scattered) &&
		    found.granules[g].state == TDMA_EXTENT_ABSENT)
			continue;
		if (!same("a granule's state", g, wanted.state, found.granules[g].state) ||
		    !same("a granule's user", g, wanted.uid, found.granules[g].uid) ||
		    !same("a granule's client", g, wanted.client, found.granules[g].client) ||
		    (wanted.uid &&
		     !same("a granule's cgroup", g, wanted.cgroup, found.granules[g].cgroup)))
			return false;
		if (wanted.uid) {
			charged[wanted.uid - FIRST_UID] += GRANULE;
			held[wanted.worker] += GRANULE;
		}
	}
	for (int user = 0; user < USERS; user++)
		if (!same("a user's charge", user, charged[user], found.charged[user]))
			return false;
	return cgroups_agree(held) && counters_agree(&found);
}

static bool all_paused(void)
{
	for (unsigned int i = 0; i < model->nr_workers; i++)
		if (!same("a worker's pause", i, model->audit, model->workers[i].paused_for))
			return model->failed;
	return true;
}

/*
 * First all workers pause, and then all read their idle bitmaps. The comparison is retried, because
 * the quarantine takes a moment to drain.
 */
static bool audit(void)
{
	bool agreed;

	model->audit++;
	agreed = EVENTUALLY(all_paused());
	model->audit += 2;
	agreed = agreed && EVENTUALLY(all_paused()) && !model->failed &&
		 EVENTUALLY(kernel_agrees()) &&
		 same("whether a cgroup was removed", 0, true,
		      remove_worker_cgroup(model->audit / 4 % model->nr_workers)) &&
		 EVENTUALLY(kernel_agrees());
	model->audit++;
	return agreed;
}

#endif /* SELFTESTS_MODEL_AUDIT_H */
