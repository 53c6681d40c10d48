# Installs Serrate's licence, and those of the projects whose code is compiled into it. Boost's asks for no notice in
# binaries. A wheel and a bundle add the licences of the shared libraries that they carry.

install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" DESTINATION share/serrate/licenses/serrate)

# PATH is any file of that project. ARGN goes to install().
function(serrate_install_licence name path)
  install(CODE "include([[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/copy_licence.cmake]])
    serrate_copy_licence(\"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\" ${name} [[${path}]])" ${ARGN})
endfunction()

foreach(name CLI11 fmt GTest nlohmann_json simdjson)
  serrate_install_licence(${name} "${${name}_CONFIG}")
endforeach()
serrate_install_licence(xxhash "${xxhash_LIBRARY}")

if(TARGET Parquet::parquet_shared)
  serrate_install_licence(arrow "${Arrow_CONFIG}")
else()
  get_target_property(headers serrate_arrow INTERFACE_INCLUDE_DIRECTORIES)
  serrate_install_licence(pyarrow "${headers}")
endif()

if(SERRATE_KOKKOS AND SERRATE_TRILINOS_INCLUDE_DIR AND NOT Kokkos_ROOT)
  serrate_install_licence(Kokkos "${SERRATE_TRILINOS_INCLUDE_DIR}/trilinos/Kokkos_Core.hpp")
elseif(SERRATE_KOKKOS)
  find_file(SERRATE_KOKKOS_HEADER Kokkos_Core.hpp HINTS "${Kokkos_DIR}/../../.." "${Kokkos_DIR}/../../../.."
            PATH_SUFFIXES include NO_CACHE)
  serrate_install_licence(Kokkos "${SERRATE_KOKKOS_HEADER}")
endif()

if(SERRATE_HAVE_CUDA)
  set(toolkit HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} PATH_SUFFIXES cccl NO_CACHE)
  find_file(SERRATE_CUDA_HEADER cuda_runtime.h ${toolkit})
  find_file(SERRATE_CUB_HEADER cub/version.cuh ${toolkit})
  serrate_install_licence(cuda_runtime "${SERRATE_CUDA_HEADER}")
  serrate_install_licence(cccl "${SERRATE_CUB_HEADER}")
endif()

if(TARGET serrate_python)
  set(wheel_only COMPONENT python EXCLUDE_FROM_ALL)
  serrate_install_licence(nanobind "${nanobind_DIR}" ${wheel_only})
  serrate_install_licence(robin_map "${nanobind_DIR}/../ext/robin_map/include/tsl/robin_map.h" ${wheel_only})
endif()
