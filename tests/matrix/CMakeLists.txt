file(GLOB sources CONFIGURE_DEPENDS *.cpp kernels/*.cpp operations/*.cpp)
add_executable(serrate-conformance ${sources})
target_include_directories(serrate-conformance PRIVATE .)
target_link_libraries(serrate-conformance PRIVATE serrate_internals serrate_arrow_files CLI11::CLI11
  GTest::gtest Threads::Threads)
# The time goes to the backends, so more optimisation would only slow the build.
target_compile_options(serrate-conformance PRIVATE "$<$<CONFIG:Release>:-O1>")
add_dependencies(serrate-conformance serrate_plugin_reference)
install(TARGETS serrate-conformance)

set(required --require reference --require cpu)
if(TARGET serrate_plugin_kokkos)
  list(APPEND required --require kokkos)
endif()
add_test(NAME conformance COMMAND serrate-conformance ${required})
add_test(NAME conformance.ten_thousand_queries
  COMMAND serrate-conformance --backend cpu --full --filter faults/ten_thousand_queries)
