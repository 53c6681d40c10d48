# The compiled parts of bench.py.

# Apart from the rest, so that it does not get the ABI's floating-point flags.
add_library(serrate_plain_loops STATIC plain_loops.cpp)

add_executable(serrate-bench main.cpp parallel_copy.cpp)
target_link_libraries(serrate-bench PRIVATE serrate::serrate serrate_plain_loops benchmark::benchmark)
install(TARGETS serrate-bench)
add_custom_target(serrate_benchmarks DEPENDS serrate-bench)

if(SERRATE_HAVE_CUDA)
  add_library(serrate_gpu_peers MODULE EXCLUDE_FROM_ALL gpu_peers.cu)
  set_target_properties(serrate_gpu_peers PROPERTIES PREFIX "" CUDA_RUNTIME_LIBRARY Static)
  add_dependencies(serrate_benchmarks serrate_gpu_peers)

  add_executable(serrate-fold-threshold EXCLUDE_FROM_ALL fold_threshold.cu)
  target_include_directories(serrate-fold-threshold PRIVATE "${PROJECT_SOURCE_DIR}/plugins/cuda")
  target_link_libraries(serrate-fold-threshold PRIVATE serrate::abi)
endif()
