/* SPDX-License-Identifier: MIT */
/* Settings: the NAME=VALUE words of tdmactl create and of the configuration file. */
#ifndef TDMACTL_SETTINGS_H
#define TDMACTL_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

enum setting {
	SETTING_POOL,
	SETTING_SIZE,
	SETTING_MAX,
	SETTING_LAYOUT,
	SETTING_NODE,
	SETTING_BELOW,
	SETTING_NR_INODES,
	SETTING_UID,
	SETTING_GID,
	SETTING_MODE,
	NR_SETTINGS
};

/* Sets of settings, as masks. */
#define ONLY(name)	(1U << SETTING_##name)
#define POOL_SETTINGS	(ONLY(SIZE) | ONLY(MAX) | ONLY(LAYOUT) | ONLY(NODE) | ONLY(BELOW))
#define OWNER_SETTINGS	(ONLY(UID) | ONLY(GID) | ONLY(MODE))
#define MOUNT_SETTINGS	(ONLY(POOL) | ONLY(SIZE) | ONLY(NR_INODES))

/* One that was not given is 0. For the layout, that is the default: contiguous. */
struct settings {
	unsigned int given;
	uint64_t value[NR_SETTINGS];
};

#define is_set(settings, name)	(!!((settings)->given & ONLY(name)))
#define setting(settings, name)	((settings)->value[SETTING_##name])

/* These return NULL or a refusal, as those of parse.h do. */
const char *add_setting(struct settings *settings, unsigned int allowed, const char *name,
			const char *value);
const char *check_pool_size(const char *name, uint64_t bytes);
const char *check_pool_number(const struct settings *settings);
/* Whether a pool could have these settings, on a machine with enough memory. */
const char *check_pool_settings(const struct settings *settings);

#endif /* TDMACTL_SETTINGS_H */
