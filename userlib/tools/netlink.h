/* SPDX-License-Identifier: MIT */
/* Talking to the module. Unless a call returns an errno, it exits when it fails. */
#ifndef TDMACTL_NETLINK_H
#define TDMACTL_NETLINK_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>

#include <tdma/netlink.h>

/* One message, by attribute. What is absent is 0 or empty. */
struct record {
	bool present[TDMA_A_MAX + 1];
	uint64_t value[TDMA_A_MAX + 1];
	char name[64];
};

#define has(record, attr)	((record)->present[TDMA_A_##attr])
#define get(record, attr)	((record)->value[TDMA_A_##attr])

/* The caller frees @at. */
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

int netlink_connect(void);
bool sees_every_user(void);

/* Of the pool that the options name, or of all. */
struct records dump(enum tdma_cmd command);
struct records dump_events_after(uint64_t sequence);

int set_quota(uint32_t pool, uint32_t uid, const uint64_t *bytes);

void listen_for_events(void);
void wait_for_events(void);

#endif /* TDMACTL_NETLINK_H */
