rpcg_c_test(backends LINK rpcg_solver simulated SOURCES sealed.c RANKS 1 2 GPU)
rpcg_c_test(sealed_solves LINK rpcg rpcg_petsc SOURCES sealed.c ../solver/fixture.c RANKS 1 2)
