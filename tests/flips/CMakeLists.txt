rpcg_python_test(real_flips PROCESSORS 2)
