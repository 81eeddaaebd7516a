// SPDX-License-Identifier: MIT
/* tdmactl why: explain failed allocations, suggest a fix, and list the largest holders. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tdma/ioctl.h>

#include "cgroup.h"
#include "clients.h"
#include "error.h"
#include "escape.h"
#include "events.h"
#include "locate.h"
#include "netlink.h"
#include "options.h"
#include "record.h"
#include "serialize.h"
#include "text.h"
#include "why.h"

#define MAX_FAILURES	10
#define MAX_HOLDERS	5
#define MIB		(1U << 20)

/* The kernel truncates a process's name to this length. */
#define NAME_LENGTH	15

static bool matches_process(const struct record *event, const char *process)
{
	uint32_t pid;

	if (!process)
		return true;
	if (!parse_u32(process, &pid))
		return has(event, PID) && get(event, PID) == pid;
	return has(event, NAME) && !strncmp(event->name, process, NAME_LENGTH);
}

static bool has_later_failure(const struct record *failure, const struct records *events)
{
	for (const struct record *later = failure + 1; later < records_end(events); later++)
		if (has(later, ERROR) && get(later, POOL) == get(failure, POOL) &&
		    get(later, CLIENT) == get(failure, CLIENT))
			return true;
	return false;
}

/* The last failure of each client or file, limited to @process unless that is NULL. */
static struct records find_failures(const char *process)
{
	struct records events = dump_events_after(0);
	size_t kept = 0;

	for_each_record(event, &events)
		if (has(event, ERROR) && matches_process(event, process) &&
		    !has_later_failure(event, &events))
			events.at[kept++] = *event;
	events.count = kept;
	find_paths(&events);
	return events;
}

/* The pool as it is now, which is what a fix has to start from. It is empty if that has gone. */
static struct record current_pool(uint64_t id)
{
	struct records pools = dump_every_pool(TDMA_CMD_GET_POOLS);
	struct record found = {};

	for_each_record(pool, &pools)
		if (get(pool, POOL) == id)
			found = *pool;
	free(pools.at);
	return found;
}

/* Say how @pool could come to hold @bytes. */
static void show_enlarging(const struct record *pool, uint64_t bytes)
{
	if (bytes > get(pool, MAX_BYTES))
		printf("make a larger pool with 'tdmactl create'");
	else if (get(pool, LAYOUT) == TDMA_LAYOUT_SCATTERED)
		printf("free memory elsewhere on node %" PRIu64 ", so that the pool can grow",
		       get(pool, NODE));
	else if (bytes <= get(pool, TOTAL_BYTES))
		printf("try again, since it has grown to %s",
		       human_size(get(pool, TOTAL_BYTES)).text);
	else
		printf("sudo tdmactl resize %" PRIu64 " %" PRIu64 "M", get(pool, POOL),
		       bytes / MIB);
}

static void show_remedy(const struct record *failure)
{
	uint64_t length = get(failure, LENGTH), id = get(failure, POOL);
	uint64_t available = get(failure, FREE_BYTES) + get(failure, IDLE_BYTES);
	struct record pool = current_pool(id);
	bool grows = get(&pool, LAYOUT) == TDMA_LAYOUT_SCATTERED;

	if (length > (grows ? get(&pool, MAX_BYTES) : get(failure, TOTAL_BYTES))) {
		printf("the whole pool is smaller than that; ");
		show_enlarging(&pool, length);
	} else if (has(failure, QUOTA_CGROUP_ID)) {
		show_cgroup_remedy(failure);
	} else if (get(failure, ERROR) == EDQUOT) {
		printf("sudo tdmactl -p %" PRIu64 " quota set %" PRIu64 " %" PRIu64 "M", id,
		       get(failure, UID), (get(failure, CHARGED_BYTES) + length) / MIB);
	} else if (get(failure, ERROR) == ENOMEM && length > available) {
		printf("free at least %s more, or ", human_size(length - available).text);
		show_enlarging(&pool, get(failure, TOTAL_BYTES) + length - available);
	} else if (get(failure, ERROR) == EBUSY && has(failure, INODE)) {
		printf("give the file its full size before anything maps it");
	} else {
		printf("'tdmactl map %" PRIu64 "' shows who holds the other ranges", id);
	}
}

static void show_failure(const struct record *failure)
{
	show_event(failure);
	printf("\n  cause: ");
	show_cause(failure);
	printf("\n  fix:   ");
	show_remedy(failure);
	printf("\n\n");
}

static void show_failures(const struct records *failures, const struct records *holders)
{
	size_t first = failures->count > MAX_FAILURES ? failures->count - MAX_FAILURES : 0;

	if (first)
		printf("(%s failed earlier; name a pid, or see 'tdmactl events')\n\n",
		       plural(first, "more client").text);
	for (size_t i = first; i < failures->count; i++)
		show_failure(&failures->at[i]);
	puts("Holding memory now:");
	show_holders(holders, MAX_HOLDERS);
	show_unlisted(holders);
}

static void explain(const struct records *failures)
{
	struct records holders = list_holders();

	find_processes(&holders);
	if (options.format == FORMAT_JSON) {
		printf("{\"failures\":");
		serialize_records(failures, event_fields);
		printf(",\"clients\":");
		serialize_records(&holders, holder_fields);
		puts("}");
	} else if (options.format == FORMAT_TSV) {
		serialize_records(failures, event_fields);
	} else if (failures->count) {
		show_failures(failures, &holders);
	} else {
		printf("No failed allocation%s is on record.\n",
		       sees_every_user() ? "" : " of yours");
	}
	free_located(&holders);
}

int run_why(char **args)
{
	struct records failures = find_failures(args[0]);

	if (args[0] && !failures.count)
		fail("no failed allocation by '%s' is on record%s", printable(args[0]).text,
		     sees_every_user() ? "" : "; only root sees other users'");
	explain(&failures);
	free_located(&failures);
	return EXIT_SUCCESS;
}
