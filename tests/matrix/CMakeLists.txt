file(GLOB sources CONFIGURE_DEPENDS *.cpp kernels/*.cpp operations/*.cpp)
add_executable(serrate-conformance ${sources})
target_include_directories(serrate-conformance PRIVATE .)
target_link_libraries(serrate-conformance PRIVATE serrate_internals serrate_arrow_files CLI11::CLI11
  GTest::gtest Threads::Threads)
# Most of the time goes to the backends, so more optimisation would only slow the build. These make most inputs.
target_compile_options(serrate-conformance PRIVATE "$<$<CONFIG:Release>:-O1>")
set_source_files_properties(values.cpp kernels/copy_cases.cpp kernels/size_cases.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2>")
set_source_files_properties(circumstances.cpp PROPERTIES COMPILE_DEFINITIONS
  "SERRATE_VERSION=\"${PROJECT_VERSION}\";SERRATE_COMPILER=\"${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\"")
add_dependencies(serrate-conformance serrate_plugin_reference)
install(TARGETS serrate-conformance)

set(required --require reference --require cpu)
if(TARGET serrate_plugin_kokkos)
  list(APPEND required --require kokkos)
endif()
add_test(NAME conformance COMMAND serrate-conformance ${required} --exclude */2^2?)
# The reference is not compared with itself on millions of items. The largest cases run on kokkos only with --long.
add_test(NAME conformance.sizes.cpu COMMAND serrate-conformance --backend cpu --filter */2^2?)
if(TARGET serrate_plugin_kokkos)
  add_test(NAME conformance.sizes.kokkos COMMAND serrate-conformance --backend kokkos --filter */2^20)
  add_test(NAME conformance.sizes.kokkos_largest COMMAND serrate-conformance --backend kokkos --filter */2^2[14])
  set_property(TEST conformance.sizes.kokkos_largest PROPERTY LABELS long)
endif()
add_test(NAME conformance.ten_thousand_queries
  COMMAND serrate-conformance --backend cpu --full --filter faults/ten_thousand_queries)
