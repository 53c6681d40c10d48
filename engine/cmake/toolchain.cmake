# Compilers, flags and output folders, shared by every target.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 20)
foreach(language C CXX CUDA)
  set(CMAKE_${language}_STANDARD_REQUIRED ON)
  set(CMAKE_${language}_EXTENSIONS OFF)
endforeach()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The architectures of this machine's GPUs, as far as nvcc knows them.
function(serrate_default_gpus result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE present ERROR_QUIET)
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-code OUTPUT_VARIABLE known)
  string(REPLACE "." "" present "${present}")
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  set(gpus "")
  foreach(gpu IN LISTS known)
    if(gpu GREATER_EQUAL 75 AND "\n${present}" MATCHES "\n${gpu}\n")
      list(APPEND gpus ${gpu})
    endif()
  endforeach()
  if(gpus)
    set(${result} "${gpus}" PARENT_SCOPE)
  elseif(SKBUILD)
    # The driver compiles this PTX for any GPU, as when a package is installed on a cluster's login node.
    set(${result} 75-virtual PARENT_SCOPE)
  else()
    set(${result} 90 PARENT_SCOPE)
  endif()
endfunction()

set(SERRATE_HAVE_CUDA OFF)
if(SERRATE_CUDA)
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    # Forgetting a failed search lets a toolkit installed later be found.
    unset(CMAKE_CUDA_COMPILER CACHE)
    find_program(SERRATE_NVCC nvcc PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
    if(SERRATE_NVCC)
      set(ENV{CUDACXX} "${SERRATE_NVCC}")
    endif()
  endif()
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      serrate_default_gpus(gpus)
      set(CMAKE_CUDA_ARCHITECTURES "${gpus}" CACHE STRING "GPU architectures; a bare number gives machine code and PTX")
    endif()
    enable_language(CUDA)
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
      message(STATUS "Leaving out the cuda plugin: it needs nvcc 12 or later, not ${CMAKE_CUDA_COMPILER_VERSION}")
    else()
      set(SERRATE_HAVE_CUDA ON)
      set(CMAKE_CUDA_STANDARD 20)
      if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
        # CMake learnt this flag in 3.25.2, one release after Debian 12's.
        set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
        set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
      endif()
    endif()
  else()
    message(STATUS "Leaving out the cuda plugin: no working nvcc on PATH, in CUDA_HOME or in /usr/local/cuda")
  endif()
else()
  message(STATUS "Leaving out the cuda plugin: SERRATE_CUDA is off")
endif()

# -O3 costs build time everywhere and pays only in a few loops, whose targets ask for it themselves.
foreach(language C CXX CUDA)
  string(REPLACE "-O3" "-O2" CMAKE_${language}_FLAGS_RELEASE "${CMAKE_${language}_FLAGS_RELEASE}")
endforeach()

find_program(SERRATE_CCACHE ccache)
if(SERRATE_CCACHE)
  foreach(language C CXX CUDA)
    if(NOT CMAKE_${language}_COMPILER_LAUNCHER)
      # Paths relative to the checkout let every clone share one cache.
      set(CMAKE_${language}_COMPILER_LAUNCHER
          env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1 "${SERRATE_CCACHE}")
    endif()
  endforeach()
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wshadow>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
# Option structs, as in sum(x, {.axis = 1}), leave fields out on purpose.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-missing-field-initializers>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wno-missing-field-initializers>")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports an impossible overlap inside std::string for "text" + string.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>")
endif()
if(SERRATE_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()
if(SERRATE_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${SERRATE_SANITIZE};-fno-sanitize-recover=all;-fno-omit-frame-pointer;-g1>")
  add_link_options("-fsanitize=${SERRATE_SANITIZE}")
endif()

# The build tree has the shape of an installed one, so plugins are found the same way in both.
set(CMAKE_INSTALL_LIBDIR lib)
include(GNUInstallDirs)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Otherwise CMake pads the build tree's search path with empty entries, which mean the working directory.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
# RPATH, unlike RUNPATH, also serves the dependencies of the libraries that a bundle carries.
add_link_options("$<HOST_LINK:LINKER:--disable-new-dtags>")
