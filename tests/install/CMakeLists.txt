rpcg_python_test(install PROCESSORS 2)
set_property(TEST install APPEND PROPERTY ENVIRONMENT CC=${CMAKE_C_COMPILER}
                                                      RPCG_CMAKE=${CMAKE_COMMAND})
set_property(TEST install PROPERTY LABELS unsanitized)

rpcg_python_test(other_petsc)
set_property(TEST other_petsc PROPERTY LABELS unsanitized)
