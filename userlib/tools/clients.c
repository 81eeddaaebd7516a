// SPDX-License-Identifier: MIT
/* tdmactl clients: who holds the memory. */
#include <stdio.h>

#include "export.h"
#include "text.h"

/* The name is last, since its width is the user's to choose. */
#define ROW	"%-6s %7s %-10s %9s %9s %9s %11s  %s"

static uint64_t holding(const struct record *client)
{
	return get(client, USED_BYTES) + get(client, EXPORTED_BYTES) +
	       get(client, QUARANTINED_BYTES);
}

static int largest_first(const void *a, const void *b)
{
	const struct record *x = a, *y = b;

	if (holding(x) != holding(y))
		return holding(x) > holding(y) ? -1 : 1;
	if (get(x, POOL) != get(y, POOL))
		return get(x, POOL) < get(y, POOL) ? -1 : 1;
	return (get(x, CLIENT) > get(y, CLIENT)) - (get(x, CLIENT) < get(y, CLIENT));
}

void sort_by_holding(struct records *clients)
{
	if (clients->count)
		qsort(clients->at, clients->count, sizeof(*clients->at), largest_first);
}

static void show_client(const struct record *client)
{
	printf(ROW "\n", words("tdma%" PRIu64, get(client, POOL)).text,
	       has(client, PID) ? words("%" PRIu64, get(client, PID)).text : "-",
	       printable(user_name(get(client, UID))).text, size(get(client, USED_BYTES)).text,
	       size(get(client, IDLE_BYTES)).text, size(get(client, EXPORTED_BYTES)).text,
	       size(get(client, QUARANTINED_BYTES)).text,
	       has(client, NAME) ? printable(client->name).text : "-");
}

/* A heading, @most rows, and a line for any others. */
void show_clients(const struct records *clients, uint64_t most)
{
	uint64_t rest = 0;

	print_in(BOLD, ROW, "POOL", "PID", "USER", "USED", "IDLE", "EXPORTED", "QUARANTINED",
		 "NAME");
	putchar('\n');
	for (size_t i = 0; i < clients->count; i++) {
		if (i < most)
			show_client(&clients->at[i]);
		else
			rest += holding(&clients->at[i]);
	}
	if (clients->count > most)
		printf("and %s, holding %s\n", counted(clients->count - most, "other").text,
		       size(rest).text);
}

/* Account for the memory that the list does not. */
void show_unlisted(const struct records *clients)
{
	struct records pools = dump(TDMA_CMD_GET_POOLS);
	int64_t used = 0, lingering = 0;

	for_each_record(pool, &pools) {
		used += get(pool, USED_BYTES);
		lingering += holding(pool) - get(pool, USED_BYTES);
	}
	for_each_record(client, clients) {
		used -= get(client, USED_BYTES);
		lingering -= holding(client) - get(client, USED_BYTES);
	}
	if (used > 0 && !sees_every_user())
		printf("Other users' clients use %s; root can list them.\n", size(used).text);
	if (lingering > 0)
		printf("Another %s is exported or quarantined; 'tdmactl quota' says who pays.\n",
		       size(lingering).text);
	free(pools.at);
}

int run_clients(char **args)
{
	struct records clients = dump(TDMA_CMD_GET_CLIENTS);

	sort_by_holding(&clients);
	if (!exported(&clients, client_fields)) {
		show_clients(&clients, clients.count);
		show_unlisted(&clients);
	}
	free(clients.at);
	return EXIT_SUCCESS;
}
