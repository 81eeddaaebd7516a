// SPDX-License-Identifier: MIT
/* Printing records as JSON or as tab-separated columns. */
#include <errno.h>
#include <stdio.h>

#include <tdma/ioctl.h>

#include "escape.h"
#include "options.h"
#include "record.h"
#include "serialize.h"
#include "user.h"
#include "util.h"

/* A field is a netlink attribute, or one of these. */
enum {
	FIELD_KIND = TDMA_A_MAX + 1,
	FIELD_PATH,
	FIELD_OPEN_IN,
	FIELDS
};

const int pool_fields[] = {
	TDMA_A_POOL, TDMA_A_NODE, TDMA_A_TOTAL_BYTES, TDMA_A_FREE_BYTES, TDMA_A_USED_BYTES,
	TDMA_A_IDLE_BYTES, TDMA_A_EXPORTED_BYTES, TDMA_A_QUARANTINED_BYTES, TDMA_A_RETIRED_BYTES,
	TDMA_A_LARGEST_FREE_BYTES, TDMA_A_DIRTY_BYTES, TDMA_A_PEAK_USED_BYTES,
	TDMA_A_ALLOCATIONS, TDMA_A_FAILURES, TDMA_A_CLIENTS, TDMA_A_QUOTA_BYTES,
	TDMA_A_FILE_BYTES, TDMA_A_LAYOUT, TDMA_A_SIZE_BYTES, TDMA_A_MAX_BYTES, TDMA_A_MOUNTS,
	TDMA_A_EXPORTS, 0
};

const int holder_fields[] = {
	TDMA_A_POOL, TDMA_A_CLIENT, TDMA_A_PID, TDMA_A_NAME, TDMA_A_UID, TDMA_A_USED_BYTES,
	TDMA_A_IDLE_BYTES, TDMA_A_EXPORTED_BYTES, TDMA_A_QUARANTINED_BYTES, TDMA_A_OPENER_GONE,
	FIELD_KIND, TDMA_A_DEVICE, TDMA_A_INODE, FIELD_PATH, TDMA_A_LENGTH, FIELD_OPEN_IN,
	TDMA_A_CGROUP, TDMA_A_CGROUP_ID, 0
};

const int extent_columns[] = {
	TDMA_A_POOL, TDMA_A_OFFSET, TDMA_A_LENGTH, TDMA_A_STATE, TDMA_A_CLIENT, TDMA_A_PID,
	TDMA_A_NAME, TDMA_A_UID, 0
};

const int extent_fields[] = {
	TDMA_A_POOL, TDMA_A_OFFSET, TDMA_A_LENGTH, TDMA_A_STATE, TDMA_A_CLIENT, TDMA_A_PID,
	TDMA_A_NAME, TDMA_A_UID, TDMA_A_DEVICE, TDMA_A_INODE, FIELD_PATH, TDMA_A_CGROUP,
	TDMA_A_CGROUP_ID, 0
};

const int user_fields[] = {
	TDMA_A_POOL, TDMA_A_UID, TDMA_A_CLIENTS, TDMA_A_CHARGED_BYTES, TDMA_A_QUOTA_BYTES,
	TDMA_A_OWN_QUOTA, 0
};

const int cgroup_fields[] = {
	TDMA_A_CGROUP, TDMA_A_CGROUP_ID, TDMA_A_CHARGED_BYTES, TDMA_A_QUOTA_BYTES, 0
};

const int event_fields[] = {
	TDMA_A_SEQUENCE, TDMA_A_TIME_NS, TDMA_A_EVENT, TDMA_A_POOL, TDMA_A_CLIENT, TDMA_A_PID,
	TDMA_A_NAME, TDMA_A_UID, TDMA_A_ERROR, TDMA_A_LENGTH, TDMA_A_ALIGN, TDMA_A_OFFSET,
	TDMA_A_WAITED_MS, TDMA_A_CHARGED_BYTES, TDMA_A_QUOTA_BYTES, TDMA_A_TOTAL_BYTES,
	TDMA_A_FREE_BYTES, TDMA_A_USED_BYTES, TDMA_A_IDLE_BYTES, TDMA_A_EXPORTED_BYTES,
	TDMA_A_QUARANTINED_BYTES, TDMA_A_RETIRED_BYTES, TDMA_A_LARGEST_FREE_BYTES, TDMA_A_LOST,
	TDMA_A_FILE_BYTES, TDMA_A_DEVICE, TDMA_A_INODE, FIELD_PATH, TDMA_A_CGROUP,
	TDMA_A_CGROUP_ID, TDMA_A_QUOTA_CGROUP, TDMA_A_QUOTA_CGROUP_ID,
	TDMA_A_CGROUP_CHARGED_BYTES, TDMA_A_CGROUP_QUOTA_BYTES, 0
};

static const char * const keys[FIELDS] = {
	[TDMA_A_POOL] = "pool",
	[TDMA_A_NODE] = "numa_node",
	[TDMA_A_UID] = "uid",
	[TDMA_A_CLIENT] = "client",
	[TDMA_A_PID] = "pid",
	[TDMA_A_NAME] = "name",
	[TDMA_A_CLIENTS] = "clients",
	[TDMA_A_TOTAL_BYTES] = "total_bytes",
	[TDMA_A_FREE_BYTES] = "free_bytes",
	[TDMA_A_DIRTY_BYTES] = "dirty_bytes",
	[TDMA_A_USED_BYTES] = "used_bytes",
	[TDMA_A_IDLE_BYTES] = "idle_bytes",
	[TDMA_A_EXPORTED_BYTES] = "exported_bytes",
	[TDMA_A_QUARANTINED_BYTES] = "quarantined_bytes",
	[TDMA_A_RETIRED_BYTES] = "retired_bytes",
	[TDMA_A_LARGEST_FREE_BYTES] = "largest_free_bytes",
	[TDMA_A_PEAK_USED_BYTES] = "peak_used_bytes",
	[TDMA_A_ALLOCATIONS] = "allocations",
	[TDMA_A_FAILURES] = "failures",
	[TDMA_A_LAYOUT] = "layout",
	[TDMA_A_SIZE_BYTES] = "size_bytes",
	[TDMA_A_MAX_BYTES] = "max_bytes",
	[TDMA_A_MOUNTS] = "mounts",
	[TDMA_A_EXPORTS] = "exports",
	[TDMA_A_QUOTA_BYTES] = "quota_bytes",
	[TDMA_A_OWN_QUOTA] = "own_quota",
	[TDMA_A_CHARGED_BYTES] = "charged_bytes",
	[TDMA_A_OFFSET] = "offset",
	[TDMA_A_LENGTH] = "length",
	[TDMA_A_ALIGN] = "align",
	[TDMA_A_STATE] = "state",
	[TDMA_A_SEQUENCE] = "sequence",
	[TDMA_A_TIME_NS] = "time_ns",
	[TDMA_A_EVENT] = "event",
	[TDMA_A_LOST] = "lost",
	[TDMA_A_ERROR] = "reason",
	[TDMA_A_WAITED_MS] = "waited_ms",
	[TDMA_A_OPENER_GONE] = "opener_gone",
	[TDMA_A_FILE_BYTES] = "file_bytes",
	[TDMA_A_DEVICE] = "device",
	[TDMA_A_INODE] = "inode",
	[TDMA_A_CGROUP] = "cgroup",
	[TDMA_A_CGROUP_ID] = "cgroup_id",
	[TDMA_A_QUOTA_CGROUP] = "quota_cgroup",
	[TDMA_A_QUOTA_CGROUP_ID] = "quota_cgroup_id",
	[TDMA_A_CGROUP_CHARGED_BYTES] = "cgroup_charged_bytes",
	[TDMA_A_CGROUP_QUOTA_BYTES] = "cgroup_quota_bytes",
	[FIELD_KIND] = "kind",
	[FIELD_PATH] = "path",
	[FIELD_OPEN_IN] = "open_in",
};

static const struct {
	enum tdma_attr attr;
	uint64_t value;
	const char *word;
} symbols[] = {
	{ TDMA_A_STATE, TDMA_EXTENT_FREE, "free" },
	{ TDMA_A_STATE, TDMA_EXTENT_USED, "used" },
	{ TDMA_A_STATE, TDMA_EXTENT_IDLE, "idle" },
	{ TDMA_A_STATE, TDMA_EXTENT_EXPORTED, "exported" },
	{ TDMA_A_STATE, TDMA_EXTENT_QUARANTINED, "quarantined" },
	{ TDMA_A_STATE, TDMA_EXTENT_RETIRED, "retired" },
	{ TDMA_A_STATE, TDMA_EXTENT_ABSENT, "absent" },
	{ TDMA_A_EVENT, TDMA_EVENT_ALLOC_FAILED, "alloc_failed" },
	{ TDMA_A_EVENT, TDMA_EVENT_MEMORY_LOW, "memory_low" },
	{ TDMA_A_EVENT, TDMA_EVENT_QUARANTINE, "quarantine" },
	{ TDMA_A_ERROR, ENOMEM, "out_of_memory" },
	{ TDMA_A_ERROR, ENOSPC, "fragmented" },
	{ TDMA_A_ERROR, EDQUOT, "over_quota" },
	{ TDMA_A_ERROR, EBUSY, "range_busy" },
};

static const char *value_name(enum tdma_attr attr, uint64_t value)
{
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		if (symbols[i].attr == attr && symbols[i].value == value)
			return symbols[i].word;
	return "unknown";
}

static void begin_field(const char *key, bool first)
{
	if (options.format == FORMAT_JSON)
		printf("%s\"%s\":", first ? "{" : ",", key);
	else if (!first)
		putchar('\t');
}

/* NULL for a field that has no value. */
static void serialize_text(const char *text)
{
	if (options.format != FORMAT_JSON)
		print_escaped(text ?: "-");
	else if (text)
		print_json_string(text);
	else
		fputs("null", stdout);
}

static void serialize_attribute(const struct record *record, enum tdma_attr attr)
{
	uint64_t value = record->value[attr];

	if (attr == TDMA_A_OWN_QUOTA || attr == TDMA_A_OPENER_GONE)
		fputs(record->present[attr] ? "true" : "false", stdout);
	else if (!record->present[attr] || (attr == TDMA_A_QUOTA_BYTES && value == TDMA_NO_QUOTA))
		serialize_text(NULL);
	else if (attr == TDMA_A_NAME)
		serialize_text(record->name);
	else if (attr == TDMA_A_CGROUP)
		serialize_text(record->cgroup);
	else if (attr == TDMA_A_QUOTA_CGROUP)
		serialize_text(record->quota_cgroup);
	else if (attr == TDMA_A_LAYOUT)
		serialize_text(layout_name(value));
	else if (attr == TDMA_A_STATE || attr == TDMA_A_EVENT || attr == TDMA_A_ERROR)
		serialize_text(value_name(attr, value));
	else
		printf("%" PRIu64, value);
}

static const char *kind_of(const struct record *holder)
{
	if (!has(holder, INODE))
		return "client";
	if (has(holder, ANONYMOUS))
		return "anonymous_file";
	return has(holder, DELETED) ? "deleted_file" : "file";
}

static void print_pids(const struct record *file)
{
	if (!file->process_count)
		serialize_text(NULL);
	for (size_t i = 0; i < file->process_count; i++)
		printf("%s%" PRIu32, i ? "," : "", file->processes[i].pid);
}

static void print_json_processes(const struct record *file)
{
	putchar('[');
	for (size_t i = 0; i < file->process_count; i++) {
		printf("%s{\"pid\":%" PRIu32 ",\"name\":", i ? "," : "", file->processes[i].pid);
		print_json_string(file->processes[i].name.text);
		putchar('}');
	}
	putchar(']');
}

static void serialize_value(const struct record *record, int field)
{
	if (field == FIELD_KIND)
		serialize_text(kind_of(record));
	else if (field == FIELD_PATH)
		serialize_text(record->path);
	else if (field == FIELD_OPEN_IN && options.format == FORMAT_JSON && record->searched)
		print_json_processes(record);
	else if (field == FIELD_OPEN_IN)
		print_pids(record);
	else
		serialize_attribute(record, field);
}

void serialize_record(const struct record *record, const int *fields)
{
	for (const int *field = fields; *field; field++) {
		begin_field(keys[*field], field == fields);
		serialize_value(record, *field);
		if (*field == TDMA_A_UID) {
			begin_field("user", false);
			serialize_text(has(record, UID) ? user_name(get(record, UID)) : NULL);
		}
	}
	putchar(options.format == FORMAT_JSON ? '}' : '\n');
}

void serialize_records(const struct records *records, const int *fields)
{
	bool json = options.format == FORMAT_JSON;

	if (json)
		putchar('[');
	for_each_record(record, records) {
		if (json && record != records->at)
			putchar(',');
		serialize_record(record, fields);
	}
	if (json)
		putchar(']');
}

void serialize_document(const struct records *records, const int *fields)
{
	serialize_records(records, fields);
	if (options.format == FORMAT_JSON)
		putchar('\n');
}
