# Programs link the first library. It loads the second, which links Arrow, when a file needs it.
file(GLOB sources CONFIGURE_DEPENDS disk/*.cpp)
add_library(serrate_arrow_files SHARED ${sources})
add_library(serrate::arrow_files ALIAS serrate_arrow_files)
set_target_properties(serrate_arrow_files PROPERTIES EXPORT_NAME arrow_files VISIBILITY_INLINES_HIDDEN ON)
target_link_libraries(serrate_arrow_files PUBLIC serrate PRIVATE "$<BUILD_INTERFACE:serrate_internals>" ${CMAKE_DL_LIBS})
target_link_options(serrate_arrow_files PRIVATE "${exports}")

file(GLOB sources CONFIGURE_DEPENDS arrow/library/*.cpp ipc/*.cpp parquet/*.cpp parquet/pages/*.cpp)
add_library(serrate_arrow_formats SHARED ${sources})
list(FILTER sources INCLUDE REGEX "/parquet/pages/")
if(NOT SERRATE_SANITIZE)
  # Their loops over levels must be vectorised.
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>")
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Arrow's library needs it too.
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -msse4.2)
endif()
set_target_properties(serrate_arrow_formats PROPERTIES VISIBILITY_INLINES_HIDDEN ON)
target_link_libraries(serrate_arrow_formats PRIVATE serrate_arrow serrate_arrow_files serrate_headers serrate::abi
                      serrate_libdeflate)
install(TARGETS serrate_arrow_formats)

# Only the Python module reads ROOT files, since uproot reads their metadata.
if(SERRATE_PYTHON_MODULE AND NOT SERRATE_SANITIZE)
  file(GLOB sources CONFIGURE_DEPENDS root/*.cpp)
  add_library(serrate_root STATIC ${sources})
  set_target_properties(serrate_root PROPERTIES CXX_VISIBILITY_PRESET hidden)
  # Their loops must be vectorised.
  set_property(SOURCE root/big_endian.cpp root/pages.cpp APPEND PROPERTY COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>")
  target_link_libraries(serrate_root PRIVATE serrate_internals serrate_arrow_files Boost::headers serrate_libdeflate
                        serrate_lz4 serrate_xxhash serrate_zstd LibLZMA::LibLZMA)
endif()
