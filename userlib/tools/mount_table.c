// SPDX-License-Identifier: MIT
/*
 * Reading a mount table. getmntent() would not do: it cuts a long line short, and takes the wrong
 * fields from one whose source is empty.
 */
#include <string.h>

#include "error.h"
#include "file.h"
#include "mount_table.h"
#include "parse.h"
#include "text.h"

static bool is_octal_escape(const char *text)
{
	return text[0] == '\\' && text[1] >= '0' && text[1] <= '3' && text[2] >= '0' &&
	       text[2] <= '7' && text[3] >= '0' && text[3] <= '7';
}

/* The kernel writes spaces, tabs, newlines and backslashes in octal, as in \040. */
static const char *unescape(char *text)
{
	char *out = text;

	for (const char *at = text; *at; out++) {
		if (is_octal_escape(at)) {
			*out = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
			at += 4;
		} else {
			*out = *at++;
		}
	}
	*out = 0;
	return text;
}

static void parse_options(char *list, struct mount_entry *mount)
{
	bool is_tdmafs = !strcmp(mount->type, "tdmafs");
	uint64_t size;
	uint32_t pool;

	for (char *value; (value = strsep(&list, ","));) {
		const char *name = strsep(&value, "=");

		if (!value)
			mount->read_only |= !strcmp(name, "ro");
		if (!value || !is_tdmafs)
			continue;
		if (!strcmp(name, "pool") && !parse_u32(value, &pool) && pool < MAX_POOLS)
			mount->pool = pool;
		if (!strcmp(name, "size") && !parse_size(value, &size))
			mount->size = size;
	}
}

/* A line is "SOURCE PATH TYPE OPTIONS 0 0". */
static bool parse_line(char *line, struct mount_entry *mount)
{
	char *path, *type, *list;

	strsep(&line, " ");
	path = strsep(&line, " ");
	type = strsep(&line, " ");
	list = strsep(&line, " ");
	if (!list)
		return false;
	*mount = (struct mount_entry){ .path = unescape(path), .type = type, .pool = NOT_TDMAFS };
	parse_options(list, mount);
	return true;
}

struct mount_table parse_mount_table(char *text)
{
	struct mount_table table = { .text = text };
	size_t lines = 1;

	for (const char *at = text; *at; at++)
		lines += *at == '\n';
	table.at = alloc_or_fail(calloc(lines, sizeof(*table.at)));
	for (char *line; (line = strsep(&text, "\n"));)
		table.count += parse_line(line, &table.at[table.count]);
	return table;
}

struct mount_table read_mount_table(const char *path)
{
	return parse_mount_table(read_whole(path));
}

void free_mount_table(struct mount_table *table)
{
	free(table->at);
	free(table->text);
}

/* Of several mounts at one path, the last is on top. */
const struct mount_entry *find_mount(const struct mount_table *table, const char *path)
{
	for (size_t i = table->count; i--;)
		if (!strcmp(table->at[i].path, path))
			return &table->at[i];
	return NULL;
}
