rpcg_c_test(dropin LINK rpcg rpcg_petsc SOURCES nested.c outcome.c solves.c system.c watching.c
            RANKS 1 2)
set_tests_properties(dropin_on_1 dropin_on_2 PROPERTIES FAIL_REGULAR_EXPRESSION "\\] *[0-9]+ bytes")

rpcg_python_test(plugin)

pkg_get_variable(petsc_prefix PETSc prefix)
set(RPCG_TUTORIALS ${petsc_prefix}/share/petsc/examples/src/ksp/ksp/tutorials CACHE PATH
    "PETSc's KSP tutorials")
rpcg_python_test(tutorials PROCESSORS 2)
set_property(TEST tutorials APPEND PROPERTY ENVIRONMENT RPCG_TUTORIALS=${RPCG_TUTORIALS})
set_property(TEST tutorials PROPERTY LABELS unsanitized)
