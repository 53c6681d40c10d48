# The layers make one library. Includes name their layer, and ./dev lint checks that they point one way.

add_library(serrate_headers INTERFACE)
target_include_directories(serrate_headers INTERFACE . include)

# For our own plugins: base/resources.hpp and base/startable_threads.hpp, which are only headers.
add_library(serrate_resources INTERFACE)
target_include_directories(serrate_resources INTERFACE .)
target_link_libraries(serrate_resources INTERFACE Threads::Threads)

set(exports "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cmake/exports.map")

add_library(serrate SHARED)
add_library(serrate::serrate ALIAS serrate)
target_include_directories(serrate INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:include>")
target_compile_features(serrate PUBLIC cxx_std_20)
# The threads of its pool outlive the last handle to it.
target_link_options(serrate PRIVATE LINKER:-z,nodelete LINKER:-z,defs LINKER:-Bsymbolic-functions "${exports}")

# The library with the headers of its layers, for tests of what is not public.
add_library(serrate_internals INTERFACE)
target_link_libraries(serrate_internals INTERFACE serrate serrate_headers serrate::abi fmt::fmt)

# serrate_add_layer(NAME FOLDERS libraries...) compiles those folders, with their subfolders.
function(serrate_add_layer name folders)
  list(TRANSFORM folders APPEND "/*.cpp")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folders})
  # That folder links Arrow; see io/CMakeLists.txt.
  list(FILTER sources EXCLUDE REGEX "/io/arrow/library/")
  add_library(serrate_${name} OBJECT ${sources})
  target_compile_options(serrate_${name} PRIVATE -fno-semantic-interposition)
  target_link_libraries(serrate_${name} PUBLIC ${ARGN})
  target_link_libraries(serrate PRIVATE "$<BUILD_INTERFACE:serrate_${name}>")
endfunction()

serrate_add_layer(base base serrate::abi serrate_headers Boost::headers fmt::fmt Threads::Threads ZLIB::ZLIB)
serrate_add_layer(runtime runtime serrate_base Boost::headers serrate_xxhash ${CMAKE_DL_LIBS})
serrate_add_layer(layout layout serrate_runtime nlohmann_json::nlohmann_json serrate_xxhash)
serrate_add_layer(ops ops serrate_layout)
serrate_add_layer(io "io/arrow;io/dataset;io/json" serrate_ops simdjson::simdjson)
serrate_add_layer(physics physics serrate_ops)
serrate_add_layer(query query serrate_io)
add_subdirectory(io)
add_subdirectory(cli)

include(cmake/package.cmake)
