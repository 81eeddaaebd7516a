// SPDX-License-Identifier: MIT
/* tdmactl check: is the module loaded, and if not, what stands in the way? */
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <sys/utsname.h>

#include "check_module.h"
#include "escape.h"
#include "file.h"
#include "finding.h"
#include "netlink.h"
#include "text.h"
#include "util.h"

#define REBUILD \
	"sudo apt install linux-headers-$(uname -r) && sudo dpkg-reconfigure tdma-dkms"
#define ENROL_KEY	"sudo mokutil --import /var/lib/dkms/mok.pub"

/* The first word of a modinfo field of the installed module; empty if there is none. */
static struct strbuf module_field(const char *field)
{
	FILE *modinfo = popen(strfmt("PATH=/usr/sbin:/sbin:$PATH modinfo -F %s tdma 2>/dev/null",
				     field).text, "re");
	struct strbuf value = {};

	if (!modinfo)
		return value;
	if (fgets(value.text, sizeof(value.text), modinfo))
		value.text[strcspn(value.text, "\n ")] = 0;
	pclose(modinfo);
	return value;
}

/* The release of some kernel that the module is installed for; empty if there is none. */
static struct strbuf find_other_kernel(void)
{
	struct strbuf release = {};
	glob_t found = {};

	if (!glob("/lib/modules/*/{updates/dkms,updates,extra}/tdma.ko*", GLOB_BRACE, NULL, &found))
		sscanf(found.gl_pathv[found.gl_pathc - 1], "/lib/modules/%255[^/]", release.text);
	globfree(&found);
	return release;
}

static bool signatures_enforced(void)
{
	struct strbuf lockdown = read_text("/sys/kernel/security/lockdown");

	return read_text("/sys/module/module/parameters/sig_enforce").text[0] == 'Y' ||
	       (lockdown.text[0] && !strstr(lockdown.text, "[none]"));
}

static void explain_not_loaded(const char *running)
{
	struct strbuf built_for = module_field("vermagic");
	bool known_to_modprobe = built_for.text[0];

	if (!known_to_modprobe)
		built_for = find_other_kernel();

	if (!built_for.text[0])
		report_check(VERDICT_PROBLEM, "module",
			     "sudo apt install linux-headers-$(uname -r) ./tdma-dkms_*.deb  # which 'make deb' builds",
			     "not installed for this kernel, %s", running);
	else if (strcmp(built_for.text, running) != 0)
		report_check(VERDICT_PROBLEM, "module", REBUILD,
			     "built for another kernel, %s; this one is %s",
			     printable(built_for.text).text, running);
	else if (!known_to_modprobe)
		report_check(VERDICT_PROBLEM, "module", "sudo depmod && sudo modprobe tdma",
			     "installed, but modprobe does not know of it");
	else if (!signatures_enforced())
		report_check(VERDICT_PROBLEM, "module",
			     "sudo modprobe tdma || sudo dmesg | grep tdma:",
			     "installed, but not loaded");
	else if (!module_field("signer").text[0])
		report_check(VERDICT_PROBLEM, "module",
			     REBUILD " && " ENROL_KEY "  # and reboot",
			     "unsigned, and this kernel loads only signed modules");
	else
		report_check(VERDICT_PROBLEM, "module",
			     "sudo modprobe tdma || " ENROL_KEY "  # and reboot",
			     "signed, but not loaded; this kernel may not trust its key");
}

/* The first release's module has neither field. */
static struct strbuf describe_build(struct strbuf version, struct strbuf source)
{
	if (!version.text[0])
		return strfmt("a build with no version");
	return printable(strfmt("%s (%s)", version.text, source.text).text);
}

/* A container may have neither sysfs nor the module's file, and then nothing can be compared. */
static void check_loaded(const char *running)
{
	struct strbuf loaded = describe_build(read_text(SYSFS_MODULE "/version"),
					      read_text(SYSFS_MODULE "/srcversion"));
	struct strbuf installed = loaded;

	if (!access(SYSFS_MODULE, F_OK) && module_field("vermagic").text[0])
		installed = describe_build(module_field("version"), module_field("srcversion"));
	if (strcmp(loaded.text, installed.text) != 0)
		report_check(VERDICT_WARNING, "module", RELOAD_MODULE,
			     "the loaded module is stale: it is %s, but %s is installed",
			     loaded.text, installed.text);
	else
		report_check(VERDICT_OK, "module", NULL, "loaded in %s", running);
}

void check_module(void)
{
	struct utsname system;

	uname(&system);
	if (module_is_loaded())
		check_loaded(system.release);
	else
		explain_not_loaded(system.release);
}
