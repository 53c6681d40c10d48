set(reference "${PROJECT_SOURCE_DIR}/plugins/reference")
add_library(serrate_fuzz_targets OBJECT targets.cpp "${reference}/kernels.cpp" "${reference}/plugin.cpp")
target_include_directories(serrate_fuzz_targets PRIVATE
  "$<TARGET_PROPERTY:serrate_internals,INTERFACE_INCLUDE_DIRECTORIES>")
target_link_libraries(serrate_fuzz_targets PRIVATE serrate::abi serrate_headers fmt::fmt nlohmann_json::nlohmann_json)

if(SERRATE_SANITIZE MATCHES "fuzzer-no-link")
  foreach(target query form json)
    add_executable(serrate-fuzz-${target} entry.cpp)
    target_compile_definitions(serrate-fuzz-${target} PRIVATE SERRATE_FUZZ_TARGET=${target})
    target_link_options(serrate-fuzz-${target} PRIVATE -fsanitize=fuzzer)
    # The layers themselves, since Clang puts the sanitizers' runtime only in programs.
    target_link_libraries(serrate-fuzz-${target} PRIVATE
      serrate_fuzz_targets serrate_query serrate_io serrate_ops serrate_layout serrate_runtime serrate_base)
  endforeach()
  return()
endif()

add_executable(serrate-fuzz-replay replay_test.cpp)
target_link_libraries(serrate-fuzz-replay PRIVATE serrate_fuzz_targets serrate::serrate GTest::gtest_main)
foreach(target serrate_fuzz_targets serrate-fuzz-replay)
  target_compile_options(${target} PRIVATE -O0)
endforeach()
add_test(NAME fuzz.replay COMMAND serrate-fuzz-replay WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")

foreach(target query form json)
  add_test(NAME fuzz.${target} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" ${target})
  # They share one build folder, which the first of them fills.
  set_tests_properties(fuzz.${target} PROPERTIES LABELS long RESOURCE_LOCK fuzz_build TIMEOUT 3600)
endforeach()
