# The package serrate. In the build tree it is python/serrate, with links to its sources and to bin/ and lib/, which a
# wheel holds inside the package.

if(NOT Python_EXECUTABLE AND EXISTS "${SERRATE_VENV_PYTHON}")
  set(Python_EXECUTABLE "${SERRATE_VENV_PYTHON}")
endif()
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
serrate_check_version("Python's headers" "${Python_FOUND}" "${Python_VERSION}" 3.11 python3-dev)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 3.1 CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python module needs nanobind 3.1 or later. Run ./dev build or pip install nanobind, or set "
                      "SERRATE_PYTHON_MODULE to OFF.")
endif()

set(package "${PROJECT_BINARY_DIR}/python/serrate")
set(sources
  arrays.cpp arrow.cpp behaviors.cpp convert.cpp dense.cpp dlpack.cpp errors.cpp explain.cpp files.cpp histogram.cpp
  interchange.cpp interrupt.cpp module.cpp operations.cpp remote.cpp stream.cpp table_writing.cpp work.cpp
  physics/corrections.cpp physics/vectors.cpp root/opener.cpp)

# The stable ABI applies to wheels for Python 3.12 and later.
nanobind_add_module(serrate_python_core STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN serrate PROTECT_STACK NOSTRIP ${sources})
get_target_property(nanobind_library serrate_python_core LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX "^nanobind")
target_compile_options(${nanobind_library} PRIVATE -w)
target_compile_definitions(serrate_python_core PRIVATE SERRATE_VERSION="${PROJECT_VERSION}")
target_link_libraries(serrate_python_core PRIVATE serrate_internals serrate::arrow_files serrate_root ${CMAKE_DL_LIBS})
# One translation unit parses nanobind's and the engine's headers once.
set_target_properties(serrate_python_core PROPERTIES OUTPUT_NAME _core UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Never built: it gives clang-tidy and editors a compile command for each file.
add_library(serrate_python_sources OBJECT EXCLUDE_FROM_ALL ${sources})
target_compile_definitions(serrate_python_sources PRIVATE "$<TARGET_PROPERTY:serrate_python_core,COMPILE_DEFINITIONS>")
target_link_libraries(serrate_python_sources PRIVATE "$<TARGET_PROPERTY:serrate_python_core,LINK_LIBRARIES>")

set_target_properties(serrate_python_core PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${package}" INSTALL_RPATH "$ORIGIN/lib")

file(GLOB scripts CONFIGURE_DEPENDS serrate/*.py serrate/*.pyi serrate/py.typed)
set(subpackages _behaviors _interchange _remote _root _stream hist random vectors)
list(TRANSFORM subpackages PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/serrate/")
file(GLOB links "${package}/*.py")
file(REMOVE ${links} "${package}/py.typed")
file(MAKE_DIRECTORY "${package}")
foreach(path IN LISTS scripts subpackages ITEMS "${PROJECT_BINARY_DIR}/bin" "${PROJECT_BINARY_DIR}/lib")
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK "${path}" "${package}/${name}" SYMBOLIC)
endforeach()

set(describe "${Python_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/describe_operations.py"
             "$<TARGET_FILE:serrate_python_core>")
add_custom_command(OUTPUT "${package}/_operations.pyi" COMMAND ${describe} "${package}/_operations.pyi"
  DEPENDS serrate_python_core serrate describe_operations.py)
# Rewrites the tables of functions in the source tree.
add_custom_target(serrate_docs COMMAND ${describe} "${PROJECT_SOURCE_DIR}/docs/operations.md"
  DEPENDS serrate_python_core serrate)
add_custom_target(serrate_python ALL DEPENDS "${package}/_operations.pyi")
add_dependencies(serrate_python serrate_python_core serrate_arrow_formats)
add_dependencies(serrate_product serrate_python)

# Only a wheel asks for this component.
install(TARGETS serrate_python_core LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${scripts} "${package}/_operations.pyi" DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY ${subpackages} DESTINATION . COMPONENT python EXCLUDE_FROM_ALL PATTERN __pycache__ EXCLUDE)
install(CODE "set(CMAKE_NM [[${CMAKE_NM}]])\nset(CMAKE_STRIP [[${CMAKE_STRIP}]])"
        SCRIPT carry_libraries.cmake COMPONENT python EXCLUDE_FROM_ALL)
