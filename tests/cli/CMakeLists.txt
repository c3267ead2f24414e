rpcg_python_test(usage PROCESSORS 2)
rpcg_python_test(solve_command PROCESSORS 2)
rpcg_python_test(inspect PROCESSORS 2)
