/* SPDX-License-Identifier: GPL-2.0-only */
/* Requests to tdma's netlink family, whose replies are kept in a table for the test to check. */
#ifndef SELFTESTS_GENL_TEST_H
#define SELFTESTS_GENL_TEST_H

#include "genl.h"

/* What GOT() gives for an attribute that the reply lacks. */
#define ABSENT		(~0ULL - 1)
#define MAX_REPLIES	2048

struct attr {
	uint16_t type;
	uint16_t length;
	uint64_t value;
};

#define U32(name, value)	{ TDMA_A_##name, 4, value }
#define U64(name, value)	{ TDMA_A_##name, 8, value }
/* At most three. An entry of zeroes ends the list. */
#define ATTRS(...)		((const struct attr[4]) { __VA_ARGS__ })

struct reply {
	uint64_t value[TDMA_A_MAX + 1];
	char name[16];
};

static struct reply replies[MAX_REPLIES];
static int reply_count;
static unsigned int family_id, events_group;

#define GOT(index, attr) (replies[index].value[TDMA_A_##attr])

static inline void send_request(int fd, int family, int command, int flags, const struct attr *attr)
{
	struct genl_request request = genl_request(family, command, flags);

	for (; attr->type; attr++)
		genl_put(&request, attr->type, &attr->value, attr->length);
	if (genl_send(fd, &request))
		ksft_exit_fail_msg("cannot send a request (errno %d)\n", errno);
	reply_count = 0;
}

static inline void store_reply(const struct nlmsghdr *message, void *unused)
{
	struct reply *reply = &replies[reply_count % MAX_REPLIES];

	*reply = (struct reply){};
	for (int type = 0; type <= TDMA_A_MAX; type++) {
		const struct nlattr *attr = genl_attribute(message, type);

		if (!attr)
			reply->value[type] = ABSENT;
		else if (type == TDMA_A_NAME)
			memcpy(reply->name, attr + 1, attr->nla_len - NLA_HDRLEN);
		else
			reply->value[type] = genl_number(message, type);
	}
}

/* Add one buffer's messages to replies[]. Returns as genl_receive() does. */
static inline int receive_part(int fd)
{
	return genl_receive(fd, &reply_count, store_reply, NULL);
}

/* Return how many replies there were, or the errno. */
static inline int receive_rest(int fd)
{
	int result;

	while ((result = receive_part(fd)) > 0)
		;
	return result ?: reply_count;
}

static inline void store_family(const struct nlmsghdr *reply, void *unused)
{
	const struct nlattr *groups = genl_attribute(reply, CTRL_ATTR_MCAST_GROUPS);

	family_id = genl_number(reply, CTRL_ATTR_FAMILY_ID);
	/* The first group's id follows three headers: the list's, the group's and its own. */
	events_group = *(const uint32_t *)(groups + 3);
}

/* Open a socket, and set family_id and events_group. */
static inline int family_socket(void)
{
	int fd = genl_socket();

	if (genl_find_family(fd, store_family, NULL) != 1)
		ksft_exit_fail_msg("the kernel has no tdma family\n");
	return fd;
}

static inline int ask(int command, int flags, const struct attr *attrs)
{
	int fd = family_socket(), result;

	send_request(fd, family_id, command, flags, attrs);
	result = receive_rest(fd);
	close(fd);
	return result;
}

#define DUMP(what, ...)	ask(TDMA_CMD_GET_##what, NLM_F_DUMP, ATTRS(__VA_ARGS__))
#define SET_QUOTA(...)	ask(TDMA_CMD_SET_QUOTA, NLM_F_ACK, ATTRS(__VA_ARGS__))

#endif /* SELFTESTS_GENL_TEST_H */
