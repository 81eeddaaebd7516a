// SPDX-License-Identifier: MIT
/* tdmactl check: the host's settings that affect mapping and pinning. */
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include <sys/prctl.h>
#include <sys/resource.h>

#include "check_host.h"
#include "file.h"
#include "finding.h"
#include "text.h"

#define THP_SYSFS	"/sys/kernel/mm/transparent_hugepage"

/*
 * The THP mode in sysfs is irrelevant: it controls what the kernel allocates, not what it maps.
 * With pages above 4 KiB the module maps a granule itself, so no setting matters.
 */
void check_huge_mappings(void)
{
	if (getpagesize() > 4096)
		report_check(VERDICT_OK, "hugepages", NULL,
			     "one fault maps 2 MiB, in pages of %d KiB", getpagesize() / 1024);
	else if (access(THP_SYSFS, F_OK))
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

/* tdma itself needs no RLIMIT_MEMLOCK, but a driver that pins a buffer charges it there. */
void check_memlock(uint64_t largest_pool)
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
		     human_size(limit.rlim_cur).text, human_size(largest_pool).text);
}

void check_iommu(void)
{
	size_t translating = 0;
	glob_t groups = {};

	glob("/sys/kernel/iommu_groups/*/type", GLOB_NOSORT, NULL, &groups);
	for (size_t i = 0; i < groups.gl_pathc; i++)
		translating += strcmp(read_text(groups.gl_pathv[i]).text, "identity") != 0;
	if (translating)
		report_check(VERDICT_WARNING, "iommu",
			     "sudo sed -i 's/^GRUB_CMDLINE_LINUX=\"/&iommu.passthrough=1 /' /etc/default/grub && sudo update-grub  # and reboot; only if you need physical addresses",
			     "%zu of %zu IOMMU groups translate, so their devices cannot use physical addresses; dma-buf and pinning work",
			     translating, groups.gl_pathc);
	else
		report_check(VERDICT_OK, "iommu", NULL, "%s, so devices can use physical addresses",
			     groups.gl_pathc ? "in passthrough" : "none is on");
	globfree(&groups);
}
