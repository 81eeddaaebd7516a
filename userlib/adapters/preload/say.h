/* SPDX-License-Identifier: MIT */
/* Messages from inside malloc(). */
#ifndef TDMA_PRELOAD_SAY_H
#define TDMA_PRELOAD_SAY_H

/* Prints a line on standard error. It keeps errno, and is no cancellation point. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif /* TDMA_PRELOAD_SAY_H */
