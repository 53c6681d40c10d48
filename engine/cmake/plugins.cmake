# What a plugin may depend on, and how one is built.

# The kernel ABI and its SDK, with the flags that identical bits depend on.
add_library(serrate_abi INTERFACE)
add_library(serrate::abi ALIAS serrate_abi)
set_target_properties(serrate_abi PROPERTIES EXPORT_NAME abi)
target_include_directories(serrate_abi INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/engine/abi>" "$<INSTALL_INTERFACE:include>")
target_compile_features(serrate_abi INTERFACE cxx_std_20)
target_compile_options(serrate_abi INTERFACE
  "$<$<COMPILE_LANGUAGE:C,CXX>:-ffp-contract=off;-fno-math-errno;-fno-trapping-math>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;-Xcompiler=-ffp-contract=off,-fno-math-errno,-fno-trapping-math>")

# The program and the plugins, without the tests.
add_custom_target(serrate_product)

set(SERRATE_PLUGIN_DIR "${PROJECT_BINARY_DIR}/lib/serrate/plugins")

# serrate_add_plugin(NAME sources...) makes the target serrate_plugin_NAME, which builds serrate_NAME.so.
function(serrate_add_plugin name)
  set(target serrate_plugin_${name})
  add_library(${target} MODULE ${ARGN})
  set_target_properties(${target} PROPERTIES
    PREFIX ""
    OUTPUT_NAME serrate_${name}
    LIBRARY_OUTPUT_DIRECTORY "${SERRATE_PLUGIN_DIR}"
    INSTALL_RPATH "$ORIGIN/../.."
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    CUDA_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
  target_link_libraries(${target} PRIVATE serrate::abi)
  # A plugin's worker threads may outlive the last handle to it.
  target_link_options(${target} PRIVATE "$<HOST_LINK:LINKER:-znodelete>")
  # No symbol may come from the engine. Sanitizer runtimes do live in the program.
  if(NOT SERRATE_SANITIZE)
    target_link_options(${target} PRIVATE "$<HOST_LINK:LINKER:-zdefs>")
  endif()
  add_dependencies(serrate_product ${target})
  install(TARGETS ${target} LIBRARY DESTINATION lib/serrate/plugins)
endfunction()
