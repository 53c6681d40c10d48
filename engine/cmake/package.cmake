# What find_package(serrate) and `serrate new-backend` need, in the build tree and in an installed one.

include(CMakePackageConfigHelpers)
set(package lib/cmake/serrate)

install(TARGETS serrate serrate_abi serrate_arrow_files EXPORT serrate)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/engine/include/" "${PROJECT_SOURCE_DIR}/engine/abi/" DESTINATION include)
install(EXPORT serrate NAMESPACE serrate:: DESTINATION ${package} FILE serrate-targets.cmake)
export(EXPORT serrate NAMESPACE serrate:: FILE "${PROJECT_BINARY_DIR}/${package}/serrate-targets.cmake")

configure_file("${CMAKE_CURRENT_LIST_DIR}/serrate-config.cmake" "${PROJECT_BINARY_DIR}/${package}/serrate-config.cmake"
               COPYONLY)
write_basic_package_version_file("${PROJECT_BINARY_DIR}/${package}/serrate-config-version.cmake"
                                 COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/${package}/serrate-config.cmake"
              "${PROJECT_BINARY_DIR}/${package}/serrate-config-version.cmake" DESTINATION ${package})

# A new backend starts as the reference plugin's own sources, so the template cannot fall behind the ABI.
set(template share/serrate/backend)
foreach(source kernels.cpp kernels.hpp plugin.cpp private/arrays.hpp private/device.hpp private/plugin.cpp)
  configure_file("${PROJECT_SOURCE_DIR}/plugins/reference/${source}" "${PROJECT_BINARY_DIR}/${template}/${source}"
                 COPYONLY)
endforeach()
configure_file("${CMAKE_CURRENT_LIST_DIR}/backend_project.cmake.in" "${PROJECT_BINARY_DIR}/${template}/CMakeLists.txt"
               COPYONLY)
install(DIRECTORY "${PROJECT_BINARY_DIR}/${template}/" DESTINATION ${template})
