rpcg_python_test(campaign)

foreach(rows 0 800 1000000)
  add_library(loose_from_${rows} MODULE detector_build.c)
  target_compile_definitions(loose_from_${rows} PRIVATE LOOSE_FROM=${rows})
  target_link_libraries(loose_from_${rows} PRIVATE rpcg::rpcg)
endforeach()
