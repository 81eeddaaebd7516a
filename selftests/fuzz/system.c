// SPDX-License-Identifier: GPL-2.0-only
/*
 * What tdmactl reads of the system: mount tables, maps, cgroups and modprobe's options. Each parser
 * gets the input as it is, and then as a name within text that is written as the system would.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "../../userlib/tools/modprobe.h"
#include "../../userlib/tools/mount_table.h"
#include "../../userlib/tools/parse.h"
#include "../../userlib/tools/proc.h"
#include "fuzz.h"

static void check_any_table(const char *text)
{
	struct mount_table table = parse_mount_table(strdup(text));

	for (const struct mount_entry *mount = table.at; mount < table.at + table.count; mount++) {
		assert(mount->pool >= NOT_TDMAFS && mount->pool < MAX_POOLS);
		assert(!strcmp(mount->type, "tdmafs") || (mount->pool < 0 && !mount->size));
		assert(find_mount(&table, mount->path) >= mount);
	}
	free_mount_table(&table);
}

static char *escaped(const char *text)
{
	char *copy = calloc(4, strlen(text) + 1), *end = copy;

	for (; *text; text++)
		end += sprintf(end, strchr(" \t\n\\", *text) ? "\\%03o" : "%c", *text);
	return copy;
}

static void check_mount_named(const char *name, unsigned int number)
{
	char *word = escaped(name);
	char *text = format("%s %s tmpfs rw,pool=1 0 0\n%s %s tdmafs %s,pool=%u,size=%uk 0 0\n",
			    word, word, word, word, number & 64 ? "ro" : "rw", number % MAX_POOLS,
			    number);
	struct mount_table table = parse_mount_table(text);

	assert(table.count == 2 && find_mount(&table, name) == &table.at[1]);
	assert(table.at[0].pool == NOT_TDMAFS && table.at[1].pool == number % MAX_POOLS);
	assert(table.at[1].size == number * 1024ULL && table.at[1].read_only == !!(number & 64));
	free_mount_table(&table);
	free(word);
}

static void check_mapping(const char *name, unsigned int number)
{
	uint64_t big = (uint64_t)number << 48;
	char *line = format("%" PRIx64 "-1000 rw-s 00000000 %02x:1%02x %" PRIu64 "   %s", big,
			    number, number, big, name);
	struct mapping mapping;

	assert(!parse_mapping(name, &mapping) || (strchr(name, '-') && strchr(name, ':')));
	assert(parse_mapping(line, &mapping) && mapping.start == big && mapping.end == 0x1000);
	assert(mapping.device == makedev(number, 0x100 + number) && mapping.inode == big);
	free(line);
}

static void check_any_cgroups(const char *text)
{
	char *copy = strdup(text), *path = parse_unified_cgroup(copy);
	const char *original, *rest;

	assert(!!path == (!strncmp(text, "0::/", 4) || strstr(text, "\n0::/")));
	if (path) {
		original = text + (path - copy);
		assert(*path == '/' && strlen(path) == strcspn(original, "\n"));
		if (trim_to_service(path))
			assert(!strcmp(strrchr(path, '.'), ".service"));
		rest = original + strlen(path);
		assert(strchr("\n", *rest) ||
		       (!strncmp(rest, "/.control", 9) && strchr("\n", rest[9])));
	}
	free(copy);
}

/* The kernel allows no newline in a cgroup's name. */
static void check_service_named(const char *name, bool delegated)
{
	int length = (int)strcspn(name, "\n");
	char *wanted = format("/%.*s.service", length, name);
	char *text = format("10::%s/v1\n0::%s%s\n", wanted, wanted, delegated ? "/.control" : "");
	char *path = parse_unified_cgroup(text);

	assert(path && trim_to_service(path) && !strcmp(path, wanted));
	free(text);
	free(wanted);
}

static void check_options(const char *words, unsigned int number)
{
	char *line = format(OPTIONS_PREFIX "%s %s=\"%u\"\n", words, param_names[number % NR_PARAMS],
			    number);
	char *values[NR_PARAMS] = {}, *copy = strdup(words);

	assert(parse_options_line(line, values));
	assert(strtoul(values[number % NR_PARAMS], NULL, 10) == number);
	for (size_t i = 0; i < NR_PARAMS; i++) {
		assert(!values[i] || !strpbrk(values[i], "\" \t\r\n"));
		assert(!values[i] || i == number % NR_PARAMS || strstr(words, values[i]));
		free(values[i]);
	}
	assert(!is_meant_as_options(copy) || strstr(words, "size=") < words + strcspn(words, "#"));
	free(copy);
	free(line);
}

/* The last entry counts, however long the list is. */
static void check_lists(const char *a, const char *b)
{
	char *giga = format("%s,1G", a), *mega = format("%s,1024M", a), *less = format("%s,2M", a);

	assert(is_same_list(a, b) == is_same_list(b, a));
	assert(is_same_list(giga, mega) && !is_same_list(giga, less) && !is_same_list(giga, a));
	free(giga);
	free(mega);
	free(less);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
	struct input input = { data, length };
	unsigned int number = next_byte(&input);
	char *text = next_string(&input), *other = next_string(&input);

	check_any_table(text);
	check_mount_named(text, number);
	check_mapping(text, number);
	check_any_cgroups(text);
	check_service_named(text, number & 1);
	check_options(text, number);
	check_lists(text, other);
	free(other);
	free(text);
	return 0;
}
