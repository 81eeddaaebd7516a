/* SPDX-License-Identifier: MIT */
/* Records for programs to read: as JSON, or as tab-separated columns. */
#ifndef TDMACTL_EXPORT_H
#define TDMACTL_EXPORT_H

#include "netlink.h"

/* The fields of each kind of record, in order. New ones go at the end. */
extern const enum tdma_attr pool_fields[], client_fields[], extent_fields[], user_fields[],
			    event_fields[];

void json_string(const char *text);

/* In JSON an object and an array, with no newline after either. */
void export_record(const struct record *record, const enum tdma_attr *fields);
void export_records(const struct records *records, const enum tdma_attr *fields);

/* As the whole of a command's output. Return false, having done nothing, if it is for people. */
bool exported(const struct records *records, const enum tdma_attr *fields);

#endif /* TDMACTL_EXPORT_H */
