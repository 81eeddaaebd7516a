// SPDX-License-Identifier: MIT
/* Talking to the module, through libnl. */
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <tdma/ioctl.h>

#include "error.h"
#include "netlink.h"
#include "options.h"
#include "record.h"

/* The largest datagram that the kernel sends in a dump. */
#define BUFFER_SIZE	32768

static struct nl_sock *requests, *listener;
static int family;
static void *cgroup_paths;
static int kernel_error;
static char kernel_message[512];

static int nl_or_fail(int result)
{
	if (result < 0)
		fail("cannot talk to the kernel: %s", nl_geterror(result));
	return result;
}

static struct nl_sock *open_socket(void)
{
	struct nl_sock *socket = alloc_or_fail(nl_socket_alloc());

	nl_or_fail(genl_connect(socket));
	nl_or_fail(nl_socket_set_msg_buf_size(socket, BUFFER_SIZE));
	return socket;
}

/* Keep the kernel's errno, since libnl maps several errnos to one code of its own. */
static int save_errno(struct sockaddr_nl *from, struct nlmsgerr *message, void *unused)
{
	kernel_error = message->error;
	return NL_STOP;
}

/* Connects on first use. */
bool module_is_loaded(void)
{
	if (!requests) {
		requests = open_socket();
		family = genl_ctrl_resolve(requests, TDMA_GENL_NAME);
		nl_or_fail(nl_socket_modify_err_cb(requests, NL_CB_CUSTOM, save_errno, NULL));
	}
	if (family == -NLE_OBJ_NOTFOUND)
		return false;
	nl_or_fail(family);
	return true;
}

void forget_connection(void)
{
	requests = NULL;
}

void require_module(void)
{
	if (!module_is_loaded())
		fail("the tdma module is not loaded; 'tdmactl check' says what to do");
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* Many records have the same cgroup, so they share one copy of its path. */
static const char *intern_path(const struct nlattr *attr)
{
	char *path = alloc_or_fail(strndup(nla_data(attr), TDMA_CGROUP_PATH_SIZE - 1));
	char **known = alloc_or_fail(tsearch(path, &cgroup_paths, compare_paths));

	if (*known != path)
		free(path);
	return *known;
}

void forget_cgroups(void)
{
	tdestroy(cgroup_paths, free);
	cgroup_paths = NULL;
}

static void read_attribute(struct record *record, const struct nlattr *attr)
{
	int type = nla_type(attr);

	if (type > TDMA_A_MAX)
		return;
	record->present[type] = true;
	if (type == TDMA_A_NAME)
		nla_strlcpy(record->name, attr, sizeof(record->name));
	else if (type == TDMA_A_CGROUP)
		record->cgroup = intern_path(attr);
	else if (type == TDMA_A_QUOTA_CGROUP)
		record->quota_cgroup = intern_path(attr);
	else if (type == TDMA_A_MESSAGE)
		nla_strlcpy(kernel_message, attr, sizeof(kernel_message));
	else if (nla_len(attr) == sizeof(uint64_t))
		record->value[type] = nla_get_u64(attr);
	else if (nla_len(attr) == sizeof(uint32_t))
		record->value[type] = nla_get_u32(attr);
}

static int add_record(struct nl_msg *message, void *result)
{
	const struct genlmsghdr *header = genlmsg_hdr(nlmsg_hdr(message));
	struct records *records = result;
	struct record *record;
	struct nlattr *attr;
	int left;

	/* Double the array each time the count reaches a power of two. */
	if (!(records->count & (records->count - 1)))
		records->at = alloc_or_fail(reallocarray(records->at, records->count * 2 + 1,
							 sizeof(*record)));
	record = &records->at[records->count++];
	*record = (struct record){};
	nla_for_each_attr(attr, genlmsg_attrdata(header, 0), genlmsg_attrlen(header, 0), left)
		read_attribute(record, attr);
	/* An older module's pools have one size. */
	if (header->cmd == TDMA_CMD_GET_POOLS && !has(record, MAX_BYTES)) {
		get(record, SIZE_BYTES) = get(record, TOTAL_BYTES);
		get(record, MAX_BYTES) = get(record, TOTAL_BYTES);
	}
	return NL_OK;
}

static struct nl_msg *new_request(enum tdma_cmd command, int flags)
{
	struct nl_msg *request = alloc_or_fail(nlmsg_alloc());

	require_module();
	alloc_or_fail(genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, family, 0, flags, command,
				  TDMA_GENL_VERSION));
	return request;
}

/* Appends the answers to @replies. Returns 0 or the kernel's negative errno. */
static int send_and_free(struct nl_msg *request, struct records *replies)
{
	bool names_cgroup = genlmsg_hdr(nlmsg_hdr(request))->cmd == TDMA_CMD_SET_CGROUP_QUOTA;
	int result;

	kernel_error = 0;
	nl_or_fail(nl_socket_modify_cb(requests, NL_CB_VALID, NL_CB_CUSTOM, add_record, replies));
	nl_or_fail(nl_send_auto(requests, request));
	nlmsg_free(request);
	result = nl_recvmsgs_default(requests);
	if (kernel_error == -ENOENT && !names_cgroup)
		fail("the tdma module was unloaded");
	if (!kernel_error)
		nl_or_fail(result);
	return kernel_error;
}

/* A module that is too old for the command has no records. */
static void check_dump(int err)
{
	if (err && err != -EOPNOTSUPP)
		fail("the kernel refused the request: %s", strerror(-err));
}

/* Returns @replies with the dump's added. */
static struct records send_dump_and_free(struct nl_msg *request, struct records replies)
{
	int err;

	if (options.pool != ALL_POOLS)
		nl_or_fail(nla_put_u32(request, TDMA_A_POOL, options.pool));
	err = send_and_free(request, &replies);
	if (err == -ENODEV)
		fail("there is no pool tdma%" PRId64 "; 'tdmactl' lists the pools", options.pool);
	check_dump(err);
	return replies;
}

struct records dump(enum tdma_cmd command)
{
	return send_dump_and_free(new_request(command, NLM_F_DUMP), (struct records){});
}

struct records dump_clients_and_files(void)
{
	struct records clients = dump(TDMA_CMD_GET_CLIENTS);

	return send_dump_and_free(new_request(TDMA_CMD_GET_FILES, NLM_F_DUMP), clients);
}

struct records dump_events_after(uint64_t sequence)
{
	struct nl_msg *request = new_request(TDMA_CMD_GET_EVENTS, NLM_F_DUMP);

	nl_or_fail(nla_put_u64(request, TDMA_A_SEQUENCE, sequence));
	return send_dump_and_free(request, (struct records){});
}

struct records dump_every_pool(enum tdma_cmd command)
{
	struct records replies = {};

	check_dump(send_and_free(new_request(command, NLM_F_DUMP), &replies));
	return replies;
}

int change_pool(enum tdma_cmd command, const struct record *request, struct record *reply,
		const char **message)
{
	struct nl_msg *call = new_request(command, 0);
	struct records replies = {};

	for (int attr = 0; attr <= TDMA_A_MAX; attr++) {
		if (!request->present[attr])
			continue;
		if (attr == TDMA_A_POOL || attr == TDMA_A_NODE || attr == TDMA_A_LAYOUT)
			nl_or_fail(nla_put_u32(call, attr, request->value[attr]));
		else
			nl_or_fail(nla_put_u64(call, attr, request->value[attr]));
	}
	kernel_message[0] = 0;
	*message = kernel_message;
	if (!send_and_free(call, &replies) && replies.count) {
		int result = nl_wait_for_ack(requests);

		if (!kernel_error)
			nl_or_fail(result);
	}
	*reply = replies.count ? replies.at[0] : (struct record){};
	free(replies.at);
	return kernel_error;
}

int set_quota(uint32_t pool, uint32_t uid, const uint64_t *bytes)
{
	struct nl_msg *request = new_request(TDMA_CMD_SET_QUOTA, 0);
	struct records none = {};

	nl_or_fail(nla_put_u32(request, TDMA_A_POOL, pool));
	nl_or_fail(nla_put_u32(request, TDMA_A_UID, uid));
	if (bytes)
		nl_or_fail(nla_put_u64(request, TDMA_A_QUOTA_BYTES, *bytes));
	return send_and_free(request, &none);
}

int set_cgroup_quota(int cgroup_fd, uint64_t bytes)
{
	struct nl_msg *request = new_request(TDMA_CMD_SET_CGROUP_QUOTA, 0);
	struct records none = {};

	nl_or_fail(nla_put_s32(request, TDMA_A_CGROUP_FD, cgroup_fd));
	nl_or_fail(nla_put_u64(request, TDMA_A_QUOTA_BYTES, bytes));
	return send_and_free(request, &none);
}

/* An empty SET_QUOTA changes nothing, but the kernel checks privilege before rejecting it. */
bool sees_every_user(void)
{
	struct records none = {};

	return send_and_free(new_request(TDMA_CMD_SET_QUOTA, 0), &none) != -EPERM;
}

/* Also subscribe to family removals, or unloading the module would leave us waiting for ever. */
void listen_for_events(void)
{
	int events, families;

	require_module();
	listener = open_socket();
	events = nl_or_fail(genl_ctrl_resolve_grp(listener, TDMA_GENL_NAME, TDMA_GENL_EVENTS));
	families = nl_or_fail(genl_ctrl_resolve_grp(listener, "nlctrl", "notify"));
	nl_or_fail(nl_socket_add_memberships(listener, events, families, 0));
}

/* Messages are only wake-ups, and are discarded. ENOBUFS, for lost ones, is a wake-up too. */
void wait_for_events(void)
{
	int fd = nl_socket_get_fd(listener);

	if (recv(fd, NULL, 0, 0) < 0 && errno != ENOBUFS && errno != EINTR)
		fail("cannot wait for events: %s", strerror(errno));
	while (recv(fd, NULL, 0, MSG_DONTWAIT) >= 0)
		;
}
