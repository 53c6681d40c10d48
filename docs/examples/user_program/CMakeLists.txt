# A program that uses an installed Serrate:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/pairs events.parquet
cmake_minimum_required(VERSION 3.25)
project(pairs LANGUAGES CXX)

find_package(serrate 0.1 REQUIRED)
add_executable(pairs pairs.cpp)
target_link_libraries(pairs PRIVATE serrate::serrate serrate::arrow_files)
