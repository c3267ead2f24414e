rpcg_c_test(protocols LINK rpcg_plain SOURCES toy.c)
