rpcg_python_test(campaign PROCESSORS 2)
