/* SPDX-License-Identifier: MIT */
#ifndef TDMA_BACKEND_OPTIONS_H
#define TDMA_BACKEND_OPTIONS_H

#include "backend/backend.h"

/* What TDMA_OPEN_SLACK promises. */
#define TDMA_SLACK 64

/* The options, checked, with the environment and the defaults filled in. */
struct tdma_config {
	enum tdma_backend backend;	/* TDMA_BACKEND_DEFAULT: from tdma_open_backend() */
	char *name;
	char *device;
	size_t host_size;
	size_t limit;
	size_t reserve;
	struct tdma_hooks hooks;
	int (*grant_read_only)(void *context, struct tdma_grant *grant);
	struct tdma_provider provider;
	uint8_t slack;		/* the bytes that must be readable behind each buffer */
	bool has_hooks;
	bool debug;
	bool host_shared;	/* the host backend forks as a pool does, even with fork_copy */
	bool fork_copy;
	bool limit_fenced;
	bool high_fd;
};

/* Without @with_backend, the options and variables that choose a backend are ignored. */
int tdma_config_init(struct tdma_config *config, const struct tdma_options *opts,
		     bool with_backend);
void tdma_config_destroy(struct tdma_config *config);
int tdma_config_open_backend(const struct tdma_config *config,
			     struct tdma_backend_handle **backend);

/* NULL if the variable is unset or empty, or the program is set-user-ID. */
const char *tdma_getenv(const char *name);

#endif /* TDMA_BACKEND_OPTIONS_H */
