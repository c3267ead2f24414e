rpcg_python_test(hosts PROCESSORS 2)
set_property(TEST hosts APPEND PROPERTY LABELS long unsanitized)
