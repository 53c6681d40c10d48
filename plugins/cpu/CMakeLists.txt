serrate_require(TBB ${SERRATE_LOWEST_TBB} libtbb-dev)

serrate_add_plugin(cpu
  columns.cpp compact.cpp context.cpp counting.cpp histogram.cpp interpreter/code.cpp interpreter/machine.cpp
  interpreter/stretches.cpp itemwise.cpp partials.cpp plugin.cpp pool.cpp ranges.cpp reduce.cpp scan.cpp sort.cpp
  variants.cpp)
target_include_directories(serrate_plugin_cpu PRIVATE .)
target_link_libraries(serrate_plugin_cpu PRIVATE TBB::tbb serrate_resources)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # At -O2, GCC otherwise leaves scalar every loop whose length it does not know.
  target_compile_options(serrate_plugin_cpu PRIVATE -fvect-cost-model=dynamic)
endif()

# Compiles the folder vector/ for one instruction set. variants.cpp must check for every extension named here.
function(serrate_add_cpu_variant name)
  set(target serrate_cpu_${name})
  add_library(${target} OBJECT
    vector/gathers.cpp vector/operations.cpp vector/positions.cpp vector/quicksort.cpp vector/rank_sort.cpp
    vector/reducers.cpp vector/selection.cpp vector/stream.cpp vector/sums_of_products.cpp vector/table.cpp)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_compile_definitions(${target} PRIVATE SERRATE_SDK_TARGET=${name})
  target_compile_options(${target} PRIVATE "$<$<NOT:$<CONFIG:Debug>>:-O3>" ${ARGN})
  target_link_libraries(${target} PRIVATE serrate::abi)
  target_link_libraries(serrate_plugin_cpu PRIVATE ${target})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(avx2 -mavx2 -mfma -mbmi -mbmi2)
  serrate_add_cpu_variant(avx2 ${avx2})
  serrate_add_cpu_variant(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Scheduling before registers are allocated interleaves the vectors of an elementary function, which makes it up
    # to 1.4 times as fast. AVX2 has too few registers to gain.
    set(interleave -fschedule-insns -fsched-pressure --param=sched-pressure-algorithm=2)
    set_property(SOURCE vector/operations.cpp PROPERTY
      COMPILE_OPTIONS "$<$<STREQUAL:$<TARGET_PROPERTY:NAME>,serrate_cpu_avx512>:${interleave}>")
  endif()
endif()
serrate_add_cpu_variant(baseline)
