# Makes the imported target serrate_arrow: Arrow's and Parquet's C++ libraries, from the system where CMake finds
# them, otherwise from the pyarrow wheel in SERRATE_VENV.

set(lowest_arrow 25.0)
add_library(serrate_arrow INTERFACE IMPORTED)

# A wheel always carries pyarrow's, which need no other libraries.
if(NOT SKBUILD)
  find_package(Arrow CONFIG QUIET)
endif()
if(Arrow_FOUND AND Arrow_VERSION VERSION_GREATER_EQUAL lowest_arrow)
  find_package(Parquet CONFIG QUIET HINTS "${Arrow_DIR}/..")
endif()
if(TARGET Parquet::parquet_shared)
  message(STATUS "Using Arrow ${Arrow_VERSION} from ${Arrow_DIR}")
  target_link_libraries(serrate_arrow INTERFACE Parquet::parquet_shared Arrow::arrow_shared)
  return()
endif()

if(SKBUILD)
  # It is not imported, so it may be one for another Python.
  set(code "from importlib import util; print(*util.find_spec('pyarrow').submodule_search_locations, end='')")
  execute_process(COMMAND "${Python_EXECUTABLE}" -c "${code}" OUTPUT_VARIABLE wheel ERROR_QUIET)
else()
  file(GLOB wheel "${SERRATE_VENV}/lib/python3*/site-packages/pyarrow")
endif()
if(NOT EXISTS "${wheel}/include/arrow/util/config.h")
  message(FATAL_ERROR "Serrate needs the C++ libraries of Arrow and Parquet, ${lowest_arrow} or later, and found them "
                      "neither on the system nor in ${SERRATE_VENV}. Run ./dev build, which takes them from the "
                      "pyarrow wheel, or add their prefix to CMAKE_PREFIX_PATH. For a wheel, pip install pyarrow.")
endif()
# Another pyarrow has other file names.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${wheel}/include/arrow/util/config.h")
file(STRINGS "${wheel}/include/arrow/util/config.h" wheel_version REGEX "define ARROW_VERSION_STRING")
string(REGEX MATCH "[0-9.]+" wheel_version "${wheel_version}")
if(wheel_version VERSION_LESS lowest_arrow)
  message(FATAL_ERROR "Serrate needs pyarrow ${lowest_arrow} or later, but ${SERRATE_VENV} has ${wheel_version}. "
                      "./dev build upgrades it.")
endif()
message(STATUS "Using Arrow ${wheel_version} from ${wheel}")

file(GLOB wheel_libraries "${wheel}/libarrow.so.*" "${wheel}/libparquet.so.*")
target_include_directories(serrate_arrow INTERFACE "${wheel}/include")
file(MAKE_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
foreach(library IN LISTS wheel_libraries)
  # Links in lib/ put the libraries where an installed tree has them.
  cmake_path(GET library FILENAME name)
  file(CREATE_LINK "${library}" "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}" SYMBOLIC)
  target_link_libraries(serrate_arrow INTERFACE "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}")
endforeach()
# An installed tree must outlive the Python environment.
install(FILES ${wheel_libraries} DESTINATION lib COMPONENT arrow)
