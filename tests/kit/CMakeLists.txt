# Compiled here as well, so that the example meets the project's warnings and clang-tidy.
set(examples "${PROJECT_SOURCE_DIR}/docs/examples/user_program")
add_library(serrate_user_program OBJECT "${examples}/pairs.cpp" "${examples}/spans.cpp")
target_link_libraries(serrate_user_program PRIVATE serrate::serrate)
target_compile_options(serrate_user_program PRIVATE -O0)
if(SERRATE_HAVE_CUDA)
  # test_gpu.py runs it.
  add_executable(serrate-spans-example "${examples}/spans.cu")
  target_link_libraries(serrate-spans-example PRIVATE serrate::serrate)
endif()

add_executable(serrate-released-program released/arrays.cpp released/files.cpp released/operations.cpp)
target_link_libraries(serrate-released-program PRIVATE serrate::serrate serrate::arrow_files GTest::gtest_main)
target_compile_options(serrate-released-program PRIVATE -O0)
add_dependencies(serrate-released-program serrate_plugin_reference serrate_plugin_cpu)
add_test(NAME kit.released_program COMMAND serrate-released-program)

find_program(SERRATE_PYTHON python3 REQUIRED)
foreach(group Package Private OpenMP)
  string(TOLOWER "kit.${group}" name)
  add_test(NAME ${name} COMMAND "${SERRATE_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/check_kit.py" --verbose ${group})
  set_property(TEST ${name} PROPERTY ENVIRONMENT
    "SERRATE_BUILD=${PROJECT_BINARY_DIR}" "CMAKE=${CMAKE_COMMAND}" "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
    "CXX=${CMAKE_CXX_COMPILER}")
  set_property(TEST ${name} PROPERTY SKIP_REGULAR_EXPRESSION "OK \\(skipped=")
  if(SERRATE_SANITIZE)
    # A program built without the sanitizers cannot use a library built with them.
    set_property(TEST ${name} PROPERTY DISABLED ON)
  endif()
endforeach()

add_test(NAME kit.versions COMMAND "${SERRATE_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/check_versions.py" --verbose)
set_property(TEST kit.versions PROPERTY ENVIRONMENT
  "CMAKE=${CMAKE_COMMAND}" "CMAKE_GENERATOR=${CMAKE_GENERATOR}" "CXX=${CMAKE_CXX_COMPILER}" "VENV=${SERRATE_VENV}")
