add_library(simulated SHARED simulated_kernels.c simulated_matrices.c simulated_memory.c
                             simulated_vectors.c)
target_include_directories(simulated PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(simulated PRIVATE rpcg_petsc)
set_target_properties(simulated PROPERTIES C_VISIBILITY_PRESET default)

set(fixture ../solver/fixture.c)
rpcg_c_test(device_guards LINK rpcg_solver simulated RANKS 1 GPU)
rpcg_c_test(device_matrices LINK rpcg_solver simulated RANKS 1 2 3 GPU)
rpcg_c_test(device_solves LINK rpcg rpcg_petsc simulated SOURCES ${fixture} RANKS 1 2 GPU)
rpcg_c_test(device_faults LINK rpcg rpcg_petsc simulated SOURCES ${fixture} RANKS 1 2 GPU)
rpcg_c_test(device_trial LINK rpcg rpcg_petsc simulated SOURCES ${fixture})
