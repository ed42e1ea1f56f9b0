iohop_layer(workload iohop_storage)
