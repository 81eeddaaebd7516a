// SPDX-License-Identifier: MIT
/* tdmactl metrics: Prometheus's text format, for node_exporter's textfile collector. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tdma/ioctl.h>

#include "escape.h"
#include "metrics.h"
#include "netlink.h"
#include "options.h"
#include "record.h"
#include "text.h"
#include "user.h"

struct metric {
	enum tdma_attr attr;
	const char *name;
	const char *help;
};

static const struct metric pool_metrics[] = {
	{ TDMA_A_TOTAL_BYTES, "pool_size_bytes", "The memory that the pool holds now." },
	{ TDMA_A_MAX_BYTES, "pool_max_bytes", "The most that the pool can ever hold." },
	{ TDMA_A_LAYOUT, "pool_scattered", "1 if the pool is scattered, and so grows on demand." },
	{ TDMA_A_FREE_BYTES, "pool_free_bytes", "Free memory." },
	{ TDMA_A_DIRTY_BYTES, "pool_dirty_bytes", "Free memory that is yet to be zeroed." },
	{ TDMA_A_USED_BYTES, "pool_used_bytes", "Memory that clients and files own." },
	{ TDMA_A_FILE_BYTES, "pool_file_bytes", "Used memory that files own." },
	{ TDMA_A_IDLE_BYTES, "pool_idle_bytes", "Used memory that the kernel may reclaim." },
	{ TDMA_A_EXPORTED_BYTES, "pool_exported_bytes", "Freed memory that a dma-buf holds." },
	{ TDMA_A_QUARANTINED_BYTES, "pool_quarantined_bytes", "Freed memory that is pinned." },
	{ TDMA_A_RETIRED_BYTES, "pool_retired_bytes", "Memory lost to hardware errors." },
	{ TDMA_A_LARGEST_FREE_BYTES, "pool_largest_free_bytes", "The longest free run." },
	{ TDMA_A_PEAK_USED_BYTES, "pool_peak_used_bytes", "The most that was ever used at once." },
	{ TDMA_A_CLIENTS, "pool_clients", "Open clients." },
	{ TDMA_A_ALLOCATIONS, "pool_allocations_total", "Requests that were granted." },
	{ TDMA_A_FAILURES, "pool_failures_total", "Requests that were refused." },
	{}
};

static const struct metric user_metrics[] = {
	{ TDMA_A_CHARGED_BYTES, "user_charged_bytes", "Memory charged to the user's quota." },
	{ TDMA_A_QUOTA_BYTES, "user_quota_bytes", "The user's quota, if there is one." },
	{ TDMA_A_CLIENTS, "user_clients", "The user's open clients." },
	{}
};

static const struct metric file_metrics[] = {
	{ TDMA_A_USED_BYTES, "user_file_bytes", "Memory of the files that the user pays for." },
	{}
};

static const struct metric program_metrics[] = {
	{ TDMA_A_USED_BYTES, "program_used_bytes", "Memory that a user's program owns." },
	{ TDMA_A_IDLE_BYTES, "program_idle_bytes", "The part that the kernel may reclaim." },
	{}
};

static const struct metric cgroup_metrics[] = {
	{ TDMA_A_CHARGED_BYTES, "cgroup_charged_bytes",
	  "Memory charged to the cgroup and its descendants, in all pools." },
	{ TDMA_A_QUOTA_BYTES, "cgroup_quota_bytes", "The cgroup's quota, if there is one." },
	{}
};

static const struct metric cgroup_file_metrics[] = {
	{ TDMA_A_USED_BYTES, "cgroup_file_bytes", "Memory of the files that a cgroup pays for." },
	{}
};

static const struct metric cgroup_program_metrics[] = {
	{ TDMA_A_USED_BYTES, "cgroup_program_used_bytes", "Memory that a cgroup's program owns." },
	{ TDMA_A_IDLE_BYTES, "cgroup_program_idle_bytes", "The part that the kernel may reclaim." },
	{}
};

static void write_label(const char *name, const char *value, bool first)
{
	char shown[4 * TDMA_CGROUP_PATH_SIZE];	/* no label is longer than a cgroup's path */

	escape_into(shown, value);
	if (options.format == FORMAT_JSON) {
		printf("%s\"%s\":", first ? "" : ",", name);
		print_json_string(shown);
		return;
	}
	printf("%s%s=\"", first ? "" : ",", name);
	for (const char *at = shown; *at; at++) {
		if (*at == '"' || *at == '\\')
			putchar('\\');
		putchar(*at);
	}
	putchar('"');
}

static void write_labels(const struct record *record)
{
	putchar('{');
	if (has(record, POOL))
		write_label("pool", strfmt("%" PRIu64, get(record, POOL)).text, true);
	if (has(record, UID)) {
		write_label("uid", strfmt("%" PRIu64, get(record, UID)).text, false);
		write_label("user", user_name(get(record, UID)), false);
	}
	if (has(record, CLIENT) && !has(record, INODE))
		write_label("name", record->name, false);
	/* The id keeps two series apart where a path is cut or hidden. */
	if (has(record, CGROUP_ID)) {
		write_label("cgroup", record->cgroup ?: "", !has(record, POOL));
		write_label("cgroup_id", strfmt("%" PRIu64, get(record, CGROUP_ID)).text, false);
	}
	putchar('}');
}

static void write_sample(const struct metric *metric, const struct record *record)
{
	static const char *separator = "";

	if (options.format == FORMAT_JSON) {
		printf("%s{\"metric\":\"tdma_%s\",\"labels\":", separator, metric->name);
		write_labels(record);
		printf(",\"value\":%" PRIu64 "}", record->value[metric->attr]);
		separator = ",";
	} else {
		printf("tdma_%s", metric->name);
		write_labels(record);
		printf("%c%" PRIu64 "\n", options.format == FORMAT_TSV ? '\t' : ' ',
		       record->value[metric->attr]);
	}
}

static void write_metrics(const struct metric *metric, const struct records *records)
{
	for (; metric->name; metric++) {
		if (options.format == FORMAT_HUMAN)
			printf("# HELP tdma_%s %s\n# TYPE tdma_%s %s\n", metric->name, metric->help,
			       metric->name, strstr(metric->name, "_total") ? "counter" : "gauge");
		for_each_record(record, records)
			if (metric->attr != TDMA_A_QUOTA_BYTES ||
			    get(record, QUOTA_BYTES) != TDMA_NO_QUOTA)
				write_sample(metric, record);
	}
}

static int compare_labels(const void *a, const void *b)
{
	const struct record *x = a, *y = b;

	if (get(x, POOL) != get(y, POOL))
		return get(x, POOL) < get(y, POOL) ? -1 : 1;
	if (get(x, UID) != get(y, UID))
		return get(x, UID) < get(y, UID) ? -1 : 1;
	if (get(x, CGROUP_ID) != get(y, CGROUP_ID))
		return get(x, CGROUP_ID) < get(y, CGROUP_ID) ? -1 : 1;
	return has(x, INODE) ? 0 : strcmp(x->name, y->name);
}

/*
 * Sum files by pool, user and cgroup, and clients also by process name: a series for
 * each path or pid would be too many.
 */
static struct records sum_by_labels(struct records holders)
{
	struct record *sum = holders.at;

	if (!holders.count)
		return holders;
	qsort(holders.at, holders.count, sizeof(*holders.at), compare_labels);
	for (const struct record *next = sum + 1; next < records_end(&holders); next++) {
		if (compare_labels(sum, next)) {
			*++sum = *next;
		} else {
			get(sum, USED_BYTES) += get(next, USED_BYTES);
			get(sum, IDLE_BYTES) += get(next, IDLE_BYTES);
		}
	}
	holders.count = sum + 1 - holders.at;
	return holders;
}

/* Write sums of @holders twice: for each cgroup, and then over all of them. Frees @holders. */
static void write_sums(const struct metric *by_cgroup, const struct metric *overall,
		       struct records holders)
{
	holders = sum_by_labels(holders);
	write_metrics(by_cgroup, &holders);
	for_each_record(holder, &holders) {
		has(holder, CGROUP_ID) = false;
		get(holder, CGROUP_ID) = 0;
	}
	holders = sum_by_labels(holders);
	write_metrics(overall, &holders);
	free(holders.at);
}

int run_metrics(char **args)
{
	/* Fetch everything before printing, so that a failure leaves no partial output. */
	struct records pools = dump(TDMA_CMD_GET_POOLS), users = dump(TDMA_CMD_GET_USERS);
	struct records clients = dump(TDMA_CMD_GET_CLIENTS), files = dump(TDMA_CMD_GET_FILES);
	struct records cgroups = dump_every_pool(TDMA_CMD_GET_CGROUPS);

	use_utf8_locale();
	if (options.format == FORMAT_JSON)
		putchar('[');
	write_metrics(pool_metrics, &pools);
	write_metrics(user_metrics, &users);
	write_metrics(cgroup_metrics, &cgroups);
	write_sums(cgroup_file_metrics, file_metrics, files);
	write_sums(cgroup_program_metrics, program_metrics, clients);
	if (options.format == FORMAT_JSON)
		puts("]");
	free(pools.at);
	free(users.at);
	free(cgroups.at);
	return EXIT_SUCCESS;
}
