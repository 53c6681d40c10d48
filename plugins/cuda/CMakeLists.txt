# Includes name their folder and point one way: kernels, then interpreter or compiled, then runtime.

# The slowest files come first, so that they start first.
serrate_add_plugin(cuda
  kernels/reduce_program.cu kernels/run.cu kernels/sort.cu kernels/sort_radix.cu kernels/reduce.cu kernels/scan.cu
  interpreter/slow_path.cu kernels/compact.cu kernels/search.cu kernels/single_run.cpp interpreter/assemble.cpp
  interpreter/executable.cpp interpreter/graph.cpp compiled/cache.cpp runtime/context.cpp runtime/transfer.cpp plugin.cpp)
add_subdirectory(compiled)
target_link_libraries(serrate_plugin_cuda PRIVATE serrate_cuda_sources serrate_resources ${CMAKE_DL_LIBS})

# With the runtime linked in and hidden, the plugin loads without a toolkit or a driver, and beside any other runtime.
set_target_properties(serrate_plugin_cuda PROPERTIES CUDA_RUNTIME_LIBRARY Static)
target_link_options(serrate_plugin_cuda PRIVATE "$<HOST_LINK:LINKER:--exclude-libs=ALL>")
target_include_directories(serrate_plugin_cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})

string(REPLACE ";" " " architectures "${CMAKE_CUDA_ARCHITECTURES}")
set_source_files_properties(plugin.cpp PROPERTIES COMPILE_DEFINITIONS "SERRATE_CUDA_ARCHITECTURES=\"${architectures}\"")

# Otherwise the interpreter finds each step's handler through a tree of comparisons.
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.4)
  target_compile_options(serrate_plugin_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--jump-table-density=50>")
endif()
