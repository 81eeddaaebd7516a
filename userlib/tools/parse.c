// SPDX-License-Identifier: MIT
/* Reading the values that the command line and the configuration file share. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tdma/ioctl.h>
#include <tdma/size.h>

#include "error.h"
#include "escape.h"
#include "parse.h"
#include "text.h"

const char *refusal(const char *format, ...)
{
	static char text[4 * sizeof(struct strbuf)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return text;
}

void accept_or_exit(const char *refused)
{
	if (refused)
		usage_error("%s", refused);
}

static int read_size(const char *text, uint64_t *bytes)
{
	__u64 value = 0;
	int err = tdma_parse_size(text, &value);

	*bytes = value;
	return err;
}

/* The largest number is no user's and no group's: chown() takes it for "unchanged". */
static bool read_id(const char *text, uint64_t *id)
{
	uint32_t value = UINT32_MAX;

	parse_u32(text, &value);
	*id = value;
	return value != UINT32_MAX;
}

static bool has_only(const char *text, const char *digits)
{
	return *text && !text[strspn(text, digits)];
}

const char *parse_size(const char *text, uint64_t *bytes)
{
	int err = read_size(text, bytes);

	if (err == -ERANGE)
		return refusal("'%s' is too large", printable(text).text);
	return err ? refusal("'%s' is not a size; " TDMA_SIZE_HINT, printable(text).text) : NULL;
}

/* Accepts the same text as quota_bytes in sysfs. */
const char *parse_quota(const char *text, uint64_t *bytes)
{
	int err = read_size(text, bytes);

	if (!strcmp(text, "max") || !strcmp(text, "max\n"))
		*bytes = TDMA_NO_QUOTA;
	else if (err == -ERANGE)
		return refusal("'%s' is too large; for no limit, use max", printable(text).text);
	else if (err)
		return refusal("'%s' is not a size; " TDMA_SIZE_HINT ", or max",
			       printable(text).text);
	return NULL;
}

const char *parse_address(const char *text, uint64_t *address)
{
	if (!strncasecmp(text, "0x", 2) && has_only(text + 2, "0123456789abcdefABCDEF"))
		*address = strtoull(text, NULL, 16);
	else
		read_size(text, address);
	if (*address && *address != UINT64_MAX)
		return NULL;
	return refusal("'%s' is not a usable address; write it as in 4G or 0x100000000",
		       printable(text).text);
}

const char *parse_count(const char *text, uint64_t *count)
{
	if (!read_size(text, count))
		return NULL;
	return refusal("'%s' is not a count; write it as in 1000 or 64k", printable(text).text);
}

const char *parse_layout(const char *text, uint64_t *layout)
{
	for (*layout = TDMA_LAYOUT_CONTIGUOUS; *layout <= TDMA_LAYOUT_SCATTERED; ++*layout)
		if (!strcasecmp(text, layout_name(*layout)))
			return NULL;
	return refusal("'%s' is not a layout; use contiguous or scattered", printable(text).text);
}

const char *parse_node(const char *text, uint64_t *node)
{
	if (read_id(text, node))
		return NULL;
	return refusal("'%s' is not a NUMA node; give its number", printable(text).text);
}

static const char *skip_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? text : text + strlen(prefix);
}

const char *parse_pool(const char *text, uint64_t *id)
{
	if (read_id(skip_prefix(skip_prefix(text, "/dev/"), "tdma"), id))
		return NULL;
	return refusal("'%s' is not a pool; name one as in 0, tdma0 or /dev/tdma0",
		       printable(text).text);
}

const char *parse_user(const char *text, uint64_t *uid)
{
	const struct passwd *user = getpwnam(text);

	if (user)
		*uid = user->pw_uid;
	else if (!read_id(text, uid))
		return refusal("'%s' is not a user; give a login name or a uid",
			       printable(text).text);
	return NULL;
}

const char *parse_group(const char *text, uint64_t *gid)
{
	const struct group *group = getgrnam(text);

	if (group)
		*gid = group->gr_gid;
	else if (!read_id(text, gid))
		return refusal("'%s' is not a group; give its name or a gid", printable(text).text);
	return NULL;
}

const char *parse_mode(const char *text, uint64_t *mode)
{
	*mode = strtoull(text, NULL, 8);
	if (has_only(text, "01234567") && *mode <= 07777)
		return NULL;
	return refusal("'%s' is not a mode; write it in octal, as in 0660", printable(text).text);
}
