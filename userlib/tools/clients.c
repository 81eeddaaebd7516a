// SPDX-License-Identifier: MIT
/* tdmactl clients: list the clients and the memory that each holds. */
#include <stdio.h>
#include <stdlib.h>

#include "clients.h"
#include "escape.h"
#include "netlink.h"
#include "options.h"
#include "output.h"
#include "record.h"
#include "serialize.h"
#include "text.h"
#include "user.h"

/* The name is last, since its width varies. */
#define ROW	"%-6s %7s %-10s %9s %9s %9s %11s  %s"

static uint64_t held_bytes(const struct record *client)
{
	return get(client, USED_BYTES) + get(client, EXPORTED_BYTES) +
	       get(client, QUARANTINED_BYTES);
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

void sort_by_held_bytes(struct records *clients)
{
	if (clients->count)
		qsort(clients->at, clients->count, sizeof(*clients->at), largest_first);
}

static void show_client(const struct record *client)
{
	printf(ROW "%s\n", strfmt("tdma%" PRIu64, get(client, POOL)).text,
	       has(client, PID) ? strfmt("%" PRIu64, get(client, PID)).text : "-",
	       printable(user_name(get(client, UID))).text,
	       human_size(get(client, USED_BYTES)).text, human_size(get(client, IDLE_BYTES)).text,
	       human_size(get(client, EXPORTED_BYTES)).text,
	       human_size(get(client, QUARANTINED_BYTES)).text,
	       has(client, NAME) ? printable(client->name).text : "-",
	       has(client, OPENER_GONE) ? " (gone)" : "");
}

void show_clients(const struct records *clients, uint64_t max_rows)
{
	uint64_t rest = 0;

	print_in(BOLD, ROW, "POOL", "PID", "USER", "USED", "IDLE", "EXPORTED", "QUARANTINED",
		 "NAME");
	putchar('\n');
	for (size_t i = 0; i < clients->count; i++) {
		if (i < max_rows)
			show_client(&clients->at[i]);
		else
			rest += held_bytes(&clients->at[i]);
	}
	if (clients->count > max_rows)
		printf("and %s, holding %s\n", plural(clients->count - max_rows, "other").text,
		       human_size(rest).text);
}

void show_unlisted(const struct records *clients)
{
	struct records pools = dump(TDMA_CMD_GET_POOLS);
	int64_t used = 0, freed_but_held = 0;

	for_each_record(pool, &pools) {
		used += get(pool, USED_BYTES);
		freed_but_held += held_bytes(pool) - get(pool, USED_BYTES);
	}
	for_each_record(client, clients) {
		used -= get(client, USED_BYTES);
		freed_but_held -= held_bytes(client) - get(client, USED_BYTES);
	}
	if (used > 0 && !sees_every_user())
		printf("Other users' clients use %s; root can list them.\n", human_size(used).text);
	if (freed_but_held > 0)
		printf("Another %s is exported or quarantined; 'tdmactl quota' shows whose.\n",
		       human_size(freed_but_held).text);
	free(pools.at);
}

static void explain_gone(const struct records *clients)
{
	for_each_record(client, clients) {
		if (!has(client, OPENER_GONE))
			continue;
		printf("(gone): the opener has exited, and another process holds its memory.\n"
		       "'grep -l /dev/tdma /proc/*/maps' lists those that map a pool.\n");
		return;
	}
}

int run_clients(char **args)
{
	struct records clients = dump(TDMA_CMD_GET_CLIENTS);

	sort_by_held_bytes(&clients);
	if (options.format == FORMAT_HUMAN) {
		show_clients(&clients, clients.count);
		show_unlisted(&clients);
		explain_gone(&clients);
	} else {
		serialize_document(&clients, client_fields);
	}
	free(clients.at);
	return EXIT_SUCCESS;
}
