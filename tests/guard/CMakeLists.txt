rpcg_c_test(guard LINK rpcg_plain)
