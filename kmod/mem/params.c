// SPDX-License-Identifier: GPL-2.0-only
/*
 * The module's parameters. Each is a list with one entry for each pool. They
 * are taken as strings and parsed here, so that a mistake gets one useful log line.
 * Values that are given at run time go through the same parsers, and get the same words.
 */
#include <linux/moduleparam.h>
#include <linux/module.h>
#include <linux/nodemask.h>
#include <linux/printk.h>
#include <linux/sizes.h>
#include <linux/string.h>
#include <tdma/ioctl.h>
#include <tdma/size.h>

#include "mem/params.h"

#define TDMA_MAX_ENTRY	32

static char *size_list, *node_list, *base_list, *below_list, *layout_list, *max_list;

module_param_named(size, size_list, charp, 0444);
MODULE_PARM_DESC(size, "Each pool's size, a multiple of 2M, as in 1G or 1G,512M (default: no pool)");
module_param_named(layout, layout_list, charp, 0444);
MODULE_PARM_DESC(layout, "Each pool's layout: contiguous (the default) or scattered");
module_param_named(max, max_list, charp, 0444);
MODULE_PARM_DESC(max, "The most that each pool may grow to (default: its size)");
module_param_named(node, node_list, charp, 0444);
MODULE_PARM_DESC(node, "Each pool's NUMA node (default: the first that has room)");
module_param_hw_named(base, base_list, charp, iomem, 0400);
MODULE_PARM_DESC(base, "Each pool's physical address, in a range set aside with memmap=");
module_param_named(below, below_list, charp, 0444);
MODULE_PARM_DESC(below, "The physical address that each pool must end below, as in 4G");

const char *tdma_layout_name(enum tdma_layout layout)
{
	return layout == TDMA_LAYOUT_SCATTERED ? "scattered" : "contiguous";
}

static int tdma_parse_layout(struct tdma_spec *spec, const char *text)
{
	if (!strcmp(text, tdma_layout_name(TDMA_LAYOUT_SCATTERED)))
		spec->layout = TDMA_LAYOUT_SCATTERED;
	else if (strcmp(text, tdma_layout_name(TDMA_LAYOUT_CONTIGUOUS)) != 0)
		return tdma_refuse(spec, -EINVAL,
				   "layout=%s is unknown; use contiguous or scattered", text);
	return 0;
}

static int tdma_parse_granules(struct tdma_spec *spec, const char *name, const char *text,
			       bool may_be_zero, u64 *bytes)
{
	int err = tdma_parse_size(text, bytes);

	if (err == -EINVAL)
		return tdma_refuse(spec, err, "%s=%s is not a size; " TDMA_SIZE_HINT, name, text);
	if (err || *bytes > TDMA_MAX_POOL_SIZE)
		return tdma_refuse(spec, -EINVAL, "%s=%s is too large; a pool has at most %lluG",
				   name, text, TDMA_MAX_POOL_SIZE / SZ_1G);
	if ((!*bytes && !may_be_zero) || *bytes % TDMA_GRANULE_SIZE)
		return tdma_refuse(spec, -EINVAL,
				   "%s=%s is not a positive multiple of 2M; try %lluM", name, text,
				   round_up(*bytes + 1, TDMA_GRANULE_SIZE) / SZ_1M);
	return 0;
}

static int tdma_parse_max(struct tdma_spec *spec, const char *text)
{
	return tdma_parse_granules(spec, "max", text, false, &spec->max);
}

/* A pool that grows on demand need keep nothing. */
static int tdma_parse_pool_size(struct tdma_spec *spec, const char *text)
{
	bool grows = spec->layout == TDMA_LAYOUT_SCATTERED && spec->max;

	return tdma_parse_granules(spec, "size", text, grows, &spec->size);
}

static int tdma_parse_node(struct tdma_spec *spec, const char *text)
{
	unsigned int node;

	if (kstrtouint(text, 10, &node))
		return tdma_refuse(spec, -EINVAL, "node=%s is not a number; use one of %*pbl",
				   text, nodemask_pr_args(&node_states[N_MEMORY]));
	if (node >= MAX_NUMNODES || !node_state(node, N_MEMORY))
		return tdma_refuse(spec, -EINVAL,
				   "node=%s is offline or has no memory; use one of %*pbl",
				   text, nodemask_pr_args(&node_states[N_MEMORY]));
	spec->node = node;
	return 0;
}

static int tdma_parse_address(struct tdma_spec *spec, const char *name, const char *text,
			      u64 *address)
{
	bool hex = !strncasecmp(text, "0x", 2);
	int err = hex ? kstrtou64(text, 16, address) : tdma_parse_size(text, address);

	if (err || !*address)
		return tdma_refuse(spec, -EINVAL,
				   "%s=%s is not a usable address; write it as in 4G or 0x100000000",
				   name, text);
	return 0;
}

static int tdma_parse_base(struct tdma_spec *spec, const char *text)
{
	return tdma_parse_address(spec, "base", text, &spec->base);
}

static int tdma_parse_below(struct tdma_spec *spec, const char *text)
{
	return tdma_parse_address(spec, "below", text, &spec->below);
}

static const struct tdma_param {
	const char *name;
	char **list;
	int (*parse)(struct tdma_spec *spec, const char *text);
	bool optional;
} tdma_params[] = {
	{ "layout", &layout_list, tdma_parse_layout, true },
	{ "max", &max_list, tdma_parse_max, true },
	{ "size", &size_list, tdma_parse_pool_size },
	{ "node", &node_list, tdma_parse_node, true },
	{ "base", &base_list, tdma_parse_base, true },
	{ "below", &below_list, tdma_parse_below, true },
};

static unsigned int tdma_count_entries(const char *list)
{
	unsigned int entries = 1;

	for (; *list; list++)
		entries += *list == ',';
	return entries;
}

static int tdma_read_entry(const struct tdma_param *param, struct tdma_spec *spec)
{
	const char *entry = *param->list;
	char text[TDMA_MAX_ENTRY];
	unsigned int i;
	size_t length;

	for (i = 0; i < spec->id; i++)
		entry = strchr(entry, ',') + 1;
	length = strcspn(entry, ",");
	if (length && entry[length - 1] == '\n')
		length--;
	if (!length && param->optional)
		return 0;

	/* Escaped, so that an error message which quotes it stays on one line. */
	if (snprintf(text, sizeof(text), "%*pE", (int)length, entry) >= sizeof(text))
		return tdma_refuse(spec, -EINVAL, "%s=%s... is too long; see modinfo tdma",
				   param->name, text);
	return param->parse(spec, text);
}

void tdma_params_init(struct tdma_spec *spec, unsigned int id, struct tdma_report *report)
{
	*spec = (struct tdma_spec){
		.id = id,
		.node = NUMA_NO_NODE,
		.layout = TDMA_LAYOUT_CONTIGUOUS,
		.below = U64_MAX,
		.report = report,
	};
}

int tdma_params_set(struct tdma_spec *spec, const char *name, const char *text)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(tdma_params); i++)
		if (!strcmp(tdma_params[i].name, name))
			return tdma_params[i].parse(spec, text);
	return -EINVAL;
}

/* Check the values against each other, and give max= its default. */
int tdma_params_check(struct tdma_spec *spec)
{
	spec->max = spec->max ?: spec->size;
	if (spec->size > spec->max)
		return tdma_refuse(spec, -EINVAL, "size=%lluM is more than the pool's max=%lluM",
				   spec->size / SZ_1M, spec->max / SZ_1M);
	if (spec->layout == TDMA_LAYOUT_SCATTERED && (spec->base || spec->below != U64_MAX))
		return tdma_refuse(spec, -EINVAL,
				   "a scattered pool has no physical address; leave out base= and below=");
	if (spec->base && spec->max != spec->size)
		return tdma_refuse(spec, -EINVAL, "a base= pool cannot be resized; leave out max=");
	return 0;
}

/* Return how many pools were asked for, or a negative errno. */
int tdma_params_count_pools(void)
{
	unsigned int pools, i;

	pools = size_list ? tdma_count_entries(size_list) : 0;
	if (pools > TDMA_MAX_POOLS) {
		pr_err("size= lists %u pools; give at most %u\n", pools, TDMA_MAX_POOLS);
		return -EINVAL;
	}
	for (i = 0; i < ARRAY_SIZE(tdma_params); i++) {
		const char *list = *tdma_params[i].list;

		if (list && !pools) {
			pr_err("size= is missing; say how much to reserve, as in size=1G\n");
			return -EINVAL;
		}
		if (list && tdma_count_entries(list) != pools) {
			pr_err("the lists differ in length: size= has %u and %s= has %u; give each pool an entry, even an empty one\n",
			       pools, tdma_params[i].name, tdma_count_entries(list));
			return -EINVAL;
		}
	}
	return pools;
}

/* Parse the entries of pool @id, which must be less than tdma_params_count_pools(). */
int tdma_params_read(unsigned int id, struct tdma_spec *spec)
{
	unsigned int i;
	int err = 0;

	tdma_params_init(spec, id, NULL);
	for (i = 0; i < ARRAY_SIZE(tdma_params) && !err; i++)
		if (*tdma_params[i].list)
			err = tdma_read_entry(&tdma_params[i], spec);
	return err ?: tdma_params_check(spec);
}
