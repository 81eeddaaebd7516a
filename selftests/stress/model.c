// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: model [OPERATIONS [SEED|random [WORKERS]]]
 *
 * Processes of several users do random things to one small pool, and check each result against a
 * model (see model/model.h). This process kills one now and then, and pauses them all to audit the
 * kernel's counters. A seed fixes every worker's random choices, but not how they interleave.
 *
 * With TDMA_RESIZE set, it also keeps resizing the pool, whose max must then be 64M.
 */
#include <sys/random.h>

#include "model/audit.h"
#include "model/main_loop.h"
#include "pool_admin.h"

_Static_assert(GRANULES == SMALL_GRANULES, "the model must cover the small pool");

/* After this many operations comes one kill or one audit. */
#define OPERATIONS_A_ROUND 1500

static const char *const outcome_names[OUTCOMES] = {
	"granted", "full", "fragmented", "over quota", "busy", "idle kept", "idle lost",
	"freed pinned", "freed exported", "forked", "moved", "invalid refused", "file grew",
	"file moved", "file held in place", "file refused",
};

static void start_worker(unsigned int index)
{
	struct worker *worker = &model->workers[index];
	pid_t pid;

	for (int g = 0; g < GRANULES; g++)
		worker->holdings[g] = (struct holding){ .owner = NOBODY, .last_owner = NOBODY };
	worker->generation++;
	make_worker_cgroup(index);
	fflush(stdout);
	IN_CHILD(pid) {
		enter_cgroup(own_cgroup_of(index));
		setpgid(0, 0);
		close_range(3, ~0U, 0);
		run_worker(index);
	}
	setpgid(pid, pid);
	worker->pid = pid;
}

/* Also kill any child of the worker, which this process then reaps as the subreaper. */
static void kill_worker(unsigned int index)
{
	struct worker *worker = &model->workers[index];
	int status;

	worker->generation++;
	kill(-worker->pid, SIGKILL);
	while (waitpid(-worker->pid, &status, 0) > 0)
		if (WIFSIGNALED(status) ? WTERMSIG(status) != SIGKILL : WEXITSTATUS(status))
			model->failed = true;
}

static unsigned long operations_done(void)
{
	unsigned long done = 0;

	for (unsigned int i = 0; i < model->nr_workers; i++)
		done += model->workers[i].operations;
	return done;
}

/* Mostly to its max, since a contiguous pool that is small refuses nearly everything. */
static void resize_at_random(void)
{
	static uint64_t state;
	unsigned int granules = next_random(&state) % 3 && !model->scattered ?
				GRANULES : 1 + next_random(&state) % GRANULES;
	int err = resize_pool(0, granules * GRANULE);

	if (err ? err != -EBUSY && err != -ENOMEM : admin_reply.size != granules * GRANULE)
		ksft_exit_fail_msg("resizing gave errno %d: %s\n", -err, admin_reply.message);
}

/* Which slots have memory is not known after resizing. */
static bool pool_is_whole(void)
{
	if (!model->resizing && !model->scattered)
		return small_pool_is_free();
	return sysfs_counter("free_bytes") == sysfs_counter("total_bytes") &&
	       !sysfs_counter("clients");
}

/* A worker that has crashed or hung shows as a lack of progress, or at the next audit. */
static bool wait_for_progress(unsigned long goal)
{
	int64_t deadline = now_ms() + 10LL * PATIENCE_MS;

	while (operations_done() < goal && !model->failed && now_ms() < deadline) {
		if (model->resizing)
			resize_at_random();
		usleep(10000);
	}
	return same("the workers are stuck", 0, true, operations_done() >= goal);
}

static bool supervise(unsigned long operations)
{
	unsigned long kills = 0, audits = 0;
	uint64_t state = model->seed;
	bool good = true;

	while (good && operations_done() < operations) {
		unsigned int victim = next_random(&state) % model->nr_workers;

		good = wait_for_progress(operations_done() + OPERATIONS_A_ROUND);
		if (good && kills <= audits / 2) {
			kill_worker(victim);
			start_worker(victim);
			kills++;
		} else if (good) {
			good = audit();
			audits++;
		}
	}
	good = good && audit();
	ksft_print_msg("%lu operations, %lu kills, %lu audits\n", operations_done(), kills, audits);
	if (!good && !model->failed)
		ksft_print_msg("%s\n", mismatch);
	return good;
}

static bool all_outcomes_seen(void)
{
	bool all = true;

	for (int i = 0; i < OUTCOMES; i++) {
		ksft_print_msg("%8lu %s\n", (unsigned long)model->outcomes[i], outcome_names[i]);
		/* Files of one granule, which never move, are seldom refused. */
		all &= model->outcomes[i] > 0 || (model->scattered && i >= FILE_MOVED);
	}
	return all;
}

static int64_t find_pool_phys(void)
{
	struct client client = client_open();
	int64_t offset = grant(&client, GRANULE);
	int64_t phys = pagemap_phys(client.window + offset) - offset;

	client_close(&client);
	return phys;
}

static unsigned long long argument(int argc, char **argv, int index, unsigned long long fallback)
{
	unsigned long long value = fallback;
	char *end;

	if (index < argc && !strcmp(argv[index], "random")) {
		if (getrandom(&value, sizeof(uint32_t), 0) < 0)
			ksft_exit_fail_msg("no random seed (errno %d)\n", errno);
	} else if (index < argc) {
		value = strtoull(argv[index], &end, 10);
		if (*end || end == argv[index])
			ksft_exit_fail_msg("'%s' is not a number\n", argv[index]);
	}
	return value;
}

int main(int argc, char **argv)
{
	unsigned long operations = argument(argc, argv, 1, 15000);
	bool good;

	model = shared_memory(sizeof(*model));
	model->seed = argument(argc, argv, 2, 1);
	model->nr_workers = argument(argc, argv, 3, 4);
	if (model->nr_workers - 1 >= MAX_WORKERS)
		ksft_exit_fail_msg("there can be 1 to %d workers\n", MAX_WORKERS);

	ksft_print_header();
	model->scattered = pool_is_scattered();
	model->resizing = getenv("TDMA_RESIZE");
	if ((model->scattered || model->resizing) && sysfs_counter("max_bytes") != SMALL_POOL)
		ksft_exit_skip("this needs a pool of its own, with max=64M\n");
	occupy_rest_of_pool();
	model->pool_phys = find_pool_phys();
	if (use_private_mounts() || mount_tdmafs(MOUNT_POINT, "mode=0777"))
		ksft_exit_fail_msg("cannot mount tdmafs (errno %d)\n", errno);
	ksft_set_plan(3);
	ksft_print_msg("replay: selftests/vm/run -- %s %lu %llu %u\n", argv[0], operations,
		       (unsigned long long)model->seed, model->nr_workers);
	write_file(POOL_SYSFS "quota_bytes", "%zu", QUOTA_GRANULES * GRANULE);
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	for (unsigned int i = 0; i < model->nr_workers; i++)
		start_worker(i);
	good = supervise(operations);
	for (unsigned int i = 0; i < model->nr_workers; i++)
		kill_worker(i);
	set_pool_file("quota_bytes", "max");
	good &= remove_cgroup("");

	ksft_test_result(good && !model->failed, "the_module_does_what_the_model_says\n");
	ksft_test_result(EVENTUALLY(pool_is_whole()), "the_pool_is_whole_afterwards\n");
	if (model->nr_workers < USERS)
		ksft_test_result_skip("every_outcome_came_up: too few workers to fill the pool\n");
	else
		ksft_test_result(all_outcomes_seen(), "every_outcome_came_up\n");
	ksft_finished();
}
