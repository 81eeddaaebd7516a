// SPDX-License-Identifier: MIT
/*
 * Reading the configuration file. Nothing here looks at the machine, except for the
 * names of its users and groups. Each line is one of:
 *
 *   pool POOL size= [max=] [layout=] [node=] [below=] [uid=] [gid=] [mode=]
 *   mount DIRECTORY pool= [size=] [nr_inodes=] [uid=] [gid=] [mode=]
 *   quota default SIZE [pool=]
 *   quota user USER SIZE [pool=]
 *   quota cgroup DIRECTORY SIZE
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sys/param.h>

#include "config.h"
#include "error.h"
#include "escape.h"
#include "parse.h"
#include "text.h"
#include "words.h"

#define MAX_BYTES	(1U << 20)
#define MAX_ENTRIES	10000

static const char *read_required(struct reader *reader, const char *what, struct word *word)
{
	return read_word(reader, word) ?: (*word->text ? NULL : refusal("%s is missing", what));
}

static const char *read_value(struct reader *reader, const char *what,
			      const char *(*parse)(const char *text, uint64_t *value),
			      struct entry *entry, enum setting which)
{
	struct word word;

	entry->settings.given |= 1U << which;
	return read_required(reader, what, &word) ?:
	       parse(word.text, &entry->settings.value[which]);
}

/* Each directory has one spelling, so that naming it twice can be seen. */
static const char *read_path(struct reader *reader, struct entry *entry)
{
	struct word word;
	const char *refused = read_required(reader, "the directory", &word);
	char *end, *rest = word.text;

	if (refused)
		return refused;
	if (word.text[0] != '/' || !word.text[strspn(word.text, "/")])
		return refusal("'%s' is not the absolute path of a directory below /",
			       printable(word.text).text);
	entry->path = alloc_or_fail(strdup(word.text));
	end = entry->path;
	for (const char *name; (name = strtok_r(rest, "/", &rest));) {
		if (!strcmp(name, ".") || !strcmp(name, ".."))
			return refusal("the path has a '%s'; write it without", name);
		end += sprintf(end, "/%s", name);
	}
	return NULL;
}

static const char *read_settings(struct reader *reader, unsigned int allowed, struct entry *entry)
{
	struct word name, value;
	const char *refused = NULL;

	while (!refused && !at_end_of_line(reader))
		refused = read_assignment(reader, &name, &value) ?:
			  add_setting(&entry->settings, allowed, name.text, value.text);
	return refused ?: check_pool_number(&entry->settings);
}

static const char *read_pool(struct reader *reader, struct entry *entry)
{
	entry->kind = ENTRY_POOL;
	return read_value(reader, "the pool's number", parse_pool, entry, SETTING_POOL) ?:
	       read_settings(reader, POOL_SETTINGS | OWNER_SETTINGS, entry) ?:
	       check_pool_settings(&entry->settings);
}

static const char *read_mount(struct reader *reader, struct entry *entry)
{
	const char *refused = read_path(reader, entry) ?:
			      read_settings(reader, MOUNT_SETTINGS | OWNER_SETTINGS, entry);

	entry->kind = ENTRY_MOUNT;
	if (!refused && !is_set(&entry->settings, POOL))
		return "pool= is missing; say whose memory the files get, as in pool=0";
	return refused ?: check_pool_size("size", setting(&entry->settings, SIZE));
}

static const char *read_payer(struct reader *reader, struct entry *entry)
{
	struct word kind;
	const char *refused = read_required(reader, "default, user or cgroup", &kind);

	if (refused)
		return refused;
	if (!strcasecmp(kind.text, "default")) {
		entry->kind = ENTRY_DEFAULT_QUOTA;
		return NULL;
	}
	if (!strcasecmp(kind.text, "user")) {
		entry->kind = ENTRY_USER_QUOTA;
		return read_value(reader, "the user", parse_user, entry, SETTING_UID);
	}
	if (!strcasecmp(kind.text, "cgroup")) {
		entry->kind = ENTRY_CGROUP_QUOTA;
		return read_path(reader, entry);
	}
	return refusal("'%s' is not a kind of quota; use default, user or cgroup",
		       printable(kind.text).text);
}

static const char *read_quota(struct reader *reader, struct entry *entry)
{
	const char *refused = read_payer(reader, entry) ?:
			      read_value(reader, "the size", parse_quota, entry, SETTING_SIZE) ?:
			      read_settings(reader, ONLY(POOL), entry);

	if (!refused && entry->kind == ENTRY_CGROUP_QUOTA && is_set(&entry->settings, POOL))
		return "a cgroup's quota counts all pools together, so it takes no pool=";
	return refused;
}

static const char *read_entry(struct reader *reader, struct entry *entry)
{
	struct word keyword;
	const char *refused = read_word(reader, &keyword);

	if (refused)
		return refused;
	if (!strcasecmp(keyword.text, "pool"))
		return read_pool(reader, entry);
	if (!strcasecmp(keyword.text, "mount"))
		return read_mount(reader, entry);
	if (!strcasecmp(keyword.text, "quota"))
		return read_quota(reader, entry);
	return refusal("'%s' is not a keyword; a line starts with pool, mount or quota",
		       printable(keyword.text).text);
}

/* By the number that it names: a pool, or a user with perhaps a pool. */
static uint64_t subject_of(const struct entry *entry)
{
	const struct settings *settings = &entry->settings;
	uint64_t pool = is_set(settings, POOL) ? setting(settings, POOL) : UINT32_MAX;

	return entry->kind == ENTRY_USER_QUOTA ? setting(settings, UID) << 32 | pool : pool;
}

static int compare_subjects(const void *a, const void *b)
{
	const struct entry *x = a, *y = b;

	if (x->kind != y->kind)
		return x->kind < y->kind ? -1 : 1;
	if (x->path)
		return strcmp(x->path, y->path);
	return (subject_of(x) > subject_of(y)) - (subject_of(x) < subject_of(y));
}

static int compare_subjects_then_lines(const void *a, const void *b)
{
	const struct entry *x = a, *y = b;

	return compare_subjects(x, y) ?: (x->line > y->line) - (x->line < y->line);
}

const struct entry *find_entry(const struct config *config, const struct entry *like)
{
	return bsearch(like, config->entries, config->count, sizeof(*like), compare_subjects);
}

static const char *add_entry(struct config *config, struct reader *reader)
{
	if (config->count == MAX_ENTRIES)
		return refusal("there are more than %d entries", MAX_ENTRIES);
	config->entries[config->count] = (struct entry){ .line = reader->line };
	return read_entry(reader, &config->entries[config->count++]);
}

static const char *sort_entries(struct config *config)
{
	qsort(config->entries, config->count, sizeof(struct entry), compare_subjects_then_lines);
	for_each_entry(entry, config) {
		if (entry == config->entries || compare_subjects(entry - 1, entry))
			continue;
		config->bad_line = entry->line;
		return refusal("line %u names the same %s; keep one of the two", entry[-1].line,
			       entry->kind == ENTRY_POOL ? "pool" :
			       entry->path ? "directory" : "quota");
	}
	return NULL;
}

/* The order of mounting would decide what is hidden, and the outer one's users could move it. */
static const char *check_nesting(struct config *config)
{
	for_each_entry(entry, config) {
		struct word parent;
		struct entry like = { .kind = ENTRY_MOUNT, .path = parent.text };
		const struct entry *outer = NULL;

		if (entry->kind != ENTRY_MOUNT)
			continue;
		snprintf(parent.text, sizeof(parent.text), "%s", entry->path);
		for (char *slash; !outer && (slash = strrchr(parent.text, '/'));) {
			*slash = 0;
			outer = find_entry(config, &like);
		}
		if (outer) {
			config->bad_line = entry->line;
			return refusal("this is inside the mount of line %u; put them side by side",
				       outer->line);
		}
	}
	return NULL;
}

const char *parse_config(struct config *config, const char *text, size_t length)
{
	/* Each entry but the last takes at least a character and a newline. */
	size_t most = MIN(length / 2 + 1, MAX_ENTRIES);
	struct reader reader = { .at = text, .line = 1 };
	const char *refused = NULL;

	*config = (struct config){ .entries = alloc_or_fail(calloc(most, sizeof(struct entry))) };
	if (strlen(text) < length) {
		while (next_line(&reader))
			;
		refused = "there is a NUL byte, as in UTF-16; save the file as UTF-8";
	}
	for (bool more = !refused; more; more = !refused && next_line(&reader))
		if (!at_end_of_line(&reader))
			refused = add_entry(config, &reader);
	config->bad_line = refused ? reader.line : 0;
	return refused ?: sort_entries(config) ?: check_nesting(config);
}

const char *read_config(struct config *config, const char *path)
{
	char *text = alloc_or_fail(calloc(1, MAX_BYTES + 1));
	FILE *file = fopen(path, "re");
	size_t length = file ? fread(text, 1, MAX_BYTES + 1, file) : 0;
	const char *refused;

	*config = (struct config){};
	if (!file || ferror(file))
		refused = refusal("cannot read it: %s", strerror(errno));
	else if (length > MAX_BYTES)
		refused = refusal("it is longer than %s", human_size(MAX_BYTES).text);
	else
		refused = parse_config(config, text, length);
	if (file)
		fclose(file);
	free(text);
	return refused;
}

void free_config(struct config *config)
{
	for (size_t i = 0; i < config->count; i++)
		free(config->entries[i].path);
	free(config->entries);
}
