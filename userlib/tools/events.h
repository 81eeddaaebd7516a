/* SPDX-License-Identifier: MIT */
/* tdmactl events: print the recent events, then new ones as they occur. */
#ifndef TDMACTL_EVENTS_H
#define TDMACTL_EVENTS_H

#include "record.h"

int run_events(char **args);

/* Print an event, without a failure's cause and without a newline. */
void show_event(const struct record *event);

/* Print why an allocation failed, without a newline. */
void show_cause(const struct record *failure);

#endif /* TDMACTL_EVENTS_H */
