/* SPDX-License-Identifier: GPL-2.0-only */
/* A worker's main loop: choose an operation, do it, and pause when there is an audit. */
#ifndef SELFTESTS_MODEL_MAIN_LOOP_H
#define SELFTESTS_MODEL_MAIN_LOOP_H

#include <linux/securebits.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "file_ops.h"
#include "invalid.h"

#define OP(name, weight) { #name, op_##name, weight }

/* Operations that zero a granule or fork are slow, so they have low weights. */
static const struct operation {
	const char *name;
	void (*run)(int client);
	unsigned int weight;
} operation_table[] = {
	OP(alloc, 70), OP(free, 14), OP(mark_idle, 14), OP(reuse_idle, 14), OP(mark_foreign, 30),
	OP(phys, 80), OP(info, 60), OP(touch, 400), OP(advise, 50), OP(protect, 10), OP(move, 10),
	OP(pin, 30), OP(pin_long_term, 5), OP(export, 20), OP(use_export, 20),
	OP(invalid_ioctl, 200), OP(invalid_mmap, 20), OP(fork, 1), OP(reopen, 1),
	OP(file_resize, 40), OP(file_map, 10), OP(file_touch, 40), OP(file_hold, 8),
	OP(file_close, 5),
};

/* Become one of the model's users, in the device's group. Worker 0 keeps root's capabilities. */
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

static void pause_for_audit(unsigned int audit)
{
	for (int i = 0; i < CLIENTS; i++) {
		char path[64];

		snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", clients[i].fd);
		self->holder_ids[i] = number_in(path, "tdma-client:");
	}
	/* Read the idle bitmaps only once all have paused: until then, one may take a granule. */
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
	const struct operation *operation = operation_table;
	unsigned int total = 0, ticket;

	for (size_t i = 0; i < ARRAY_SIZE(operation_table); i++)
		total += operation_table[i].weight;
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
	random_state = model->seed ^ ((uint64_t)self->generation * MAX_WORKERS + index) << 32;

	pagemap = open_pagemap();
	change_user();
	for (int i = 0; i < CLIENTS; i++)
		open_client(i);
	start_random_reader();

	for (;; self->operations++) {
		const struct operation *operation = pick_operation();
		unsigned int audit = model->audit;

		if (audit % 2)
			pause_for_audit(audit);
		recent[self->operations % ARRAY_SIZE(recent)] = operation->name;
		operation->run(pick(CLIENTS));
	}
}

#endif /* SELFTESTS_MODEL_MAIN_LOOP_H */
