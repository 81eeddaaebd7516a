// SPDX-License-Identifier: MIT
/*
 * The module identifies a file only by its device and inode numbers. Its names are
 * found here, in the mounts and in /proc, so a reader gets paths that work in its
 * own mount namespace, and none that its permissions hide. Whatever cannot be read
 * is skipped: it is either hidden, or has just gone.
 */
#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "error.h"
#include "file.h"
#include "locate.h"
#include "proc.h"
#include "record.h"
#include "text.h"

/* What /proc appends to a name that has been unlinked. */
#define DELETED_SUFFIX	" (deleted)"

struct file_id {
	uint64_t device;
	uint64_t inode;
};

/* Records to look for, sorted by file. Several events or extents may be about one file. */
struct wanted {
	struct record **at;
	size_t count;
	size_t unnamed;	/* how many still lack a path */
	size_t linked;	/* how many of those are not deleted */
};

static struct strbuf in_proc(uint32_t pid, const char *name)
{
	return strfmt("/proc/%" PRIu32 "/%s", pid, name);
}

static struct file_id id_of(const struct record *record)
{
	return (struct file_id){ get(record, DEVICE), get(record, INODE) };
}

static int compare_ids(struct file_id a, struct file_id b)
{
	if (a.device != b.device)
		return a.device < b.device ? -1 : 1;
	return (a.inode > b.inode) - (a.inode < b.inode);
}

static int compare_records(const void *a, const void *b)
{
	return compare_ids(id_of(*(struct record *const *)a), id_of(*(struct record *const *)b));
}

static struct wanted list_wanted(const struct records *records,
				 bool (*is_wanted)(const struct record *file))
{
	struct wanted wanted = {};

	wanted.at = alloc_or_fail(calloc(records->count + 1, sizeof(struct record *)));
	for_each_record(record, records) {
		if (!has(record, INODE) || !is_wanted(record))
			continue;
		wanted.at[wanted.count++] = record;
		wanted.unnamed++;
		wanted.linked += !has(record, DELETED);
	}
	qsort(wanted.at, wanted.count, sizeof(struct record *), compare_records);
	return wanted;
}

/* The first entry that is not below @id. The array ends in NULL. */
static struct record **lower_bound(const struct wanted *wanted, struct file_id id)
{
	size_t low = 0, high = wanted->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_ids(id_of(wanted->at[middle]), id) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return wanted->at + low;
}

static bool is_file(const struct record *record, struct file_id id)
{
	return record && !compare_ids(id_of(record), id);
}

static bool wants_device(const struct wanted *wanted, uint64_t device)
{
	const struct record *first = *lower_bound(wanted, (struct file_id){ device, 0 });

	return first && get(first, DEVICE) == device;
}

static void give_path(struct wanted *wanted, struct file_id id, const char *path)
{
	for (struct record **file = lower_bound(wanted, id); is_file(*file, id); file++) {
		if ((*file)->path)
			continue;
		(*file)->path = alloc_or_fail(strdup(path));
		wanted->unnamed--;
		wanted->linked -= !has(*file, DELETED);
	}
}

/* The root is always looked at, since it may be a deleted file that only this mount keeps. */
static void search_mount(const struct mount_entry *mount, const char *prefix, void *context)
{
	struct wanted *wanted = context;
	char root[PATH_MAX];
	FTSENT *entry;
	FTS *tree;

	if (snprintf(root, sizeof(root), "%s%s", prefix, mount->path) >= PATH_MAX)
		return;
	tree = fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
	if (!tree)
		return;
	while ((entry = fts_read(tree))) {
		const struct stat *info = entry->fts_statp;

		if (entry->fts_info == FTS_F)
			give_path(wanted, (struct file_id){ info->st_dev, info->st_ino },
				  entry->fts_path);
		else if (entry->fts_info == FTS_D && !wants_device(wanted, info->st_dev))
			fts_set(tree, entry, FTS_SKIP);
		if (!wanted->linked)
			break;
	}
	fts_close(tree);
}

/* The file @path lists mounts, whose paths work here with @prefix before them. */
static void visit_table(const char *path, const char *prefix, mount_visitor *visit, void *context)
{
	struct mount_table table = read_mount_table(path);

	for (const struct mount_entry *mount = table.at; mount < table.at + table.count; mount++)
		if (mount->pool != NOT_TDMAFS)
			visit(mount, prefix, context);
	free_mount_table(&table);
}

/* Returns false after the last. */
static bool next_process(DIR *proc, uint32_t *pid)
{
	const struct dirent *entry;

	while ((entry = readdir(proc)))
		if (!parse_u32(entry->d_name, pid))
			return true;
	return false;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* Add the mount namespace that @link names to the tree @seen, and return whether it is new. */
static bool is_new_namespace(void **seen, const char *link)
{
	char name[64] = {};

	if (readlink(link, name, sizeof(name) - 1) < 0 || tfind(name, seen, compare_names))
		return false;
	return alloc_or_fail(tsearch(alloc_or_fail(strdup(name)), seen, compare_names));
}

/* A mount that only a container has can be reached through any of its processes. */
static void visit_other_namespaces(mount_visitor *visit, void *context)
{
	DIR *proc = opendir("/proc");
	void *seen = NULL;
	uint32_t pid;

	if (!proc)
		return;
	is_new_namespace(&seen, "/proc/self/ns/mnt");
	while (next_process(proc, &pid))
		if (is_new_namespace(&seen, in_proc(pid, "ns/mnt").text))
			visit_table(in_proc(pid, "mounts").text, in_proc(pid, "root").text, visit,
				    context);
	tdestroy(seen, free);
	closedir(proc);
}

void visit_mounts(mount_visitor *visit, void *context)
{
	visit_table(OWN_MOUNTS, "", visit, context);
	visit_other_namespaces(visit, context);
}

static bool may_be_mounted(const struct record *file)
{
	return !has(file, ANONYMOUS);
}

void find_paths(struct records *records)
{
	struct wanted wanted = list_wanted(records, may_be_mounted);

	if (wanted.unnamed)
		visit_table(OWN_MOUNTS, "", search_mount, &wanted);
	if (wanted.unnamed)
		visit_other_namespaces(search_mount, &wanted);
	free(wanted.at);
}

static void take_path(struct record *file, const char *link)
{
	char path[PATH_MAX];
	ssize_t length = readlink(link, path, sizeof(path)), suffix = strlen(DELETED_SUFFIX);

	if (length <= 0)
		return;
	if (has(file, DELETED) && length > suffix &&
	    !memcmp(path + length - suffix, DELETED_SUFFIX, suffix))
		length -= suffix;
	file->path = alloc_or_fail(strndup(path, length));
}

/* @link is the entry in /proc for the descriptor or mapping. */
static void add_process(struct record *file, uint32_t pid, const char *link)
{
	struct process *process;

	if (!file->path && !has(file, ANONYMOUS))
		take_path(file, link);
	if (file->process_count && file->processes[file->process_count - 1].pid == pid)
		return;
	file->processes = alloc_or_fail(reallocarray(file->processes, file->process_count + 1,
						     sizeof(*process)));
	process = &file->processes[file->process_count++];
	process->pid = pid;
	process->name = read_text(in_proc(pid, "comm").text);
}

static void search_descriptors(const struct wanted *wanted, uint32_t pid)
{
	struct strbuf folder = in_proc(pid, "fd");
	DIR *descriptors = opendir(folder.text);
	const struct dirent *entry;

	if (!descriptors)
		return;
	while ((entry = readdir(descriptors))) {
		struct file_id id;
		struct statx info;

		/* A plain stat() would wait for a file server that is down. */
		if (statx(dirfd(descriptors), entry->d_name, AT_STATX_DONT_SYNC, STATX_INO, &info))
			continue;
		id.device = makedev(info.stx_dev_major, info.stx_dev_minor);
		id.inode = info.stx_ino;
		for (struct record **file = lower_bound(wanted, id); is_file(*file, id); file++)
			add_process(*file, pid, strfmt("%s/%s", folder.text, entry->d_name).text);
	}
	closedir(descriptors);
}

static void search_mappings(const struct wanted *wanted, uint32_t pid)
{
	FILE *maps = fopen(in_proc(pid, "maps").text, "re");
	char *line = NULL;
	size_t size = 0;

	if (!maps)
		return;
	while (getline(&line, &size, maps) > 0) {
		struct mapping mapping;
		struct strbuf link;
		struct file_id id;

		if (!parse_mapping(line, &mapping))
			continue;
		id = (struct file_id){ mapping.device, mapping.inode };
		for (struct record **file = lower_bound(wanted, id); is_file(*file, id); file++) {
			link = strfmt("/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, pid,
				      mapping.start, mapping.end);
			add_process(*file, pid, link.text);
		}
	}
	free(line);
	fclose(maps);
}

static bool is_nameless(const struct record *file)
{
	return !file->path || has(file, DELETED);
}

void find_processes(struct records *records)
{
	struct wanted wanted = list_wanted(records, is_nameless);
	DIR *proc = wanted.count ? opendir("/proc") : NULL;
	uint32_t pid;

	for (size_t i = 0; i < wanted.count; i++)
		wanted.at[i]->searched = true;
	if (proc) {
		while (next_process(proc, &pid)) {
			search_descriptors(&wanted, pid);
			search_mappings(&wanted, pid);
		}
		closedir(proc);
	}
	free(wanted.at);
}

void free_located(struct records *records)
{
	for_each_record(record, records) {
		free(record->path);
		free(record->processes);
	}
	free(records->at);
}
