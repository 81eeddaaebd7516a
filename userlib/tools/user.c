// SPDX-License-Identifier: MIT
/* The names of users, and of the processes that hold memory. */
#include <pwd.h>

#include "escape.h"
#include "record.h"
#include "text.h"
#include "user.h"
#include "util.h"

/* Cached, since each lookup may query a directory server. */
const char *user_name(uint32_t uid)
{
	static struct {
		uint32_t uid;
		struct strbuf name;
	} cache[251], *entry;
	const struct passwd *user;

	entry = &cache[uid % ARRAY_SIZE(cache)];
	if (entry->uid != uid || !entry->name.text[0]) {
		user = getpwuid(uid);
		entry->uid = uid;
		entry->name = user ? strfmt("%s", user->pw_name) : strfmt("%" PRIu32, uid);
	}
	return entry->name.text;
}

struct strbuf describe_holder(const struct record *record)
{
	struct strbuf user = printable(user_name(get(record, UID)));

	if (!has(record, CLIENT))
		return strfmt("a closed client of %s", user.text);
	if (!has(record, PID))
		return strfmt("%s (outside this pid namespace, user %s)",
			      has(record, NAME) ? printable(record->name).text : "a process",
			      user.text);
	return strfmt("%s (pid %" PRIu64 ", user %s)", printable(record->name).text,
		      get(record, PID), user.text);
}
