add_executable(serrate-abi-layout abi_layout.c)
target_include_directories(serrate-abi-layout PRIVATE "${PROJECT_SOURCE_DIR}/engine/abi")
target_compile_options(serrate-abi-layout PRIVATE -pedantic-errors -Wstrict-prototypes)
add_test(NAME plugins.abi_layout COMMAND serrate-abi-layout)

if(SERRATE_HAVE_CUDA)
  add_executable(serrate-cuda-sources cuda_cache.cpp cuda_sources.cpp)
  target_link_libraries(serrate-cuda-sources PRIVATE serrate_cuda_sources GTest::gmock GTest::gtest_main)
  target_compile_definitions(serrate-cuda-sources PRIVATE
    "SERRATE_CUDA_COMPILER=\"$<TARGET_FILE:serrate-cuda-compiler>\"")
  gtest_discover_tests(serrate-cuda-sources TEST_PREFIX plugins. DISCOVERY_MODE PRE_TEST)

  # The cuda plugin again, with NAME.cpp in place of the calls that follow, for testing GPUs that a machine lacks.
  function(serrate_wrap_cuda name)
    set(target serrate_${name})
    add_library(${target} MODULE ${name}.cpp $<TARGET_OBJECTS:serrate_plugin_cuda>)
    set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/test" CUDA_RUNTIME_LIBRARY Static
      LINKER_LANGUAGE CUDA CXX_VISIBILITY_PRESET hidden)
    list(TRANSFORM ARGN PREPEND "LINKER:--wrap=")
    target_link_options(${target} PRIVATE ${ARGN} LINKER:--exclude-libs=ALL,-znodelete)
    target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
    target_link_libraries(${target} PRIVATE serrate_cuda_sources ${CMAKE_DL_LIBS})
  endfunction()
  set(properties_call "cudaGetDeviceProperties$<$<VERSION_LESS:${CMAKE_CUDA_COMPILER_VERSION},13>:_v2>")
  serrate_wrap_cuda(two_gpus cudaGetDeviceCount cudaSetDevice cudaDeviceGetAttribute cudaMemPoolCreate ${properties_call})
  target_compile_definitions(serrate_two_gpus PRIVATE "SERRATE_PROPERTIES_CALL=\"${properties_call}\"")
  serrate_wrap_cuda(small_gpu cudaDeviceGetAttribute cudaMemGetInfo cudaLaunchKernel)
endif()

set(reference "${PROJECT_SOURCE_DIR}/plugins/reference")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_library(serrate_reference_kernels OBJECT "${reference}/kernels.cpp")
target_include_directories(serrate_reference_kernels INTERFACE "${reference}")
target_link_libraries(serrate_reference_kernels PUBLIC serrate::abi)
set_source_files_properties("${reference}/plugin.cpp" PROPERTIES COMPILE_DEFINITIONS serrate_plugin=reference_plugin)

# Not serrate_add_plugin: these must be neither found by default nor installed.
add_library(serrate_faulty MODULE faulty.cpp faults_of_size.cpp "${reference}/plugin.cpp")
add_library(serrate_hidden MODULE hidden.cpp)
target_link_libraries(serrate_faulty PRIVATE serrate_reference_kernels)
target_link_libraries(serrate_hidden PRIVATE serrate_reference_kernels)
# abi_1_0/serrate/plugin.h is that header as version 0.1.0 had it, and never changes.
add_library(serrate_frozen MODULE hidden.cpp "${reference}/kernels.cpp")
target_include_directories(serrate_frozen BEFORE PRIVATE abi_1_0 "${reference}")
target_link_libraries(serrate_frozen PRIVATE serrate::abi)
set_target_properties(serrate_faulty serrate_hidden serrate_frozen PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

find_program(SERRATE_PYTHON python3 REQUIRED)
foreach(group Faults Runner Sizes Tables)
  string(TOLOWER "plugins.${group}" name)
  add_test(NAME ${name} COMMAND "${SERRATE_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/check_matrix.py" --verbose ${group})
  set_property(TEST ${name} PROPERTY ENVIRONMENT
    "CONFORMANCE=$<TARGET_FILE:serrate-conformance>" "FAULTY_PLUGIN=$<TARGET_FILE:serrate_faulty>")
endforeach()

# Every kernel, and an operation of each family, in the mode that has both materialized and virtual inputs.
set(operations
  add argcartesian argmax array_equal broadcast_arrays chains combinations concatenate cumsum drop_none fill_none
  flatten group_by histogram isin mask mean num pad_none quantile run_lengths searchsorted sort subscript sum to_packed
  to_regular unflatten unique where zip)
list(TRANSFORM operations REPLACE "(.+)" "--filter=\\1/*/mixed")
add_test(NAME plugins.hidden_matrix COMMAND serrate-conformance --require hidden --backend hidden
  --filter context --filter downloads --filter faults --filter */known_values --filter */tiny ${operations})
add_test(NAME plugins.frozen_matrix COMMAND serrate-conformance --plugin $<TARGET_FILE:serrate_frozen> --require frozen
  --exclude */2^*)
add_test(NAME plugins.hidden_cases
  COMMAND serrate-cases --backend reference --backend hidden "${PROJECT_SOURCE_DIR}/tests/cases/reported.jsonl")
add_test(NAME plugins.hidden_stream COMMAND serrate-unit-tests --gtest_filter=Spans.*:Stream.*-Stream.No*)
set_property(TEST plugins.hidden_matrix plugins.hidden_cases plugins.hidden_stream PROPERTY ENVIRONMENT
  "SERRATE_PLUGIN_PATH=$<TARGET_FILE:serrate_hidden>")
set_property(TEST plugins.hidden_stream APPEND PROPERTY ENVIRONMENT SERRATE_BACKEND=hidden)
