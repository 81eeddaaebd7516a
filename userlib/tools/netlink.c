// SPDX-License-Identifier: MIT
/* Talking to the module, through libnl. */
#include <errno.h>
#include <string.h>

#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "netlink.h"
#include "text.h"

/* The most that the kernel puts in one part of a dump. */
#define BUFFER_SIZE	32768

static struct nl_sock *requests, *listener;
static int family;
static int kernel_error;

static _Noreturn void not_loaded(void)
{
	fail("the tdma module is not loaded; 'tdmactl check' says what to do");
}

static int checked(int result)
{
	if (result < 0)
		fail("cannot talk to the kernel: %s", nl_geterror(result));
	return result;
}

static void *allocated(void *memory)
{
	if (!memory)
		fail("out of memory");
	return memory;
}

static struct nl_sock *open_socket(void)
{
	struct nl_sock *socket = allocated(nl_socket_alloc());

	checked(genl_connect(socket));
	checked(nl_socket_set_msg_buf_size(socket, BUFFER_SIZE));
	return socket;
}

/* libnl's own codes lose the difference between some errnos. */
static int note_error(struct sockaddr_nl *from, struct nlmsgerr *message, void *unused)
{
	kernel_error = message->error;
	return NL_STOP;
}

/* Return 0, or -ENOENT if the module is not there. */
int netlink_connect(void)
{
	if (!requests) {
		requests = open_socket();
		family = genl_ctrl_resolve(requests, TDMA_GENL_NAME);
		checked(nl_socket_modify_err_cb(requests, NL_CB_CUSTOM, note_error, NULL));
	}
	if (family == -NLE_OBJ_NOTFOUND)
		return -ENOENT;
	checked(family);
	return 0;
}

static void read_attribute(struct record *record, const struct nlattr *attr)
{
	int type = nla_type(attr);

	if (type > TDMA_A_MAX)
		return;
	record->present[type] = true;
	if (type == TDMA_A_NAME)
		nla_strlcpy(record->name, attr, sizeof(record->name));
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

	/* Double the room each time the count reaches a power of two. */
	if (!(records->count & (records->count - 1)))
		records->at = allocated(reallocarray(records->at, records->count * 2 + 1,
						     sizeof(*record)));
	record = &records->at[records->count++];
	*record = (struct record){};
	nla_for_each_attr(attr, genlmsg_attrdata(header, 0), genlmsg_attrlen(header, 0), left)
		read_attribute(record, attr);
	return NL_OK;
}

static struct nl_msg *new_request(enum tdma_cmd command, int flags)
{
	struct nl_msg *request = allocated(nlmsg_alloc());

	if (netlink_connect())
		not_loaded();
	allocated(genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, family, 0, flags, command,
			      TDMA_GENL_VERSION));
	return request;
}

/* Send @request, free it, and return the kernel's errno. */
static int exchange(struct nl_msg *request, struct records *replies)
{
	int result;

	kernel_error = 0;
	checked(nl_socket_modify_cb(requests, NL_CB_VALID, NL_CB_CUSTOM, add_record, replies));
	checked(nl_send_auto(requests, request));
	nlmsg_free(request);
	result = nl_recvmsgs_default(requests);
	if (kernel_error == -ENOENT)
		fail("the tdma module was unloaded");
	if (!kernel_error)
		checked(result);
	return kernel_error;
}

static struct records finish_dump(struct nl_msg *request)
{
	struct records replies = {};
	int err;

	if (options.pool != ALL_POOLS)
		checked(nla_put_u32(request, TDMA_A_POOL, options.pool));
	err = exchange(request, &replies);
	if (err == -ENODEV)
		fail("there is no pool tdma%" PRId64 "; 'tdmactl' lists the pools", options.pool);
	if (err)
		fail("the kernel refused to answer: %s", strerror(-err));
	return replies;
}

struct records dump(enum tdma_cmd command)
{
	return finish_dump(new_request(command, NLM_F_DUMP));
}

struct records dump_events_after(uint64_t sequence)
{
	struct nl_msg *request = new_request(TDMA_CMD_GET_EVENTS, NLM_F_DUMP);

	checked(nla_put_u64(request, TDMA_A_SEQUENCE, sequence));
	return finish_dump(request);
}

/* With NULL for @bytes, the pool's default applies again. */
int set_quota(uint32_t pool, uint32_t uid, const uint64_t *bytes)
{
	struct nl_msg *request = new_request(TDMA_CMD_SET_QUOTA, 0);
	struct records none = {};

	checked(nla_put_u32(request, TDMA_A_POOL, pool));
	checked(nla_put_u32(request, TDMA_A_UID, uid));
	if (bytes)
		checked(nla_put_u64(request, TDMA_A_QUOTA_BYTES, *bytes));
	return exchange(request, &none);
}

/* Privilege is checked before anything else, so a request that says nothing can ask. */
bool sees_every_user(void)
{
	struct records none = {};

	return exchange(new_request(TDMA_CMD_SET_QUOTA, 0), &none) != -EPERM;
}

/* Also for the news that a family has gone, or an unload would leave us waiting for ever. */
void listen_for_events(void)
{
	int events, families;

	if (netlink_connect())
		not_loaded();
	listener = open_socket();
	events = checked(genl_ctrl_resolve_grp(listener, TDMA_GENL_NAME, TDMA_GENL_EVENTS));
	families = checked(genl_ctrl_resolve_grp(listener, "nlctrl", "notify"));
	checked(nl_socket_add_memberships(listener, events, families, 0));
}

/* A message only says to look, and so does the loss of one. */
void wait_for_events(void)
{
	int fd = nl_socket_get_fd(listener);

	if (recv(fd, NULL, 0, 0) < 0 && errno != ENOBUFS && errno != EINTR)
		fail("cannot wait for events: %s", strerror(errno));
	while (recv(fd, NULL, 0, MSG_DONTWAIT) >= 0)
		;
}
