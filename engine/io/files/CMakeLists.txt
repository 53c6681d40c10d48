# Links Arrow and nothing of the engine, so that a host with its own Arrow, such as Python, can do without it.
add_library(serrate_arrow_files SHARED
  arrow_ipc.cpp decoding.cpp disk.cpp interrupt_check.cpp ipc_metadata.cpp join.cpp leaves.cpp levels.cpp
  pages.cpp parquet.cpp tasks.cpp text_file.cpp writers.cpp)
if(NOT SERRATE_SANITIZE)
  # Its loops over levels must be vectorised.
  set_source_files_properties(pages.cpp PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>")
endif()
add_library(serrate::arrow_files ALIAS serrate_arrow_files)
set_target_properties(serrate_arrow_files PROPERTIES EXPORT_NAME arrow_files VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(serrate_arrow_files PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/engine/include>" "$<INSTALL_INTERFACE:include>")
target_link_libraries(serrate_arrow_files PRIVATE
  serrate_arrow "$<BUILD_INTERFACE:serrate_allocation>" "$<BUILD_INTERFACE:serrate_system>")
