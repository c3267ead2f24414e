rpcg_c_test(model LINK rpcg_plain)
rpcg_c_test(model_reference LINK rpcg_plain)
