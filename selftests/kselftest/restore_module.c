// SPDX-License-Identifier: GPL-2.0-only
/*
 * Linked into each kselftest. A program that has unloaded or reloaded the module loads it again
 * with its first parameters as it exits, because run_kselftest.sh does nothing between programs.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static pid_t main_process;
static ino_t first_identity;

/* Changes whenever the module is loaded again, and is 0 while it is not loaded. */
static ino_t module_identity(void)
{
	struct stat status;

	return stat("/sys/module/tdma", &status) ? 0 : status.st_ino;
}

static void __attribute__((constructor)) note_module(void)
{
	main_process = getpid();
	first_identity = module_identity();
}

static void __attribute__((destructor)) restore_module(void)
{
	if (getpid() != main_process || !getenv("TDMA_KO") || module_identity() == first_identity)
		return;
	fflush(stdout);
	if ((module_identity() && system("rmmod tdma")) ||
	    (first_identity && system("insmod \"$TDMA_KO\" $TDMA_KO_PARAMS")))
		_exit(EXIT_FAILURE);
}
