rpcg_python_test(layers)
