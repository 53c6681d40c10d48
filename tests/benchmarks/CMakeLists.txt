# The compiled parts of bench.py.

# Apart from the rest, so that it does not get the ABI's floating-point flags.
add_library(serrate_plain_loops STATIC plain_loops.cpp)

add_executable(serrate-bench main.cpp bandwidth.cpp)
target_link_libraries(serrate-bench PRIVATE serrate_internals serrate_plain_loops benchmark::benchmark)
install(TARGETS serrate-bench)

add_library(serrate_cpu_peers MODULE parallel_copy.cpp)
set_target_properties(serrate_cpu_peers PROPERTIES PREFIX "")
target_link_libraries(serrate_cpu_peers PRIVATE Threads::Threads)
add_library(serrate_codec_alone MODULE codec_alone.cpp)
set_target_properties(serrate_codec_alone PROPERTIES PREFIX "")
target_link_libraries(serrate_codec_alone PRIVATE serrate_arrow_formats serrate_arrow serrate_arrow_files serrate_headers)
add_custom_target(serrate_benchmarks DEPENDS serrate-bench serrate_cpu_peers serrate_codec_alone)

if(SERRATE_HAVE_CUDA)
  add_library(serrate_gpu_peers MODULE EXCLUDE_FROM_ALL gpu_peers.cu)
  set_target_properties(serrate_gpu_peers PROPERTIES PREFIX "" CUDA_RUNTIME_LIBRARY Static)
  add_dependencies(serrate_benchmarks serrate_gpu_peers)

  add_executable(serrate-fold-threshold EXCLUDE_FROM_ALL fold_threshold.cu)
  target_include_directories(serrate-fold-threshold PRIVATE "${PROJECT_SOURCE_DIR}/plugins/cuda")
  target_link_libraries(serrate-fold-threshold PRIVATE serrate::abi)
endif()
