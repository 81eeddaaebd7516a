// SPDX-License-Identifier: MIT
/* tdmactl check: what is wrong with this machine, and the command that fixes it. */
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "check.h"
#include "export.h"

#define THP_SYSFS	"/sys/kernel/mm/transparent_hugepage"

static const struct {
	const char *word;
	const char *colour;
} verdicts[] = {
	[VERDICT_OK] = { "ok", GREEN },
	[VERDICT_WARNING] = { "warning", YELLOW },
	[VERDICT_PROBLEM] = { "problem", RED },
};

static enum verdict worst;

static void export_check(enum verdict verdict, const char *check, const char *fix, const char *text)
{
	static const char *separator = "[";

	printf("%s{\"check\":\"%s\",\"status\":\"%s\",\"message\":", separator, check,
	       verdicts[verdict].word);
	json_string(text);
	printf(",\"fix\":");
	if (fix)
		json_string(fix);
	else
		printf("null");
	putchar('}');
	separator = ",";
}

void report_check(enum verdict verdict, const char *check, const char *fix, const char *format, ...)
{
	struct words message;
	va_list args;

	va_start(args, format);
	vsnprintf(message.text, sizeof(message.text), format, args);
	va_end(args);
	worst = MAX(worst, verdict);

	if (options.format == FORMAT_JSON) {
		export_check(verdict, check, fix, message.text);
	} else if (options.format == FORMAT_TSV) {
		printf("%s\t%s\t%s\t%s\n", check, verdicts[verdict].word, message.text, fix ?: "-");
	} else {
		print_in(verdicts[verdict].colour, "%-8s", verdicts[verdict].word);
		printf("%-11s%s\n", check, message.text);
		if (fix)
			printf("%19sfix: %s\n", "", fix);
	}
}

struct words first_line(const char *path)
{
	FILE *file = fopen(path, "re");
	struct words line = {};

	if (!file)
		return line;
	if (fgets(line.text, sizeof(line.text), file))
		line.text[strcspn(line.text, "\n")] = 0;
	fclose(file);
	return line;
}

static void check_pool(const struct record *pool)
{
	uint64_t id = get(pool, POOL);

	if (get(pool, RETIRED_BYTES))
		report_check(VERDICT_WARNING, "pool", "sudo dmesg | grep -i 'memory failure'",
			     "tdma%" PRIu64 " has lost %s to hardware errors", id,
			     size(get(pool, RETIRED_BYTES)).text);
	if (get(pool, QUARANTINED_BYTES))
		report_check(VERDICT_WARNING, "pool",
			     "sudo tdmactl map --tsv | grep quarantined  # and stop what pins it",
			     "tdma%" PRIu64 " has %s that was freed but is still pinned", id,
			     size(get(pool, QUARANTINED_BYTES)).text);
	if (!get(pool, RETIRED_BYTES) && !get(pool, QUARANTINED_BYTES))
		report_check(VERDICT_OK, "pool", NULL, "tdma%" PRIu64 " has %s free of %s", id,
			     size(get(pool, FREE_BYTES)).text, size(get(pool, TOTAL_BYTES)).text);
}

/* The setting in sysfs does not matter: it governs what the kernel allocates, not what it maps. */
static void check_huge_mappings(void)
{
	if (access(THP_SYSFS, F_OK))
		report_check(VERDICT_WARNING, "hugepages",
			     "grep TRANSPARENT_HUGEPAGE= /boot/config-*  # and boot a kernel that has it",
			     "this kernel has no huge mappings, so buffers are mapped 4 KiB at a time");
	else if (prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) > 0)
		report_check(VERDICT_WARNING, "hugepages",
			     "systemd-run --user --pty -d JOB  # or remove the launcher's PR_SET_THP_DISABLE",
			     "a parent process turned huge mappings off, so buffers may be mapped 4 KiB at a time");
	else
		report_check(VERDICT_OK, "hugepages", NULL, "huge mappings are on");
}

/* tdma needs none itself, but whoever pins a buffer is charged for it. */
static void check_memlock(uint64_t largest_pool)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY || limit.rlim_cur >= largest_pool) {
		report_check(VERDICT_OK, "memlock", NULL, "the limit lets a whole pool be pinned");
		return;
	}
	report_check(VERDICT_WARNING, "memlock",
		     limit.rlim_max == RLIM_INFINITY ? "ulimit -l unlimited" :
		     "echo '@tdma - memlock unlimited' | sudo tee /etc/security/limits.d/tdma.conf  # and log in again",
		     "without CAP_IPC_LOCK, RDMA, io_uring and VFIO can pin only %s of %s",
		     size(limit.rlim_cur).text, size(largest_pool).text);
}

static void check_iommu(void)
{
	size_t translating = 0;
	glob_t groups = {};

	glob("/sys/kernel/iommu_groups/*/type", GLOB_NOSORT, NULL, &groups);
	for (size_t i = 0; i < groups.gl_pathc; i++)
		translating += strcmp(first_line(groups.gl_pathv[i]).text, "identity") != 0;
	if (translating)
		report_check(VERDICT_WARNING, "iommu",
			     "sudo sed -i 's/^GRUB_CMDLINE_LINUX=\"/&iommu.passthrough=1 /' /etc/default/grub && sudo update-grub  # and reboot; only if you need them",
			     "%zu of %zu IOMMU groups translate, so physical addresses are no use to their devices; dma-buf and pinning work",
			     translating, groups.gl_pathc);
	else
		report_check(VERDICT_OK, "iommu", NULL, "%s, so devices can use physical addresses",
			     groups.gl_pathc ? "in passthrough" : "none is on");
	globfree(&groups);
}

static void check_pools(void)
{
	struct records pools = dump(TDMA_CMD_GET_POOLS);
	uint64_t largest = 0;

	for_each_record(pool, &pools) {
		check_device(get(pool, POOL));
		check_pool(pool);
		largest = MAX(largest, get(pool, TOTAL_BYTES));
	}
	check_memlock(largest);
	free(pools.at);
}

int run_check(char **args)
{
	/* A pool that does not exist is refused before anything is printed. */
	if (!netlink_connect())
		free(dump(TDMA_CMD_GET_POOLS).at);
	if (check_module())
		check_pools();
	check_huge_mappings();
	check_iommu();
	if (options.format == FORMAT_JSON)
		puts("]");
	return worst == VERDICT_PROBLEM ? EXIT_FAILURE : EXIT_SUCCESS;
}
