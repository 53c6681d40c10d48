find_package(Threads REQUIRED)

# Optimised in every configuration, so that the tests compare vector code with scalar code.
add_library(serrate-math-functions STATIC functions.cpp)
target_link_libraries(serrate-math-functions PUBLIC serrate::abi)
target_compile_options(serrate-math-functions PRIVATE -O3 -fno-math-errno -fno-trapping-math)

add_executable(serrate-math-tests accuracy_test.cpp exactness_test.cpp samples.cpp)
target_link_libraries(serrate-math-tests PRIVATE serrate-math-functions GTest::gtest_main mpfr)
add_test(NAME math COMMAND serrate-math-tests)

add_executable(serrate-math-sweep EXCLUDE_FROM_ALL sweep.cpp)
target_link_libraries(serrate-math-sweep PRIVATE serrate-math-functions Threads::Threads)
target_compile_options(serrate-math-sweep PRIVATE -O3)
