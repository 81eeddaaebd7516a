/* SPDX-License-Identifier: GPL-2.0-only */
/* What the stress tests share: the kernel's control files, and the least of generic netlink. */
#ifndef SELFTESTS_STRESS_H
#define SELFTESTS_STRESS_H

#include <linux/genetlink.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <tdma/netlink.h>

#include "kmod_test.h"

static inline void require_guest(void)
{
	if (!getenv("TDMA_KO"))
		ksft_exit_skip("this upsets the whole machine, so it runs only in a guest\n");
}

/* Returns 0 or a negative errno. */
__attribute__((format(printf, 2, 3)))
static inline int write_file(const char *path, const char *format, ...)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC), err;
	char text[128];
	va_list args;

	if (fd < 0)
		return -errno;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	err = write(fd, text, strlen(text)) < 0 ? -errno : 0;
	close(fd);
	return err;
}

/* The number that follows @label in a file, or -1. */
static inline int64_t number_in(const char *path, const char *label)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *at = strstr(text_of(fd), label);

	close(fd);
	return fd >= 0 && at ? strtoll(at + strlen(label), NULL, 10) : -1;
}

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

/* Returns how many replies came, or a negative errno. @each, if given, sees every reply. */
static inline int genl_talk(int sock, const struct genl_request *request,
			    void (*each)(const struct nlmsghdr *reply, void *context),
			    void *context)
{
	struct nlmsghdr buffer[8192 / sizeof(struct nlmsghdr)];
	int replies = 0;

	if (send(sock, request, request->header.nlmsg_len, 0) < 0)
		return -errno;
	for (;;) {
		ssize_t left = recv(sock, buffer, sizeof(buffer), MSG_DONTWAIT);

		if (left < 0)
			return -errno;
		for (struct nlmsghdr *at = buffer; NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
			if (at->nlmsg_type == NLMSG_DONE || at->nlmsg_type == NLMSG_ERROR)
				return *(int *)NLMSG_DATA(at) ?: replies;
			if (each)
				each(at, context);
			replies++;
		}
	}
}

/* A numeric attribute of any width, or 0 if it is absent. */
static inline uint64_t genl_number(const struct nlmsghdr *reply, int type)
{
	const struct nlattr *attribute;
	uint64_t value = 0;

	for (size_t at = NLMSG_LENGTH(GENL_HDRLEN); at < reply->nlmsg_len;
	     at += NLA_ALIGN(attribute->nla_len)) {
		attribute = (const void *)((const char *)reply + at);
		if (attribute->nla_type == type)
			memcpy(&value, attribute + 1, attribute->nla_len - NLA_HDRLEN);
	}
	return value;
}

static inline int genl_socket(void)
{
	return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_GENERIC);
}

static inline void genl_note_family(const struct nlmsghdr *reply, void *family)
{
	*(int *)family = genl_number(reply, CTRL_ATTR_FAMILY_ID);
}

/* Returns tdma's family number, or a negative errno. */
static inline int genl_family(int sock)
{
	struct genl_request request = genl_request(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 0);
	int family = -ENOENT, err;

	genl_put(&request, CTRL_ATTR_FAMILY_NAME, TDMA_GENL_NAME, sizeof(TDMA_GENL_NAME));
	err = genl_talk(sock, &request, genl_note_family, &family);
	return err < 0 ? err : family;
}

/* One whole dump, on a socket of its own. The result is that of genl_talk(). */
static inline int genl_dump(int command, void (*each)(const struct nlmsghdr *reply, void *context),
			    void *context)
{
	int sock = genl_socket(), result = genl_family(sock);
	struct genl_request request = genl_request(result, command, NLM_F_DUMP);

	if (result > 0)
		result = genl_talk(sock, &request, each, context);
	close(sock);
	return result;
}

#endif /* SELFTESTS_STRESS_H */
