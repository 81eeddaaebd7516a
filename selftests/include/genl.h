/* SPDX-License-Identifier: GPL-2.0-only */
/* Generic netlink without libnl, so that a test can stop in mid-dump, or send a bad request. */
#ifndef SELFTESTS_GENL_H
#define SELFTESTS_GENL_H

#include <linux/genetlink.h>
#include <sys/socket.h>

#include <tdma/netlink.h>

#include "common_test.h"

struct genl_request {
	struct nlmsghdr header;
	struct genlmsghdr generic;
	char attributes[64];
};

static inline struct genl_request genl_request(int family, int command, int flags)
{
	return (struct genl_request){
		.header = { NLMSG_LENGTH(GENL_HDRLEN), family, NLM_F_REQUEST | NLM_F_ACK | flags },
		.generic = { command, TDMA_GENL_VERSION },
	};
}

static inline void genl_put(struct genl_request *request, int type, const void *value, size_t size)
{
	char *end = (char *)request + request->header.nlmsg_len;
	struct nlattr attribute = { NLA_HDRLEN + size, type };

	memcpy(end, &attribute, NLA_HDRLEN);
	memcpy(end + NLA_HDRLEN, value, size);
	request->header.nlmsg_len += NLA_ALIGN(attribute.nla_len);
}

typedef void genl_reply_fn(const struct nlmsghdr *reply, void *context);

static inline int genl_send(int sock, const struct genl_request *request)
{
	return send(sock, request, request->header.nlmsg_len, 0) < 0 ? -errno : 0;
}

/*
 * Receive one buffer of replies, add their number to @count, and pass each to @each unless that is
 * NULL. Returns 1 if more follow, 0 at the end, or a negative errno.
 */
static inline int genl_receive(int sock, int *count, genl_reply_fn *each, void *context)
{
	struct nlmsghdr buffer[8192 / sizeof(struct nlmsghdr)];
	ssize_t left = recv(sock, buffer, sizeof(buffer), MSG_DONTWAIT);

	if (left < 0)
		return -errno;
	for (struct nlmsghdr *at = buffer; NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
		if (at->nlmsg_type == NLMSG_DONE || at->nlmsg_type == NLMSG_ERROR)
			return *(int *)NLMSG_DATA(at);
		if (each)
			each(at, context);
		++*count;
	}
	return 1;
}

/* Send a request and receive all its replies. Returns their number, or a negative errno. */
static inline int genl_talk(int sock, const struct genl_request *request, genl_reply_fn *each,
			    void *context)
{
	int count = 0, result = genl_send(sock, request) ?: 1;

	while (result > 0)
		result = genl_receive(sock, &count, each, context);
	return result ?: count;
}

/* Returns NULL if the reply has no such attribute. */
static inline const struct nlattr *genl_attribute(const struct nlmsghdr *reply, int type)
{
	const struct nlattr *attribute;

	for (size_t at = NLMSG_LENGTH(GENL_HDRLEN); at < reply->nlmsg_len;
	     at += NLA_ALIGN(attribute->nla_len)) {
		attribute = (const void *)((const char *)reply + at);
		if (attribute->nla_type == type)
			return attribute;
	}
	return NULL;
}

/* A numeric attribute of any width, or 0 if it is absent. */
static inline uint64_t genl_number(const struct nlmsghdr *reply, int type)
{
	const struct nlattr *attribute = genl_attribute(reply, type);
	uint64_t value = 0;

	if (attribute)
		memcpy(&value, attribute + 1, attribute->nla_len - NLA_HDRLEN);
	return value;
}

static inline int genl_socket(void)
{
	return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_GENERIC);
}

/* Look up tdma's family. If the module is not loaded, the kernel runs modprobe. */
static inline int genl_find_family(int sock, genl_reply_fn *each, void *context)
{
	struct genl_request request = genl_request(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 0);

	genl_put(&request, CTRL_ATTR_FAMILY_NAME, TDMA_GENL_NAME, sizeof(TDMA_GENL_NAME));
	return genl_talk(sock, &request, each, context);
}

static inline void genl_store_family(const struct nlmsghdr *reply, void *family)
{
	*(int *)family = genl_number(reply, CTRL_ATTR_FAMILY_ID);
}

/* Returns tdma's family number, or a negative errno. */
static inline int genl_family(int sock)
{
	int family = -ENOENT, err = genl_find_family(sock, genl_store_family, &family);

	return err < 0 ? err : family;
}

/* One whole dump, on a socket of its own. The result is that of genl_talk(). */
static inline int genl_dump(int command, genl_reply_fn *each, void *context)
{
	int sock = genl_socket(), result = genl_family(sock);
	struct genl_request request = genl_request(result, command, NLM_F_DUMP);

	if (result > 0)
		result = genl_talk(sock, &request, each, context);
	close(sock);
	return result;
}

#endif /* SELFTESTS_GENL_H */
