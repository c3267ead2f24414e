rpcg_c_test(detectors LINK rpcg rpcg_petsc SOURCES ../solver/fixture.c RANKS 2)
