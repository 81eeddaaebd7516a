// SPDX-License-Identifier: GPL-2.0-only
/* The parser of /etc/tdma.conf. */
#include <grp.h>
#include <pwd.h>

#include "../../userlib/tools/config.h"
#include "../../userlib/tools/escape.h"
#include "../../userlib/tools/parse.h"
#include "fuzz.h"

/* Nobody has a name here, so that no input goes to a directory server. */
struct passwd *getpwnam(const char *name)
{
	return NULL;
}

struct group *getgrnam(const char *name)
{
	return NULL;
}

static void check_entry(const struct config *config, const struct entry *entry)
{
	const struct settings *settings = &entry->settings;
	const char *path = entry->path;

	assert(find_entry(config, entry) == entry);
	assert(!!path == (entry->kind == ENTRY_MOUNT || entry->kind == ENTRY_CGROUP_QUOTA));
	assert(!path || (*path == '/' && path[strlen(path) - 1] != '/' && !strstr(path, "//") &&
			 !strstr(path, "/../") && !strpbrk(path, "\r\n")));
	assert(setting(settings, MODE) <= 07777 && setting(settings, UID) < UINT32_MAX);
	assert(setting(settings, POOL) < MAX_POOLS);
	if (entry->kind == ENTRY_POOL)
		assert(is_set(settings, SIZE) &&
		       setting(settings, SIZE) <= (setting(settings, MAX) ?: MAX_POOL_BYTES));
}

/* With a byte-order mark, and CRLF for each bare LF. */
static char *as_on_windows(const char *text)
{
	char *copy = malloc(2 * strlen(text) + 4), *end = stpcpy(copy, "\xef\xbb\xbf");

	for (; *text; *end++ = *text++)
		if (*text == '\n' && end[-1] != '\r')
			*end++ = '\r';
	*end = 0;
	return copy;
}

static void check_same(const struct entry *a, const struct entry *b)
{
	assert(a->kind == b->kind && a->line == b->line && a->settings.given == b->settings.given);
	assert(!memcmp(a->settings.value, b->settings.value, sizeof(a->settings.value)));
	assert(!strcmp(a->path ?: "", b->path ?: ""));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
	char *text = memcpy(calloc(1, length + 1), data, length), *other = as_on_windows(text);
	struct config config, again;
	const char *refused;

	if (MB_CUR_MAX == 1)
		use_utf8_locale();
	refused = parse_config(&config, text, length);
	assert(refused ? config.bad_line && *refused && is_one_line(refused) : !config.bad_line);
	assert(config.bad_line <= length + 1 && (refused || strlen(text) == length));
	if (strlen(text) == length) {
		parse_config(&again, other, strlen(other));
		assert(again.bad_line == config.bad_line && again.count == config.count);
		for (size_t i = 0; !refused && i < config.count; i++) {
			check_entry(&config, &config.entries[i]);
			check_same(&config.entries[i], &again.entries[i]);
		}
		free_config(&again);
	}
	free_config(&config);
	free(other);
	free(text);
	return 0;
}
