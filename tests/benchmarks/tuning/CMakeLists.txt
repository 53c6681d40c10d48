# Programs for tuning the cuda plugin, built only on request: cmake --build build --target serrate_tuning
if(NOT SERRATE_HAVE_CUDA)
  return()
endif()

set(here "${CMAKE_CURRENT_LIST_DIR}")
add_executable(serrate-kernel-speeds EXCLUDE_FROM_ALL
  "${here}/kernel_speeds.cpp" "${here}/workloads.cpp" "${here}/cub_sort.cu")
target_link_libraries(serrate-kernel-speeds PRIVATE serrate::abi Threads::Threads ${CMAKE_DL_LIBS})

add_executable(serrate-fold-threshold EXCLUDE_FROM_ALL "${here}/fold_threshold.cu")
target_include_directories(serrate-fold-threshold PRIVATE "${PROJECT_SOURCE_DIR}/plugins/cuda")
target_link_libraries(serrate-fold-threshold PRIVATE serrate::abi)

foreach(program serrate-kernel-speeds serrate-fold-threshold)
  target_include_directories(${program} SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
endforeach()

add_custom_target(serrate_tuning)
add_dependencies(serrate_tuning serrate-kernel-speeds serrate-fold-threshold serrate_plugin_cuda serrate_plugin_reference)
