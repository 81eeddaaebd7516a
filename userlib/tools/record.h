/* SPDX-License-Identifier: MIT */
/* A record is one netlink reply: a pool, a client, a file, an extent, a user or an event. */
#ifndef TDMACTL_RECORD_H
#define TDMACTL_RECORD_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>

#include <tdma/netlink.h>

#include "text.h"

struct process {
	uint32_t pid;
	struct strbuf name;
};

/* Indexed by attribute. An absent attribute's value is 0, and an absent name is empty. */
struct record {
	bool present[TDMA_A_MAX + 1];
	uint64_t value[TDMA_A_MAX + 1];
	char name[64];
	const char *cgroup, *quota_cgroup;	/* or NULL; valid until forget_cgroups() */

	/* What locate.c has found out about a file. @processes is known only if @searched. */
	char *path;
	struct process *processes;
	size_t process_count;
	bool searched;
};

#define has(record, attr)	((record)->present[TDMA_A_##attr])
#define get(record, attr)	((record)->value[TDMA_A_##attr])

/* An array of records. Whoever gets one from a dump frees @at. */
struct records {
	struct record *at;
	size_t count;
};

static inline struct record *records_end(const struct records *records)
{
	return records->count ? records->at + records->count : records->at;
}

#define for_each_record(each, records) \
	for (struct record *(each) = (records)->at; (each) < records_end(records); (each)++)

#endif /* TDMACTL_RECORD_H */
