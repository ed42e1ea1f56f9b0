// Preloaded over libibverbs to make Soft-RoCE resemble an mlx5 HCA in two ways: it reports 8 ports, and it reads
// MLX5_SCATTER_TO_CQE when a queue pair is created. The value is printed for the test to check.
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>

#define REAL(name) ((typeof(name) *)dlvsym(RTLD_NEXT, #name, "IBVERBS_1.1"))

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    int error_number = REAL(ibv_query_device)(context, device_attr);
    device_attr->phys_port_cnt = 8;
    return error_number;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    fprintf(stderr, "scatter %s\n", getenv("MLX5_SCATTER_TO_CQE") ?: "1");
    return REAL(ibv_create_qp)(pd, qp_init_attr);
}
