/* SPDX-License-Identifier: GPL-2.0-only */
/* Creating, resizing and destroying pools through netlink. */
#ifndef SELFTESTS_POOL_ADMIN_H
#define SELFTESTS_POOL_ADMIN_H

#include "first_pool.h"
#include "genl.h"

/* The reply to the last call. */
static struct admin_reply {
	int pool;
	uint64_t total, size;
	char message[256];
} admin_reply;

static inline void store_admin_reply(const struct nlmsghdr *reply, void *unused)
{
	const struct nlattr *message = genl_attribute(reply, TDMA_A_MESSAGE);

	admin_reply.pool = genl_number(reply, TDMA_A_POOL);
	admin_reply.total = genl_number(reply, TDMA_A_TOTAL_BYTES);
	admin_reply.size = genl_number(reply, TDMA_A_SIZE_BYTES);
	snprintf(admin_reply.message, sizeof(admin_reply.message), "%s",
		 message ? (const char *)(message + 1) : "");
}

/* Send @request to tdma's family, on a socket of its own. Returns 0 or a negative errno. */
static inline int admin_call(struct genl_request request)
{
	int sock = genl_socket(), result = sock < 0 ? -errno : genl_family(sock);

	admin_reply = (struct admin_reply){ .pool = -1 };
	request.header.nlmsg_type = result;
	if (result > 0)
		result = genl_talk(sock, &request, store_admin_reply, NULL);
	close(sock);
	return result < 0 ? result : 0;
}

static inline void genl_put_u32(struct genl_request *request, int type, uint32_t value)
{
	genl_put(request, type, &value, sizeof(value));
}

static inline void genl_put_u64(struct genl_request *request, int type, uint64_t value)
{
	genl_put(request, type, &value, sizeof(value));
}

/* A @max of 0 is left out. */
static inline struct genl_request create_request(enum tdma_layout layout, uint64_t size,
						 uint64_t max)
{
	struct genl_request request = genl_request(0, TDMA_CMD_CREATE_POOL, 0);

	genl_put_u32(&request, TDMA_A_LAYOUT, layout);
	genl_put_u64(&request, TDMA_A_SIZE_BYTES, size);
	if (max)
		genl_put_u64(&request, TDMA_A_MAX_BYTES, max);
	return request;
}

/* Returns the pool's number, or a negative errno. */
static inline int create_pool(enum tdma_layout layout, uint64_t size, uint64_t max)
{
	return admin_call(create_request(layout, size, max)) ?: admin_reply.pool;
}

static inline int resize_pool(unsigned int pool, uint64_t size)
{
	struct genl_request request = genl_request(0, TDMA_CMD_RESIZE_POOL, 0);

	genl_put_u32(&request, TDMA_A_POOL, pool);
	genl_put_u64(&request, TDMA_A_SIZE_BYTES, size);
	return admin_call(request);
}

static inline int destroy_pool(unsigned int pool)
{
	struct genl_request request = genl_request(0, TDMA_CMD_DESTROY_POOL, 0);

	genl_put_u32(&request, TDMA_A_POOL, pool);
	return admin_call(request);
}

#define CANNOT_GROW "this kernel cannot grow a contiguous pool"

/* Linux 6.2 to 6.11 on x86-64 cannot. */
static inline bool kernel_can_grow(enum tdma_layout layout)
{
	int pool = create_pool(layout, GRANULE, 2 * GRANULE);
	int err = resize_pool(pool, 2 * GRANULE);

	destroy_pool(pool);
	return err != -EOPNOTSUPP;
}

static inline bool pool_is_scattered(void)
{
	return !strcmp(text_at(POOL_SYSFS "layout"), "scattered\n");
}

#endif /* SELFTESTS_POOL_ADMIN_H */
