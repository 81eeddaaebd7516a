// SPDX-License-Identifier: GPL-2.0-only
/* The module's parameters. mk/test.mk makes its kernel headers empty, and this stands in. */
#include <ctype.h>
#include <errno.h>
#include <linux/bitops.h>
#include <linux/math.h>
#include <stdio.h>
#include <strings.h>

#include "fuzz.h"

#define NUMA_NO_NODE	(-1)
#define MAX_NUMNODES	4
#define U64_MAX		UINT64_MAX
#define SZ_1M		(1 << 20)
#define SZ_1G		(1 << 30)
#define ARRAY_SIZE(a)	(sizeof(a) / sizeof((a)[0]))

#define __printf(...)
#define module_param_named(...)
#define module_param_hw_named(...)
#define MODULE_PARM_DESC(...)
#define node_state(node, ...)		(online[node])
#define nodemask_pr_args(...)		0
#define kstrtouint(text, base, value)	({ u64 n_; int e_ = kstrtou64(text, base, &n_); \
					   *(value) = n_; e_ || n_ >> 32; })

static const bool online[MAX_NUMNODES] = { true, false, true };
static int lines_logged;

static void pr_err(const char *format, ...)
{
	lines_logged++;
}

static int kstrtou64(const char *text, int base, u64 *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, base);
	return !isxdigit(*text) || *end || errno;
}

/* The file's one snprintf() escapes its text, as %*pE. */
static size_t escape(char *to, size_t room, const char *format, int length, const char *from)
{
	size_t needed = 0;

	for (int i = 0; i < length; i++)
		for (int copies = isprint(from[i]) ? 1 : 4; copies--; needed++)
			if (needed < room - 1)
				to[needed] = isprint(from[i]) ? from[i] : '\\';
	to[needed < room ? needed : room - 1] = '\0';
	return needed;
}

#define snprintf escape
#include "../../kmod/mem/params.c" /* NOLINT(bugprone-suspicious-include) */

void tdma_spec_explain(const struct tdma_spec *spec, const char *format, ...)
{
	lines_logged++;
}

static bool is_sound(const struct tdma_spec *spec)
{
	return (spec->size || spec->layout == TDMA_LAYOUT_SCATTERED) && spec->size <= spec->max &&
	       spec->max && spec->max <= TDMA_MAX_POOL_SIZE && spec->below &&
	       !((spec->size | spec->max) % TDMA_GRANULE_SIZE) &&
	       (spec->node == NUMA_NO_NODE || online[spec->node]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { data, size };
	unsigned int absent = next_byte(&input);
	struct tdma_spec spec;
	int pools, err;

	for (size_t i = 0; i < ARRAY_SIZE(tdma_params); i++)
		*tdma_params[i].list = absent >> i & 1 ? NULL : next_string(&input);
	lines_logged = 0;

	pools = tdma_params_count_pools();
	err = pools < 0;
	assert(pools <= TDMA_MAX_POOLS);
	for (int id = 0; id < pools && !err; id++) {
		err = tdma_params_read(id, &spec);
		assert(err || is_sound(&spec));
	}
	assert(lines_logged == !!err);

	for (size_t i = 0; i < ARRAY_SIZE(tdma_params); i++)
		free(*tdma_params[i].list);
	return 0;
}
