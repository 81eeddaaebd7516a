/* SPDX-License-Identifier: GPL-2.0-only */
/* A worker's life: choose an operation, do it, and stand still when there is an audit. */
#ifndef SELFTESTS_MODEL_LIFE_H
#define SELFTESTS_MODEL_LIFE_H

#include <linux/securebits.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "holds.h"
#include "invalid.h"

#define OP(name, weight) { #name, op_##name, weight }

/* What makes the kernel zero a granule, or copy a process, is slow and so is rare. */
static const struct operation {
	const char *name;
	void (*run)(int client);
	unsigned int weight;
} menu[] = {
	OP(alloc, 70), OP(free, 14), OP(mark_idle, 14), OP(wake, 14), OP(lie, 30), OP(phys, 80),
	OP(info, 60), OP(touch, 400), OP(advise, 50), OP(protect, 10), OP(move, 10), OP(pin, 30),
	OP(pin_long_term, 5), OP(export, 20), OP(use_export, 20), OP(invalid_ioctl, 200),
	OP(invalid_mmap, 20), OP(fork, 1), OP(reopen, 1),
};

/* Each is another user, in the device's group. The first keeps root's capabilities. */
static void change_user(void)
{
	uid_t uid = uid_of(self_index);
	pid_t parent = getppid();
	struct stat device;

	privileged = !self_index;
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	if (stat("/dev/tdma0", &device) || setgid(device.st_gid) ||
	    (privileged && prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP)) ||
	    setresuid(uid, uid, uid) || prctl(PR_SET_DUMPABLE, 1))
		fail("cannot become user %u (errno %d)", uid, errno);
	die_with_parent(parent);
}

static void stand_still(unsigned int audit)
{
	for (int i = 0; i < CLIENTS; i++) {
		char path[64];

		snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", clients[i].fd);
		self->client_ids[i] = number_in(path, "tdma-client:");
	}
	/* Another worker may take an idle granule until it too has stopped. */
	self->paused_for = audit;
	while (model->audit == audit)
		usleep(2000);
	for (int i = 0; i < CLIENTS; i++)
		self->idle_bits[i] = *clients[i].idle;
	self->paused_for = audit + 2;
	while (model->audit == audit + 2)
		usleep(2000);
}

static const struct operation *pick_operation(void)
{
	const struct operation *operation = menu;
	unsigned int total = 0, ticket;

	for (size_t i = 0; i < ARRAY_SIZE(menu); i++)
		total += menu[i].weight;
	for (ticket = pick(total); ticket >= operation->weight; operation++)
		ticket -= operation->weight;
	return operation;
}

static void run_worker(unsigned int index)
{
	self_index = index;
	self = &model->workers[index];
	self->pid = getpid();
	holdings = self->holdings;
	random_state = model->seed ^ ((uint64_t)self->life * MAX_WORKERS + index) << 32;

	change_user();
	for (int i = 0; i < CLIENTS; i++)
		open_client(i);
	start_prowler();

	for (;; self->operations++) {
		const struct operation *operation = pick_operation();
		unsigned int audit = model->audit;

		if (audit % 2)
			stand_still(audit);
		recent[self->operations % ARRAY_SIZE(recent)] = operation->name;
		operation->run(pick(CLIENTS));
	}
}

#endif /* SELFTESTS_MODEL_LIFE_H */
