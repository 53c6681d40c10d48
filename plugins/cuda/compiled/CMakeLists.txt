# What turns a program into machine code. It calls no CUDA runtime, so that a machine without a GPU can test it.
set(abi "${PROJECT_SOURCE_DIR}/engine/abi")
cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH plugin)
file(GLOB_RECURSE abi_headers RELATIVE "${abi}" CONFIGURE_DEPENDS "${abi}/*.h" "${abi}/*.hpp")

set(pairs "")
set(paths "")
macro(serrate_embed name path)
  string(APPEND pairs "${name}|${path}|")
  list(APPEND paths "${path}")
endmacro()
foreach(name IN LISTS abi_headers)
  serrate_embed(${name} "${abi}/${name}")
endforeach()
file(GLOB device_headers RELATIVE "${plugin}" CONFIGURE_DEPENDS "${plugin}/runtime/*.cuh" "${plugin}/compiled/*.cuh")
foreach(name ${device_headers} runtime/job.hpp runtime/tuning.hpp)
  serrate_embed(${name} "${plugin}/${name}")
endforeach()
foreach(name cstddef cstdint stddef.h stdint.h type_traits)
  serrate_embed(${name} "${plugin}/compiled/standard.cuh")
endforeach()
string(REGEX REPLACE "\\|$" "" pairs "${pairs}")
add_custom_command(
  OUTPUT headers.cpp
  COMMAND "${CMAKE_COMMAND}" -DOUTPUT=headers.cpp "-DHEADERS=${pairs}" -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
  DEPENDS embed.cmake ${paths}
  VERBATIM)

add_library(serrate_cuda_sources STATIC disk.cpp process.cpp source.cpp)
set_target_properties(serrate_cuda_sources PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(serrate_cuda_sources PUBLIC "${plugin}")
target_link_libraries(serrate_cuda_sources PUBLIC serrate::abi)

# The plugin looks for it one folder up.
add_executable(serrate-cuda-compiler disk.cpp main.cpp nvrtc.cpp "${CMAKE_CURRENT_BINARY_DIR}/headers.cpp")
set_target_properties(serrate-cuda-compiler PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/serrate")
target_include_directories(serrate-cuda-compiler PRIVATE "${plugin}")
target_link_libraries(serrate-cuda-compiler PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(serrate_cuda_sources serrate-cuda-compiler)
install(TARGETS serrate-cuda-compiler RUNTIME DESTINATION lib/serrate)

string(REGEX MATCH "^[0-9]+" major "${CMAKE_CUDA_COMPILER_VERSION}")
list(GET CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES 0 includes)
cmake_path(REPLACE_FILENAME includes lib OUTPUT_VARIABLE libraries)
set_source_files_properties(nvrtc.cpp PROPERTIES
  COMPILE_DEFINITIONS "SERRATE_CUDA_MAJOR=\"${major}\";SERRATE_CUDA_LIBRARY_DIR=\"${libraries}\"")
