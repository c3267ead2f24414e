file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(test_differential ${sources})
target_link_libraries(test_differential PRIVATE counted_time rpcg rpcg_petsc simulated)

# differential_test(NAME RANKS OPTION...)
function(differential_test name ranks)
  rpcg_add_test(${name}_on_${ranks} ${ranks} ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
                $<TARGET_FILE:test_differential> ${ARGN})
endfunction()

differential_test(differential 1 -solves 5000)
differential_test(differential 2 -solves 2500 -first_seed 1000)

# 100,000 solves in all.
differential_test(differential_healthy 1 -solves 46000 -first_seed 10000 -faults without)
differential_test(differential_faulty 1 -solves 38000 -first_seed 10000 -faults with)
differential_test(differential_mixed 2 -solves 16000 -first_seed 20000)
differential_test(differential_device 1 -solves 1500 -device)
set_property(TEST differential_device_on_1 differential_healthy_on_1 differential_faulty_on_1 differential_mixed_on_2
             APPEND PROPERTY LABELS long)
