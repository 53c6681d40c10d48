add_executable(serrate_program
  backends_command.cpp bench_command.cpp inputs.cpp main.cpp new_backend_command.cpp outputs.cpp query_command.cpp)
set_target_properties(serrate_program PROPERTIES OUTPUT_NAME serrate)
target_compile_definitions(serrate_program PRIVATE SERRATE_VERSION="${PROJECT_VERSION}")
target_link_libraries(serrate_program PRIVATE serrate_internals serrate::arrow_files CLI11::CLI11)
add_dependencies(serrate_program serrate_arrow_formats)
add_dependencies(serrate_product serrate_program)
install(TARGETS serrate_program)
