if(NOT Kokkos_ROOT AND NOT "$ENV{Kokkos_ROOT}" STREQUAL "")
  set(Kokkos_ROOT "$ENV{Kokkos_ROOT}" CACHE PATH "An installed Kokkos to use in place of the system's")
endif()

if(NOT Kokkos_ROOT)
  find_path(SERRATE_TRILINOS_INCLUDE_DIR trilinos/KokkosCore_config.h)
  find_library(SERRATE_TRILINOS_KOKKOS trilinos_kokkoscore)
endif()
if(NOT Kokkos_ROOT AND SERRATE_TRILINOS_INCLUDE_DIR AND SERRATE_TRILINOS_KOKKOS)
  # Debian's package has a CMake target that names a missing folder, so its files are used directly.
  set(headers "${SERRATE_TRILINOS_INCLUDE_DIR}/trilinos")
  file(STRINGS "${headers}/KokkosCore_config.h" line REGEX "^#define KOKKOS_VERSION [0-9]+")
  string(REGEX REPLACE ".* ([0-9]+)([0-9][0-9])([0-9][0-9])" "\\1.\\2.\\3" version "${line}")
  serrate_check_version(Kokkos ON "${version}" ${SERRATE_LOWEST_KOKKOS} libtrilinos-kokkos-dev)
  add_library(Kokkos::kokkos UNKNOWN IMPORTED)
  set_target_properties(Kokkos::kokkos PROPERTIES
    IMPORTED_LOCATION "${SERRATE_TRILINOS_KOKKOS}" INTERFACE_INCLUDE_DIRECTORIES "${headers}")
else()
  # Without this component, a Kokkos for CUDA would put its compiler launcher on every target of the project.
  find_package(Kokkos CONFIG QUIET OPTIONAL_COMPONENTS separable_compilation)
  serrate_check_version(Kokkos "${Kokkos_FOUND}" "${Kokkos_VERSION}" ${SERRATE_LOWEST_KOKKOS} libtrilinos-kokkos-dev)
endif()

set(sources
  columns.cpp compact.cpp context.cpp histogram.cpp itemwise.cpp pieces.cpp plugin.cpp reduce.cpp scan.cpp sort.cpp
  team.cpp)
serrate_add_plugin(kokkos ${sources})
target_link_libraries(serrate_plugin_kokkos PRIVATE Kokkos::kokkos serrate_resources)
# One translation unit parses Kokkos's headers once.
set_target_properties(serrate_plugin_kokkos PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Never built: it gives clang-tidy and editors a compile command for each file.
add_library(serrate_kokkos_files OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(serrate_kokkos_files PRIVATE serrate::abi Kokkos::kokkos serrate_resources)
# Only this target takes the compiler that built Kokkos.
if(Kokkos_ENABLE_CUDA OR Kokkos_ENABLE_HIP)
  set_target_properties(serrate_plugin_kokkos PROPERTIES CXX_COMPILER_LAUNCHER "")
  kokkos_compilation(TARGET serrate_plugin_kokkos)
endif()
if(Kokkos_ENABLE_HIP)
  # Clang does not know all of GCC's warnings, and dislikes conditions that are joined with & to avoid a branch.
  target_compile_options(serrate_plugin_kokkos PRIVATE -Wno-unknown-warning-option -Wno-bitwise-instead-of-logical
                         -Wno-bitwise-conditional-parentheses)
elseif(Kokkos_ENABLE_CUDA AND NOT Kokkos_CXX_COMPILER_ID STREQUAL "Clang")
  target_compile_options(serrate_plugin_kokkos PRIVATE --fmad=false)
endif()

# Here, because only this folder sees Kokkos.
if(SERRATE_TESTS AND NOT Kokkos_ENABLE_CUDA AND NOT Kokkos_ENABLE_HIP)
  add_executable(serrate-kokkos-host "${PROJECT_SOURCE_DIR}/tests/plugins/kokkos_host.cpp")
  target_link_libraries(serrate-kokkos-host PRIVATE serrate::serrate Kokkos::kokkos GTest::gtest_main)
  add_test(NAME plugins.kokkos_host COMMAND serrate-kokkos-host)
endif()

# Compiles the loops of host spaces for one instruction set.
function(serrate_add_kokkos_loops name)
  set(target serrate_kokkos_${name})
  add_library(${target} OBJECT host.cpp)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_compile_definitions(${target} PRIVATE SERRATE_SDK_TARGET=${name})
  # A register holds values of one type after another.
  target_compile_options(${target} PRIVATE "$<$<NOT:$<CONFIG:Debug>>:-O3>" -fno-strict-aliasing ${ARGN})
  target_link_libraries(${target} PRIVATE serrate::abi)
  target_link_libraries(serrate_plugin_kokkos PRIVATE ${target})
endfunction()

serrate_add_kokkos_loops(generic)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  # Without the FMA instructions, each step of an elementary function is a call to the C library.
  serrate_add_kokkos_loops(avx2 -mavx2 -mfma)
  target_compile_definitions(serrate_plugin_kokkos PRIVATE SERRATE_KOKKOS_AVX2)
endif()
