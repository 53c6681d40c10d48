# Programs that use an installed Serrate:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/pairs events.parquet
cmake_minimum_required(VERSION 3.25)
project(pairs LANGUAGES CXX)

find_package(serrate 0.1 REQUIRED)
add_executable(pairs pairs.cpp)
target_link_libraries(pairs PRIVATE serrate::serrate serrate::arrow_files)

add_executable(spans spans.cpp)
target_link_libraries(spans PRIVATE serrate::serrate)

option(WITH_CUDA "Also build spans.cu, which needs CMake 3.25.2" OFF)
if(WITH_CUDA)
  enable_language(CUDA)
  add_executable(spans_cuda spans.cu)
  target_compile_features(spans_cuda PRIVATE cuda_std_20)
  target_link_libraries(spans_cuda PRIVATE serrate::serrate)
endif()
