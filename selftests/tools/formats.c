// SPDX-License-Identifier: GPL-2.0-only
/* tdmactl's output formats and errors, command by command, validated by jq and promtool. */
#include "run_tdmactl.h"
#include "tdmafs.h"

/* How many documents there are, how many processes they name, and the distinct names. */
#define NAMES_FILTER "[length, ([.. | objects | select(.pid).name | explode] | length, unique)]"
/* How many paths there are, and their distinct last parts. */
#define PATHS_FILTER "[.. | .path? // empty | split(\"/\")[-1] | explode] | [length, unique]"

static const char *shell(const char *command)
{
	FILE *pipe = popen(command, "r");

	output[fread(output, 1, sizeof(output) - 1, pipe)] = 0;
	status = pclose(pipe);
	return output;
}

TEST_F(fresh, programs_get_exact_numbers)
{
	struct sample_pool sample = make_sample_pool();

	EXPECT_HAS(tdmactl("-j clients"),
		   with_pid("[{\"pool\":0,\"client\":1,\"pid\":%d,\"name\":\"train\","));
	EXPECT_HAS(output, "\"used_bytes\":12582912,\"idle_bytes\":4194304,");
	EXPECT_STREQ("[]\n", tdmactl("clients 1 --json --color=always"));
	EXPECT_HAS(tdmactl("map --tsv"),
		   with_pid("\n0\t14680064\t2097152\tquarantined\t1\t%d\ttrain\t61000\t61000\n"));
	EXPECT_HAS(output, "\n1\t0\t4194304\tfree\t-\t-\t-\t-\t-\n");
	EXPECT_EQ(-ENOMEM, grant(&sample.bob, 64 * MIB));
	EXPECT_HAS(tdmactl(with_pid("why -j %d")), "\"out_of_memory\",\"length\":67108864,");
	EXPECT_HAS(tdmactl("--color=always"), "\033[1mtdma0");
}

TEST_F(fresh, what_is_not_there_is_named)
{
	EXPECT_STREQ("tdmactl: there is no pool tdma7; 'tdmactl' lists the pools\n",
		     tdmactl("map 7"));
	EXPECT_EQ(1, status);
	EXPECT_STREQ("No failed allocation is on record.\n", tdmactl("why"));
	EXPECT_EQ(0, status);
	EXPECT_STREQ("tdmactl: no failed allocation by '1' is on record\n", tdmactl("why 1"));
	EXPECT_EQ(1, status);
}

TEST_F(fresh, why_does_not_advise_shrinking_a_pool_that_has_grown)
{
	struct client client = named_client("train", ALICE);

	EXPECT_RUNS("resize 0 8M");
	ASSERT_EQ(-ENOMEM, grant(&client, 16 * MIB));
	EXPECT_HAS(tdmactl("why"), "sudo tdmactl resize 0 16M\n");
	EXPECT_RUNS("resize 0 24M");
	EXPECT_HAS(tdmactl("why"), "try again, since it has grown to 24 MiB\n");
}

TEST_F(fresh, quotas_take_sizes_as_sysfs_does)
{
	EXPECT_STREQ("", tdmactl("quota default 1GiB"));
	EXPECT_EQ(1024 * MIB, sysfs_counter("quota_bytes"));
	tdmactl("-p 1 quota set root 1024M\n");
	tdmactl("quota set 61000 1g");
	tdmactl("quota -p tdma0 set 61001 max");
	tdmactl("quota clear 61000 -p 1");
	EXPECT_STREQ("0\t61000\t61000\t0\t0\t1073741824\ttrue\n0\t61001\t61001\t0\t0\t-\ttrue\n",
		     tdmactl("quota -t -p 0"));
	EXPECT_STREQ("1\t0\troot\t0\t0\t1073741824\ttrue\n", tdmactl("quota -t -p 1"));
	EXPECT_HAS(tdmactl("quota"), "tdma1  (default)                          1 GiB\n");

	become_user(BOB);
	EXPECT_HAS(tdmactl("quota clear 61001"), "not permitted; only the host's root can\n");
	EXPECT_EQ(1, status);
	EXPECT_HAS(tdmactl("quota default max"), "denied; only the host's root can\n");
}

TEST_F(fresh, a_name_stays_text_in_every_output)
{
	static const char * const commands[] = { "clients", "map", "top -1", "events -1", "why" };
	struct client client = named_client(AWKWARD_NAME, ALICE);

	ASSERT_LE(0, grant(&client, GRANULE));
	ASSERT_EQ(-ENOMEM, grant(&client, 64 * MIB));
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		EXPECT_HAS(tdmactl(commands[i]), AWKWARD_SHOWN "\xc3\xa9");
		EXPECT_FALSE(strpbrk(output, "\033\xff\x9b\xae"));
	}
	EXPECT_HAS(tdmactl("LC_ALL=C clients"), AWKWARD_SHOWN "\\xc3\\xa9\n");
	EXPECT_HAS(tdmactl("LC_ALL=C clients -t"), "\t" AWKWARD_SHOWN "\xc3\xa9\t");

	shell("for c in pools clients map top events why quota metrics check; do " TDMACTL
	      " -j1 $c; done | jq -sc '" NAMES_FILTER "'");
	EXPECT_STREQ("[9,6,[[34,10,27,91,49,109,92,65533,155,8238,233]]]\n", output);
}

TEST_F(fresh, a_path_stays_text_in_every_output)
{
	static const char * const commands[] = { "clients", "map", "top -1", "events -1", "why" };
	int fd;

	ASSERT_EQ(0, use_private_mounts() ?: mount_tdmafs(MOUNT_POINT, "pool=0"));
	fd = create_file(MOUNT_POINT "/" AWKWARD_NAME, GRANULE);
	ASSERT_EQ(-ENOSPC, resize(fd, 64 * MIB));
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		EXPECT_HAS(tdmactl(commands[i]), "/" AWKWARD_SHOWN "\xc3\xa9");
		EXPECT_FALSE(strpbrk(output, "\033\xff\x9b\xae"));
	}
	shell("for c in clients map top events why; do " TDMACTL " -j1 $c; done | jq -sc '"
	      PATHS_FILTER "'");
	EXPECT_STREQ("[6,[[34,10,27,91,49,109,92,65533,155,8238,233]]]\n", output);
	EXPECT_STREQ("", shell(TDMACTL " metrics | build/promtool check metrics 2>&1"));
}

TEST_F(fresh, promtool_accepts_the_metrics)
{
	struct client twin;

	make_sample_pool();
	named_client(AWKWARD_NAME, ALICE);
	twin = named_client("serve", BOB);
	ASSERT_LE(0, grant(&twin, GRANULE));
	ASSERT_EQ(0, SET_QUOTA(U32(POOL, 0), U32(UID, BOB), U64(QUOTA_BYTES, 8 * MIB)));

	EXPECT_HAS(tdmactl("metrics"), "\ntdma_pool_free_bytes{pool=\"0\"} 10485760\n");
	EXPECT_HAS(output, " counter\ntdma_pool_allocations_total{pool=\"0\"} 3\n");
	EXPECT_HAS(output, "quota_bytes{pool=\"0\",uid=\"61001\",user=\"61001\"} 8388608\n");
	EXPECT_FALSE(strstr(output, "quota_bytes{pool=\"0\",uid=\"61000\""));
	EXPECT_HAS(output, "user=\"61001\",name=\"serve\"} 6291456\n");
	EXPECT_STREQ("", shell(TDMACTL " metrics | build/promtool check metrics 2>&1"));
	EXPECT_EQ(0, status);
}

TEST_HARNESS_MAIN
