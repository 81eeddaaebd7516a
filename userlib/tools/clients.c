// SPDX-License-Identifier: MIT
/* tdmactl clients: list the clients and files, and the memory that each holds. */
#include <stdio.h>
#include <stdlib.h>

#include "cgroup.h"
#include "clients.h"
#include "escape.h"
#include "locate.h"
#include "netlink.h"
#include "options.h"
#include "output.h"
#include "record.h"
#include "serialize.h"
#include "text.h"
#include "user.h"

/* The name is last, since its width varies. */
#define ROW	"%-6s %7s %-10s %9s %9s %9s %11s  %s"

static uint64_t held_bytes(const struct record *holder)
{
	return get(holder, USED_BYTES) + get(holder, EXPORTED_BYTES) +
	       get(holder, QUARANTINED_BYTES);
}

static int largest_first(const void *a, const void *b)
{
	const struct record *x = a, *y = b;

	if (held_bytes(x) != held_bytes(y))
		return held_bytes(x) > held_bytes(y) ? -1 : 1;
	if (get(x, POOL) != get(y, POOL))
		return get(x, POOL) < get(y, POOL) ? -1 : 1;
	return (get(x, CLIENT) > get(y, CLIENT)) - (get(x, CLIENT) < get(y, CLIENT));
}

struct records list_holders(void)
{
	struct records holders = dump_clients_and_files();

	if (holders.count)
		qsort(holders.at, holders.count, sizeof(*holders.at), largest_first);
	find_paths(&holders);
	return holders;
}

/* A file has no pid here, because ending the process that made it frees nothing. */
static void show_holder(const struct record *holder)
{
	bool is_file = has(holder, INODE);

	printf(ROW, strfmt("tdma%" PRIu64, get(holder, POOL)).text,
	       has(holder, PID) && !is_file ? strfmt("%" PRIu64, get(holder, PID)).text : "-",
	       printable(user_name(get(holder, UID))).text,
	       human_size(get(holder, USED_BYTES)).text, human_size(get(holder, IDLE_BYTES)).text,
	       human_size(get(holder, EXPORTED_BYTES)).text,
	       human_size(get(holder, QUARANTINED_BYTES)).text, "");
	if (is_file) {
		show_file(holder);
		show_processes(holder);
	} else {
		printf("%s%s", has(holder, NAME) ? printable(holder->name).text : "-",
		       has(holder, OPENER_GONE) ? " (gone)" : "");
	}
	show_paying_cgroup(", ", holder);
	putchar('\n');
}

void show_holders(const struct records *holders, uint64_t max_rows)
{
	uint64_t rest = 0;

	print_in(BOLD, ROW, "POOL", "PID", "USER", "USED", "IDLE", "EXPORTED", "QUARANTINED",
		 "NAME");
	putchar('\n');
	for (size_t i = 0; i < holders->count; i++) {
		if (i < max_rows)
			show_holder(&holders->at[i]);
		else
			rest += held_bytes(&holders->at[i]);
	}
	if (holders->count > max_rows)
		printf("and %s, holding %s\n", plural(holders->count - max_rows, "other").text,
		       human_size(rest).text);
}

static void show_others(const char *kind, int64_t bytes)
{
	if (bytes > 0 && !sees_every_user())
		printf("Other users' %s use %s; root can list them.\n", kind,
		       human_size(bytes).text);
}

void show_unlisted(const struct records *holders)
{
	struct records pools = dump(TDMA_CMD_GET_POOLS);
	int64_t in_clients = 0, in_files = 0, freed_but_held = 0;

	for_each_record(pool, &pools) {
		in_clients += get(pool, USED_BYTES) - get(pool, FILE_BYTES);
		in_files += get(pool, FILE_BYTES);
		freed_but_held += held_bytes(pool) - get(pool, USED_BYTES);
	}
	for_each_record(holder, holders) {
		if (has(holder, INODE))
			in_files -= get(holder, USED_BYTES);
		else
			in_clients -= get(holder, USED_BYTES);
		freed_but_held -= held_bytes(holder) - get(holder, USED_BYTES);
	}
	show_others("clients", in_clients);
	show_others("files", in_files);
	if (freed_but_held > 0)
		printf("Another %s is exported or quarantined; 'tdmactl quota' shows whose.\n",
		       human_size(freed_but_held).text);
	free(pools.at);
}

static void explain_gone(const struct records *holders)
{
	for_each_record(holder, holders) {
		if (!has(holder, OPENER_GONE) || has(holder, INODE))
			continue;
		printf("(gone): the opener has exited, and another process holds its memory.\n"
		       "'grep -l /dev/tdma /proc/*/maps' lists those that map a pool.\n");
		return;
	}
}

int run_clients(char **args)
{
	struct records holders = list_holders();

	find_processes(&holders);
	if (options.format == FORMAT_HUMAN) {
		show_holders(&holders, holders.count);
		show_unlisted(&holders);
		explain_gone(&holders);
	} else {
		serialize_document(&holders, holder_fields);
	}
	free_located(&holders);
	return EXIT_SUCCESS;
}
