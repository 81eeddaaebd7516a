/* SPDX-License-Identifier: MIT */
/* Printing records as JSON or as tab-separated columns, as the options say. */
#ifndef TDMACTL_SERIALIZE_H
#define TDMACTL_SERIALIZE_H

#include "record.h"

/* The fields of each kind of record, in output order, ending in 0. Add new ones at the end. */
extern const int pool_fields[], holder_fields[], extent_fields[], extent_columns[], user_fields[],
		 cgroup_fields[], event_fields[];

/* In JSON these print an object and an array, with no newline after either. */
void serialize_record(const struct record *record, const int *fields);
void serialize_records(const struct records *records, const int *fields);

/* Print @records as a command's whole output, which ends in a newline. */
void serialize_document(const struct records *records, const int *fields);

#endif /* TDMACTL_SERIALIZE_H */
