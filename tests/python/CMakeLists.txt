# Files that are not usable plugins, each for its own reason.
foreach(fault wrong_version no_export)
  add_library(serrate_test_${fault} MODULE bad_plugin.cpp)
  set_target_properties(serrate_test_${fault} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/test")
  target_link_libraries(serrate_test_${fault} PRIVATE serrate::abi)
endforeach()
target_compile_definitions(serrate_test_no_export PRIVATE SERRATE_NO_EXPORT)

# Two parts of the C++ interface for ctypes, and a library to preload.
foreach(name arrow_echo parquet_writer no_tmpfile)
  add_library(serrate_test_${name} MODULE ${name}.cpp)
  set_target_properties(serrate_test_${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/test" INSTALL_RPATH "$ORIGIN/..")
endforeach()
target_link_libraries(serrate_test_arrow_echo PRIVATE serrate::serrate)
target_link_libraries(serrate_test_parquet_writer PRIVATE serrate::arrow_files)

set(backends reference,cpu)
if(TARGET serrate_plugin_kokkos)
  string(APPEND backends ,kokkos)
endif()
file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" test_*.py module/test_*.py module/files/test_*.py
     module/physics/test_*.py)
if(NOT TARGET serrate_python)
  list(FILTER modules EXCLUDE REGEX "^module/")
endif()
function(serrate_add_pytest name)
  add_test(NAME ${name} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMAND "${SERRATE_VENV_PYTHON}" -B -m pytest -q -p no:cacheprovider "--prefix=${PROJECT_BINARY_DIR}"
            --backends=${backends} ${ARGN})
endfunction()
foreach(module IN LISTS modules)
  string(REGEX REPLACE "test_(.*)\\.py$" "\\1" name python.${module})
  string(REPLACE "/" "." name ${name})
  serrate_add_pytest(${name} -m "not long" tests/python/${module})
endforeach()
list(TRANSFORM modules PREPEND tests/python/)
serrate_add_pytest(python.long -m long ${modules})
set_tests_properties(python.long PROPERTIES LABELS long TIMEOUT 3600)
# Every test in this one needs the test data.
set_tests_properties(python.events PROPERTIES SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in")
if(TARGET serrate_python)
  set_tests_properties(python.module.compiling python.module.gpu PROPERTIES SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in")
  set_tests_properties(python.module.wheel PROPERTIES LABELS long TIMEOUT 3600)
endif()
if(SERRATE_HAVE_CUDA)
  set_tests_properties(python.program PROPERTIES ENVIRONMENT SERRATE_BUILT_CUDA=1)
endif()
