/* SPDX-License-Identifier: GPL-2.0-only */
/* Threads that sleep until they are given a job, so that a test decides who runs when. */
#ifndef SELFTESTS_CREW_H
#define SELFTESTS_CREW_H

#include <semaphore.h>

#include "common_test.h"

struct member {
	pthread_t thread;
	sem_t go, done;
	void (*job)(void *argument);	/* NULL ends the thread */
	void *argument;
};

static inline void *serve_jobs(void *argument)
{
	struct member *member = argument;

	while (!sem_wait(&member->go) && member->job) {
		member->job(member->argument);
		sem_post(&member->done);
	}
	return NULL;
}

static inline struct member *crew_start(size_t count)
{
	struct member *crew = calloc(count + 1, sizeof(*crew));
	pthread_attr_t small_stack;

	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, MIB);
	for (size_t i = 0; i < count; i++)
		if (!crew || sem_init(&crew[i].go, 0, 0) || sem_init(&crew[i].done, 0, 0) ||
		    pthread_create(&crew[i].thread, &small_stack, serve_jobs, &crew[i]))
			ksft_exit_fail_msg("cannot start thread %zu of %zu\n", i + 1, count);
	pthread_attr_destroy(&small_stack);
	return crew;
}

static inline void begin_job(struct member *member, void (*job)(void *argument), void *argument)
{
	member->job = job;
	member->argument = argument;
	sem_post(&member->go);
}

static inline void await_job(struct member *member)
{
	sem_wait(&member->done);
}

static inline void run_job(struct member *member, void (*job)(void *argument), void *argument)
{
	begin_job(member, job, argument);
	await_job(member);
}

static inline void crew_end(struct member *crew, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		begin_job(&crew[i], NULL, NULL);
		pthread_join(crew[i].thread, NULL);
	}
	free(crew);
}

#endif /* SELFTESTS_CREW_H */
