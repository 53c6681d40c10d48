# Copies into an installed package the libraries that it needs, apart from Arrow's, which come with pyarrow, and those
# that belong to the machine that runs it. Each comes with its licence.
include("${CMAKE_CURRENT_LIST_DIR}/../cmake/copy_licence.cmake")
set(prefix "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
file(GLOB programs "${prefix}/bin/*")
file(GLOB modules "${prefix}/*.so" "${prefix}/lib/libserrate_arrow_formats.so" "${prefix}/lib/serrate/plugins/*.so")
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} MODULES ${modules} RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread|resolv|util|z|gcc_s|stdc\\+\\+|cuda|arrow|parquet)\\.so")
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  if(NOT EXISTS "${prefix}/lib/${name}")
    file(REAL_PATH "${library}" real)
    file(COPY_FILE "${real}" "${prefix}/lib/${name}")
    serrate_copy_library_licence("${prefix}" "${library}")
  endif()
endforeach()
