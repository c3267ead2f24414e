rpcg_c_test(cycle LINK rpcg_solver rpcg_tools RANKS 1 3)
