rpcg_python_test(reductions PROCESSORS 2)
set_property(TEST reductions APPEND PROPERTY LABELS long)
