/* SPDX-License-Identifier: MIT */
/* The configuration file: what pools, mounts and quotas the machine should have. */
#ifndef TDMACTL_CONFIG_H
#define TDMACTL_CONFIG_H

#include <stddef.h>

#include "settings.h"

#define DEFAULT_CONFIG	"/etc/tdma.conf"

enum entry_kind {
	ENTRY_POOL,
	ENTRY_MOUNT,
	ENTRY_DEFAULT_QUOTA,
	ENTRY_USER_QUOTA,
	ENTRY_CGROUP_QUOTA,
};

/* One line. The words that have no name there are settings too: POOL, UID, and a quota as SIZE. */
struct entry {
	enum entry_kind kind;
	unsigned int line;
	struct settings settings;
	char *path;		/* of a mount or a cgroup: absolute, with no needless slash */
};

struct config {
	struct entry *entries;	/* sorted for find_entry(), not by line */
	size_t count;
	unsigned int bad_line;	/* of a refusal, or 0 if that is about the whole file */
};

#define for_each_entry(each, config) \
	for (const struct entry *(each) = (config)->entries; \
	     (each) < (config)->entries + (config)->count; (each)++)

/*
 * These return NULL or a refusal, as those of parse.h do. Either way, free @config.
 * @text has a NUL after its @length bytes.
 */
const char *parse_config(struct config *config, const char *text, size_t length);
const char *read_config(struct config *config, const char *path);
void free_config(struct config *config);

/* The entry for the same pool, directory or quota as @like, or NULL. */
const struct entry *find_entry(const struct config *config, const struct entry *like);

#endif /* TDMACTL_CONFIG_H */
