// SPDX-License-Identifier: MIT
/* Settings: the NAME=VALUE words of tdmactl create and of the configuration file. */
#include <inttypes.h>
#include <string.h>

#include <tdma/ioctl.h>

#include "escape.h"
#include "parse.h"
#include "settings.h"
#include "text.h"

static const struct {
	const char *name;
	const char *(*parse)(const char *text, uint64_t *value);
} known[NR_SETTINGS] = {
	[SETTING_POOL] = { "pool", parse_pool },
	[SETTING_SIZE] = { "size", parse_size },
	[SETTING_MAX] = { "max", parse_size },
	[SETTING_LAYOUT] = { "layout", parse_layout },
	[SETTING_NODE] = { "node", parse_node },
	[SETTING_BELOW] = { "below", parse_address },
	[SETTING_NR_INODES] = { "nr_inodes", parse_count },
	[SETTING_UID] = { "uid", parse_user },
	[SETTING_GID] = { "gid", parse_group },
	[SETTING_MODE] = { "mode", parse_mode },
};

static const char *refuse_name(const char *name, unsigned int allowed)
{
	struct strbuf names = {};

	if (!strcasecmp(name, "base"))
		return "base= is only a parameter of the module; set it in /etc/modprobe.d";
	for (int i = 0; i < NR_SETTINGS; i++)
		if (allowed & 1U << i)
			names = strfmt("%s %s=", names.text, known[i].name);
	return refusal("'%s' is not a setting here; use%s", printable(name).text, names.text);
}

const char *add_setting(struct settings *settings, unsigned int allowed, const char *name,
			const char *value)
{
	for (int i = 0; i < NR_SETTINGS; i++) {
		if (!(allowed & 1U << i) || strcasecmp(name, known[i].name) != 0)
			continue;
		if (settings->given & 1U << i)
			return refusal("%s= is given twice", known[i].name);
		if (!*value)
			return refusal("%s= has no value", known[i].name);
		settings->given |= 1U << i;
		return known[i].parse(value, &settings->value[i]);
	}
	return refuse_name(name, allowed);
}

const char *check_pool_size(const char *name, uint64_t bytes)
{
	if (bytes > MAX_POOL_BYTES)
		return refusal("a %s of %s is too large; a pool has at most %s", name,
			       human_size(bytes).text, human_size(MAX_POOL_BYTES).text);
	if (bytes % TDMA_GRANULE_SIZE)
		return refusal("a %s of %s is not a multiple of 2M; try %" PRIu64 "M", name,
			       human_size(bytes).text, (bytes >> TDMA_GRANULE_SHIFT) * 2 + 2);
	return NULL;
}

const char *check_pool_number(const struct settings *settings)
{
	if (setting(settings, POOL) < MAX_POOLS)
		return NULL;
	return refusal("there can be no tdma%" PRIu64 "; the last pool is tdma%d",
		       setting(settings, POOL), MAX_POOLS - 1);
}

const char *check_pool_settings(const struct settings *settings)
{
	uint64_t size = setting(settings, SIZE), max = setting(settings, MAX);
	const char *refused = check_pool_size("size", size) ?: check_pool_size("max", max) ?:
			      check_pool_number(settings);

	if (refused)
		return refused;
	if (!is_set(settings, SIZE))
		return "size= is missing; say how much to reserve, as in size=1G";
	if (is_set(settings, MAX) && max < size)
		return refusal("a max of %s is less than the size, %s", human_size(max).text,
			       human_size(size).text);
	if (!size && (!max || setting(settings, LAYOUT) != TDMA_LAYOUT_SCATTERED))
		return "size=0 needs layout=scattered and a max=";
	return NULL;
}
