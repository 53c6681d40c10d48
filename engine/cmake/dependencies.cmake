# The libraries that the engine, the program and the tests use. The lowest versions are those of Debian 12, but for
# TBB, whose lowest is the one that .ci/wheels needs.

# Stops the configure step unless NAME was found in version LOWEST or later.
function(serrate_check_version name found version lowest debian_package)
  if(NOT found)
    set(problem "it was not found")
  elseif(version VERSION_LESS lowest)
    set(problem "the one found is ${version}")
  else()
    return()
  endif()
  message(FATAL_ERROR "Serrate needs ${name} ${lowest} or later, but ${problem}. "
                      "On Debian, install ${debian_package}; ./dev build does so.")
endfunction()

# Finds a CMake package. Versions are compared here because some packages refuse every minor version but their own.
macro(serrate_require name lowest debian_package)
  find_package(${name} CONFIG QUIET)
  serrate_check_version(${name} "${${name}_FOUND}" "${${name}_VERSION}" ${lowest} "${debian_package}")
endmacro()

# Makes the imported target serrate_NAME for a library that ships no CMake package. Its version is read from the
# header's macros that match VERSION_MACROS.
function(serrate_require_library name lowest debian_package version_macros)
  find_path(${name}_INCLUDE_DIR ${name}.h)
  string(REGEX REPLACE "^lib" "" library ${name})
  find_library(${name}_LIBRARY ${library})
  set(found OFF)
  set(version "")
  if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
    set(found ON)
    file(STRINGS "${${name}_INCLUDE_DIR}/${name}.h" lines REGEX "^#define +${version_macros}[ \t]+[0-9]+")
    # A macro's name may have digits too.
    string(REGEX MATCHALL "[ \t][0-9]+" version "${lines}")
    list(TRANSFORM version STRIP)
    list(JOIN version "." version)
  endif()
  serrate_check_version(${name} ${found} "${version}" ${lowest} "${debian_package}")
  add_library(serrate_${name} UNKNOWN IMPORTED)
  set_target_properties(serrate_${name} PROPERTIES
    IMPORTED_LOCATION "${${name}_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
endfunction()

find_package(Threads REQUIRED)
serrate_require(Boost 1.74 libboost-dev)
serrate_require(CLI11 2.1 libcli11-dev)
serrate_require(fmt 9.1 libfmt-dev)
serrate_require(nlohmann_json 3.11 nlohmann-json3-dev)
serrate_require(simdjson 3.0 libsimdjson-dev)
serrate_require_library(xxhash 0.8 libxxhash-dev "XXH_VERSION_(MAJOR|MINOR|RELEASE)")
serrate_require_library(libdeflate 1.14 libdeflate-dev "LIBDEFLATE_VERSION_(MAJOR|MINOR)")
find_package(ZLIB QUIET)
serrate_check_version(zlib "${ZLIB_FOUND}" "${ZLIB_VERSION_STRING}" 1.2.13 zlib1g-dev)
# The conformance matrix is part of the product, so GoogleTest is needed even without the tests.
serrate_require(GTest 1.12 "libgtest-dev and libgmock-dev")
include(GoogleTest)

if(SERRATE_PYTHON_MODULE)
  serrate_require_library(lz4 1.9 liblz4-dev "LZ4_VERSION_(MAJOR|MINOR)")
  serrate_require_library(zstd 1.5 libzstd-dev "ZSTD_VERSION_(MAJOR|MINOR)")
  find_package(LibLZMA QUIET)
  serrate_check_version(liblzma "${LIBLZMA_FOUND}" "${LIBLZMA_VERSION_STRING}" 5.4 liblzma-dev)
endif()

if(SERRATE_TESTS)
  serrate_require(benchmark 1.7 libbenchmark-dev)
  serrate_require_library(mpfr 4.2 libmpfr-dev "MPFR_VERSION_(MAJOR|MINOR|PATCHLEVEL)")
endif()

# The plugins find these themselves, so that the engine cannot come to depend on them.
set(SERRATE_LOWEST_TBB 2021.5)
set(SERRATE_LOWEST_KOKKOS 3.4)
