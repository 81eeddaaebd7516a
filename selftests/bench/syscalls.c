// SPDX-License-Identifier: GPL-2.0-only
/* A seccomp filter stops the watched thread at each system call until it is counted. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "syscalls.h"
#include "util.h"

struct watch {
	void (*prepare)(void *context);
	void (*work)(void *context);
	void *context;
	int listener;
	atomic_bool started;
	atomic_bool finished;
};

static int listen_to_this_thread(void)
{
	struct sock_filter notify = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
	struct sock_fprog program = { .len = 1, .filter = &notify };
	long listener;

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return -errno;
	listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
			   &program);
	return listener < 0 ? -errno : (int)listener;
}

static void *watched_thread(void *argument)
{
	struct watch *watch = argument;

	watch->prepare(watch->context);
	watch->listener = listen_to_this_thread();
	watch->started = true;
	watch->work(watch->context);
	watch->finished = true;
	return NULL;
}

/* The listener hangs up when the thread has gone. */
static long serve(struct watch *watch)
{
	struct pollfd ready = { .fd = watch->listener, .events = POLLIN };
	long count = 0;

	while (poll(&ready, 1, -1) > 0 && !(ready.revents & POLLHUP)) {
		struct seccomp_notif_resp reply = { .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };
		struct seccomp_notif call = {};

		if (ioctl(watch->listener, SECCOMP_IOCTL_NOTIF_RECV, &call))
			continue;
		count += !watch->finished;
		reply.id = call.id;
		if (ioctl(watch->listener, SECCOMP_IOCTL_NOTIF_SEND, &reply) && errno != ENOENT)
			err(1, "cannot let a system call continue");
	}
	close(watch->listener);
	return count;
}

long count_syscalls(void (*prepare)(void *context), void (*work)(void *context), void *context)
{
	struct watch watch = { .prepare = prepare, .work = work, .context = context };
	pthread_t thread = start_thread(watched_thread, &watch);
	long count;

	/* The thread cannot wake this one: that would be a system call. */
	while (!watch.started)
		usleep(10000);
	count = watch.listener < 0 ? watch.listener : serve(&watch);
	pthread_join(thread, NULL);
	return count;
}
