rpcg_c_test(reader LINK rpcg_tools SOURCES fuzz_reader.c)
rpcg_c_test(loading LINK rpcg_tools RANKS 1 3)
rpcg_python_test(formats)
rpcg_python_test(download)
