# Neither library links the engine. The first is what programs link; it loads the second, which links Arrow, on demand.
add_library(serrate_arrow_files SHARED disk/disk.cpp disk/format_loader.cpp disk/interrupt_check.cpp disk/text_file.cpp)
add_library(serrate::arrow_files ALIAS serrate_arrow_files)
set_target_properties(serrate_arrow_files PROPERTIES EXPORT_NAME arrow_files VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(serrate_arrow_files PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/engine/include>" "$<INSTALL_INTERFACE:include>")
target_link_libraries(serrate_arrow_files PRIVATE
  "$<BUILD_INTERFACE:serrate_allocation>" "$<BUILD_INTERFACE:serrate_headers>" ${CMAKE_DL_LIBS})
target_link_options(serrate_arrow_files PRIVATE "${exports}")

file(GLOB sources CONFIGURE_DEPENDS formats/*.cpp ipc/*.cpp parquet/*.cpp)
add_library(serrate_arrow_formats SHARED ${sources})
if(NOT SERRATE_SANITIZE)
  # Its loops over levels must be vectorised.
  set_source_files_properties(parquet/pages.cpp PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>")
endif()
set_target_properties(serrate_arrow_formats PROPERTIES VISIBILITY_INLINES_HIDDEN ON)
target_link_libraries(serrate_arrow_formats PRIVATE serrate_arrow serrate_arrow_files serrate_allocation serrate_headers)
# Arrow is made to call into it.
target_link_options(serrate_arrow_formats PRIVATE LINKER:-z,nodelete)
install(TARGETS serrate_arrow_formats)
