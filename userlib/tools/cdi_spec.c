// SPDX-License-Identifier: MIT
/*
 * A CDI device is a name, and the edits to a container that asks for it. Each pool is one, each
 * mount is one that also brings its pool, and "all" is every pool. All of them bring the libraries.
 */
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "cdi_spec.h"
#include "device.h"
#include "error.h"
#include "escape.h"
#include "library.h"
#include "mounts.h"
#include "options.h"
#include "parse.h"
#include "util.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Each pool's node. Sets of pools are bit masks. */
struct nodes {
	uint64_t present;
	struct stat of[MAX_POOLS];
};

/* Remove the lowest pool from a set that is not empty, and return it. */
static unsigned int take_pool(uint64_t *pools)
{
	unsigned int id = __builtin_ctzll(*pools);

	*pools &= *pools - 1;
	return id;
}

static void find_nodes(struct nodes *nodes)
{
	nodes->present = 0;
	for (unsigned int id = 0; id < MAX_POOLS; id++) {
		struct stat *node = &nodes->of[id];

		if (pool_exists(id) && !stat(device_path(id).text, node) && S_ISCHR(node->st_mode))
			nodes->present |= 1ULL << id;
	}
}

static void write_node(FILE *out, unsigned int id, const struct stat *node)
{
	/* With no uid here, the engine gives the node to the container's user. */
	fprintf(out, "\n        {\"path\": \"%s\", \"type\": \"c\", \"major\": %u, \"minor\": %u, ",
		device_path(id).text, major(node->st_rdev), minor(node->st_rdev));
	fprintf(out, "\"fileMode\": %u, \"gid\": %u, \"permissions\": \"rw\"}",
		node->st_mode & 0666, node->st_gid);
}

static void write_bind(FILE *out, const char *host, const char *container, const char *access)
{
	fputs("\n        {\"hostPath\": ", out);
	write_json_and_yaml_string(out, host);
	fputs(", \"containerPath\": ", out);
	write_json_and_yaml_string(out, container);
	fprintf(out, ", \"options\": [\"bind\", \"%s\", \"nosuid\", \"nodev\"]}", access);
}

/* Root's group would open far more than tdma to the container. */
static void write_groups(FILE *out, const struct nodes *nodes, uint64_t pools, gid_t of_mount)
{
	const char *separator = "";

	fputs(",\n      \"additionalGids\": [", out);
	while (pools) {
		gid_t gid = nodes->of[take_pool(&pools)].st_gid;

		if (gid && gid != of_mount) {
			fprintf(out, "%s%u", separator, gid);
			separator = ", ";
		}
	}
	if (of_mount)
		fprintf(out, "%s%u", separator, of_mount);
	fputc(']', out);
}

/* Continues a device after its name, up to the closing braces. */
static void write_edits(FILE *out, const struct nodes *nodes, uint64_t pools, gid_t of_mount)
{
	const char *separator = "";

	fputs("\", \"containerEdits\": {\n      \"deviceNodes\": [", out);
	for (uint64_t left = pools; left;) {
		unsigned int id = take_pool(&left);

		fputs(separator, out);
		write_node(out, id, &nodes->of[id]);
		separator = ",";
	}
	fputc(']', out);
	if (options.groups)
		write_groups(out, nodes, pools, of_mount);
}

/* It overrides the user's own setting, so only a device with one pool has it. */
static void write_environment(FILE *out, uint64_t pool)
{
	fprintf(out, ",\n      \"env\": [\"TDMA_DEVICE=%s\"]", device_path(pool).text);
}

/* No two paths get the same name. CDI wants it to end in a letter or a digit. */
static void write_mount_name(FILE *out, const char *path)
{
	fputs("fs", out);
	for (; *path; path++) {
		if (strchr(LETTERS_AND_DIGITS, *path) || (*path == '-' && path[1]))
			fputc(*path, out);
		else if (*path == '/' && path[1])
			fputc('.', out);
		else
			fprintf(out, "_%02x", (unsigned char)*path);
	}
}

/* Whether @mount is what its path leads to. An engine refuses a spec that has a name twice. */
static bool is_on_top(const struct mount_table *table, const struct mount_entry *mount)
{
	const char *why;

	return find_mount(table, mount->path) == mount &&
	       inspect_site(table, mount->path, &(struct settings){}, &why) == SITE_TDMAFS;
}

static void write_mount(FILE *out, const struct nodes *nodes, const struct mount_entry *mount,
			gid_t gid)
{
	/* JSON cannot hold other bytes. */
	if (!is_utf8(mount->path)) {
		fprintf(stderr, "tdmactl: leaving out the mount on %s, whose path is not UTF-8\n",
			printable(mount->path).text);
		return;
	}
	fputs(",\n    {\"name\": \"", out);
	write_mount_name(out, mount->path);
	write_edits(out, nodes, 1ULL << mount->pool, gid);
	write_environment(out, mount->pool);
	fputs(",\n      \"mounts\": [", out);
	write_bind(out, mount->path, mount->path, mount->read_only ? "ro" : "rw");
	fputs("]}}", out);
}

static void write_mounts(FILE *out, const struct nodes *nodes)
{
	struct mount_table table = read_mount_table(OWN_MOUNTS);
	struct stat root;

	if (!table.count)
		fail("cannot read " OWN_MOUNTS "; mount /proc");
	for (const struct mount_entry *mount = table.at; mount < table.at + table.count; mount++)
		if (mount->pool != NOT_TDMAFS && nodes->present >> mount->pool & 1 &&
		    is_on_top(&table, mount) && !stat(mount->path, &root))
			write_mount(out, nodes, mount, root.st_gid);
	free_mount_table(&table);
}

/* The loader looks in the first folder in Debian's images, and in the second in Red Hat's. */
static void write_libraries(FILE *out)
{
	static const char * const names[] = { "libtdma.so.0", "libtdma-cuda.so.0",
					      PRELOAD_LIBRARY };
	static const char * const folders[] = { "/usr/lib", "/usr/lib64" };
	char preload[PATH_MAX], path[PATH_MAX + NAME_MAX];
	const char *folder, *separator = "";

	find_preload_library(preload);
	folder = dirname(preload);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		snprintf(path, sizeof(path), "%s/%s", folder, names[i]);
		for (size_t j = 0; j < ARRAY_SIZE(folders) && !access(path, F_OK); j++) {
			fputs(separator, out);
			write_bind(out, path, strfmt("%s/%s", folders[j], names[i]).text, "ro");
			separator = ",";
		}
	}
}

static void write_spec(FILE *out, const struct nodes *nodes)
{
	/* The oldest version that has all of the fields, since an engine refuses a newer one. */
	fprintf(out, "{\n  \"cdiVersion\": \"%s\",\n  \"kind\": \"tdma/memory\",\n",
		options.groups ? "0.7.0" : "0.5.0");
	fputs("  \"containerEdits\": {\n      \"mounts\": [", out);
	write_libraries(out);
	fputs("]},\n  \"devices\": [\n    {\"name\": \"all", out);
	write_edits(out, nodes, nodes->present, 0);
	fputs("}}", out);
	for (uint64_t left = nodes->present; left;) {
		unsigned int id = take_pool(&left);

		fprintf(out, ",\n    {\"name\": \"tdma%u", id);
		write_edits(out, nodes, 1ULL << id, 0);
		write_environment(out, id);
		fputs("}}", out);
	}
	write_mounts(out, nodes);
	fputs("]\n}\n", out);
}

char *describe_for_cdi(void)
{
	struct nodes nodes;
	size_t length;
	char *text;
	FILE *out = alloc_or_fail(open_memstream(&text, &length));

	use_utf8_locale();
	find_nodes(&nodes);
	if (nodes.present)
		write_spec(out, &nodes);
	if (ferror(out) || fclose(out))
		fail("out of memory");
	return text;
}
