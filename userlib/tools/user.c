// SPDX-License-Identifier: MIT
/* The names of users, and of the processes and files that hold memory. */
#include <pwd.h>
#include <stdio.h>

#include "cgroup.h"
#include "escape.h"
#include "record.h"
#include "text.h"
#include "user.h"
#include "util.h"

#define MAX_PROCESSES	3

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

struct strbuf describe_process(const struct record *record)
{
	struct strbuf user = printable(user_name(get(record, UID)));

	if (!has(record, CLIENT))
		return strfmt("a removed file or a closed client of %s", user.text);
	if (!has(record, PID))
		return strfmt("%s (outside this pid namespace, user %s)",
			      has(record, NAME) ? printable(record->name).text : "a process",
			      user.text);
	return strfmt("%s (pid %" PRIu64 ", user %s)", printable(record->name).text,
		      get(record, PID), user.text);
}

void show_file(const struct record *file)
{
	if (has(file, ANONYMOUS)) {
		printf("anonymous file");
		return;
	}
	printf("%sfile ", has(file, DELETED) ? "deleted " : "");
	if (file->path)
		print_escaped(file->path);
	else
		printf("with inode %" PRIu64, get(file, INODE));
}

void show_processes(const struct record *file)
{
	if (file->searched && !file->process_count)
		printf(", open in no process that you can see");
	for (size_t i = 0; i < file->process_count && i < MAX_PROCESSES; i++)
		printf(", %s%s (pid %" PRIu32 ")", i ? "" : "open in ",
		       printable(file->processes[i].name.text).text, file->processes[i].pid);
	if (file->process_count > MAX_PROCESSES)
		printf(" and %s", plural(file->process_count - MAX_PROCESSES, "other").text);
}

void show_owner(const struct record *record)
{
	if (!has(record, INODE)) {
		fputs(describe_process(record).text, stdout);
		show_paying_cgroup(" in ", record);
		return;
	}
	show_file(record);
	printf(" (user %s)", printable(user_name(get(record, UID))).text);
	show_paying_cgroup(" of ", record);
	show_processes(record);
}
