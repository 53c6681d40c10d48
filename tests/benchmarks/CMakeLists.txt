# Apart from the rest, so that it does not get the ABI's floating-point flags.
add_library(serrate_plain_loops STATIC plain_loops.cpp)

add_executable(serrate-bench main.cpp operations.cpp queries.cpp)
target_link_libraries(serrate-bench PRIVATE
  serrate_internals serrate::arrow_files serrate_plain_loops benchmark::benchmark CLI11::CLI11)
install(TARGETS serrate-bench)

add_subdirectory(tuning)
