/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_SYSCALLS_H
#define BENCH_SYSCALLS_H

/*
 * Run @prepare and then @work on a new thread, and have the kernel report each
 * system call that @work makes.
 *
 * Return: their number, or a negative errno if the kernel cannot report them.
 */
long count_syscalls(void (*prepare)(void *context), void (*work)(void *context), void *context);

#endif /* BENCH_SYSCALLS_H */
