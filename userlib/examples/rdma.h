/* SPDX-License-Identifier: MIT */
/*
 * A reliable queue pair that is connected to itself, on the first port of the first RDMA device,
 * and the hooks that register an allocator's grants. An int result is 0 or a negative errno.
 */
#ifndef TDMA_RDMA_H
#define TDMA_RDMA_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <unistd.h>

#include <tdma/tdma.h>

#define RDMA_PORT	1
#define RDMA_ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

struct rdma {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
};

/* For struct tdma_hooks, whose context is the protection domain. */
static inline int rdma_register(void *pd, struct tdma_grant *grant)
{
	grant->cookie = ibv_reg_mr(pd, grant->base, grant->length, RDMA_ACCESS);
	return grant->cookie ? 0 : -errno;
}

static inline void rdma_deregister(void *pd, const struct tdma_grant *grant)
{
	ibv_dereg_mr(grant->cookie);
}

static inline void rdma_close(struct rdma *rdma)
{
	if (rdma->qp)
		ibv_destroy_qp(rdma->qp);
	if (rdma->cq)
		ibv_destroy_cq(rdma->cq);
	if (rdma->pd)
		ibv_dealloc_pd(rdma->pd);
	if (rdma->context)
		ibv_close_device(rdma->context);
}

static inline int rdma_connect_to_self(struct ibv_qp *qp)
{
	struct ibv_port_attr port;
	struct ibv_qp_attr attr = {
		.port_num = RDMA_PORT,
		.qp_access_flags = RDMA_ACCESS,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.ah_attr = { .is_global = 1, .grh.hop_limit = 1, .port_num = RDMA_PORT },
		.timeout = 18,
		.retry_cnt = 7,
	};
	static const int steps[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	int ret = 0;

	if (ibv_query_port(qp->context, RDMA_PORT, &port) ||
	    ibv_query_gid(qp->context, RDMA_PORT, 0, &attr.ah_attr.grh.dgid))
		return -ENETDOWN;
	attr.ah_attr.dlid = port.lid;
	for (attr.qp_state = IBV_QPS_INIT; !ret && attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		ret = -ibv_modify_qp(qp, &attr, IBV_QP_STATE | steps[attr.qp_state]);
	return ret;
}

static inline int rdma_open(struct rdma *rdma)
{
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC, .cap = { 1, 1, 1, 1, 0 } };
	struct ibv_device **devices = ibv_get_device_list(NULL);
	int ret;

	*rdma = (struct rdma){};
	if (!devices)
		return -ENODEV;
	errno = ENODEV;
	rdma->context = devices[0] ? ibv_open_device(devices[0]) : NULL;
	rdma->pd = rdma->context ? ibv_alloc_pd(rdma->context) : NULL;
	rdma->cq = rdma->pd ? ibv_create_cq(rdma->context, 1, NULL, NULL, 0) : NULL;
	init.send_cq = rdma->cq;
	init.recv_cq = rdma->cq;
	rdma->qp = rdma->cq ? ibv_create_qp(rdma->pd, &init) : NULL;
	ret = rdma->qp ? rdma_connect_to_self(rdma->qp) : -errno;

	ibv_free_device_list(devices);
	if (rdma->qp && !ret)
		return 0;
	rdma_close(rdma);
	return ret ?: -ENODEV;
}

/* Copy by an RDMA write, and wait for it. The device's own retry limit ends the wait. */
static inline int rdma_write(struct rdma *rdma, void *target, uint32_t rkey, const void *source,
			     uint32_t lkey, uint32_t length)
{
	struct ibv_sge from = { (uintptr_t)source, length, lkey };
	struct ibv_send_wr *refused, request = {
		.sg_list = &from,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { (uintptr_t)target, rkey },
	};
	struct ibv_wc done;
	int ret = ibv_post_send(rdma->qp, &request, &refused);

	if (ret)
		return -ret;
	while (!(ret = ibv_poll_cq(rdma->cq, 1, &done)))
		usleep(1000);
	return ret > 0 && done.status == IBV_WC_SUCCESS ? 0 : -EIO;
}

#endif /* TDMA_RDMA_H */
