file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(serrate-unit-tests ${sources})
add_dependencies(serrate-unit-tests serrate_arrow_formats)
target_link_libraries(serrate-unit-tests PRIVATE serrate_internals serrate::arrow_files GTest::gmock GTest::gtest_main)
# The time goes to the library, so optimising would only slow the build.
target_compile_options(serrate-unit-tests PRIVATE -O0)
target_compile_definitions(serrate-unit-tests PRIVATE SERRATE_QUERIES="docs/examples/queries")
add_dependencies(serrate-unit-tests serrate_plugin_reference serrate_plugin_cpu)
add_test(NAME unit COMMAND serrate-unit-tests WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")

add_subdirectory(math)
