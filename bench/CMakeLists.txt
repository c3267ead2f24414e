add_executable(paper_results paper_results.c ../src/study/simulator.c ../src/study/sample_mean.c)
target_link_libraries(paper_results PRIVATE rpcg_plain)

add_executable(soak soak.c)
target_link_libraries(soak PRIVATE rpcg_tools)
