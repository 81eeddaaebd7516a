/* SPDX-License-Identifier: GPL-2.0-only */
/* The netlink family without libnl, so that a test can stop in mid-dump, or ask wrongly. */
#ifndef SELFTESTS_GENL_TEST_H
#define SELFTESTS_GENL_TEST_H

#include <linux/genetlink.h>
#include <sys/socket.h>

#include <tdma/netlink.h>

#include "kmod_test.h"

#define ALICE		61000
#define BOB		61001
#define ABSENT		(~0ULL - 1)
#define MAX_REPLIES	2048

struct attr {
	uint16_t type;
	uint16_t length;
	uint64_t value;
};

#define U32(name, value)	{ TDMA_A_##name, 4, value }
#define U64(name, value)	{ TDMA_A_##name, 8, value }
/* The entries that are left over end the list. */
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
	struct {
		struct nlmsghdr header;
		struct genlmsghdr genl;
		char attrs[128];
	} message = { { NLMSG_LENGTH(GENL_HDRLEN), family, NLM_F_REQUEST | flags, 0, 0 },
		      { .cmd = command }, {} };

	for (char *at = message.attrs; attr->type; attr++) {
		struct nlattr head = { NLA_HDRLEN + attr->length, attr->type };

		memcpy(at, &head, sizeof(head));
		memcpy(at + NLA_HDRLEN, &attr->value, attr->length);
		at += NLA_ALIGN(head.nla_len);
		message.header.nlmsg_len += NLA_ALIGN(head.nla_len);
	}
	if (send(fd, &message, message.header.nlmsg_len, 0) < 0)
		ksft_exit_fail_msg("cannot send a request (errno %d)\n", errno);
	reply_count = 0;
}

static inline const struct nlattr *after(const struct nlattr *attr)
{
	return (const void *)((const char *)attr + NLA_ALIGN(attr->nla_len));
}

static inline void read_reply(const struct nlmsghdr *header)
{
	const struct nlattr *attr = (const void *)((const char *)NLMSG_DATA(header) + GENL_HDRLEN);
	struct reply *reply = &replies[reply_count++ % MAX_REPLIES];

	*reply = (struct reply){};
	for (int i = 0; i <= TDMA_A_MAX; i++)
		reply->value[i] = ABSENT;
	for (; (const char *)attr < (const char *)header + header->nlmsg_len; attr = after(attr)) {
		size_t length = attr->nla_len - NLA_HDRLEN;
		uint64_t *value = &reply->value[attr->nla_type];

		*value = 0;
		if (header->nlmsg_type != GENL_ID_CTRL)
			memcpy(attr->nla_type == TDMA_A_NAME ? (void *)reply->name : value,
			       attr + 1, length);
		else if (attr->nla_type == CTRL_ATTR_FAMILY_ID)
			family_id = *(const uint16_t *)(attr + 1);
		else if (attr->nla_type == CTRL_ATTR_MCAST_GROUPS)
			events_group = *(const uint32_t *)(attr + 3);	/* the first id */
	}
}

/* Add one buffer's messages to replies[]. Return 1 if more follow, or else 0 or the errno. */
static inline int receive_part(int fd)
{
	static uint32_t buffer[2048];
	int length = recv(fd, buffer, sizeof(buffer), 0);
	struct nlmsghdr *at = (void *)buffer;

	for (; NLMSG_OK(at, length); at = NLMSG_NEXT(at, length)) {
		if (at->nlmsg_type == NLMSG_DONE || at->nlmsg_type == NLMSG_ERROR)
			return *(int *)NLMSG_DATA(at);
		read_reply(at);
	}
	return length < 0 ? -errno : 1;
}

/* Return how many replies there were, or the errno. */
static inline int receive_rest(int fd)
{
	int result;

	while ((result = receive_part(fd)) > 0)
		;
	return result ?: reply_count;
}

static inline int family_socket(void)
{
	struct attr name = { CTRL_ATTR_FAMILY_NAME, sizeof(TDMA_GENL_NAME), 0 };
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_GENERIC);

	memcpy(&name.value, TDMA_GENL_NAME, sizeof(TDMA_GENL_NAME));
	send_request(fd, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, NLM_F_ACK, ATTRS(name));
	if (receive_rest(fd) != 1)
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
