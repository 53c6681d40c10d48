# Copies into an installed package the libraries that it needs, with their licences, apart from those that belong to the
# machine that runs it. Each gets a name of its own, since the loader takes two libraries of one name to be the same,
# and pyarrow or Numba may bring other versions into the process.
include("${CMAKE_CURRENT_LIST_DIR}/../cmake/copy_licence.cmake")
find_program(patchelf_program patchelf REQUIRED)
function(serrate_patchelf)
  execute_process(COMMAND "${patchelf_program}" ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(prefix "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
file(GLOB programs "${prefix}/bin/*" "${prefix}/lib/serrate/serrate-*")
file(GLOB modules "${prefix}/*.so" "${prefix}/lib/libserrate*.so" "${prefix}/lib/serrate/plugins/*.so")
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} MODULES ${modules} RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^libserrate"
                      "^lib(c|m|mvec|dl|rt|pthread|resolv|util|z|gcc_s|stdc\\+\\+|cuda|amdhip64)\\.so")

set(renames "")
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  string(REGEX REPLACE "^lib" "libserrate-" private "${name}")
  execute_process(COMMAND "${CMAKE_STRIP}" -o "${prefix}/lib/${private}" "${library}" COMMAND_ERROR_IS_FATAL ANY)
  serrate_patchelf(--set-soname ${private} "${prefix}/lib/${private}")
  list(APPEND renames --replace-needed ${name} ${private})
  list(APPEND modules "${prefix}/lib/${private}")
  if(EXISTS "${prefix}/lib/${name}")
    file(REMOVE "${prefix}/lib/${name}")
  else()
    serrate_copy_library_licence("${prefix}" "${library}")
  endif()
endforeach()

foreach(file IN LISTS programs modules)
  serrate_patchelf(${renames} "${file}")
  # A wheel for other machines names no folder of this one.
  if(DEFINED ENV{AUDITWHEEL_PLAT} OR file MATCHES "/libserrate-[^/]*$")
    cmake_path(GET file PARENT_PATH folder)
    file(RELATIVE_PATH to_libraries "${folder}" "${prefix}/lib")
    serrate_patchelf(--force-rpath --set-rpath "$ORIGIN/${to_libraries}" "${file}")
  endif()
endforeach()

# Arrow's symbols are renamed too: its versions are not compatible, and another may be loaded with RTLD_GLOBAL, as ROOT
# loads its libraries. The standard library's templates keep their names.
file(GLOB arrow "${prefix}/lib/libserrate-arrow.so.*" "${prefix}/lib/libserrate-parquet.so.*")
execute_process(COMMAND "${CMAKE_NM}" --dynamic --defined-only --portability ${arrow}
                OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\n[A-Za-z0-9_]+ [A-Za-z] " symbols "${listing}")
list(TRANSFORM symbols REPLACE "^\n([^ ]+) . $" "\\1")
list(FILTER symbols EXCLUDE REGEX "^_Z[A-Z]*(S[tsaiod]|9__gnu_cxx)")
list(REMOVE_DUPLICATES symbols)
list(TRANSFORM symbols REPLACE ".+" "\\0 serrate_\\0\n")
file(WRITE "${prefix}/symbols" ${symbols})
serrate_patchelf(--rename-dynamic-symbols "${prefix}/symbols" ${arrow} "${prefix}/lib/libserrate_arrow_formats.so")
file(REMOVE "${prefix}/symbols")
