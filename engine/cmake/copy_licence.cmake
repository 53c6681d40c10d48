# Puts other projects' licences into an installed tree. It is included while installing, or run for one shared library:
#   cmake -DPREFIX=FOLDER -DLIBRARY=FILE -P copy_licence.cmake
cmake_policy(VERSION 3.25)

# The copyright file of the Debian package that holds PATH, and the licences that it refers to.
function(serrate_debian_licence path result)
  file(REAL_PATH "${path}" real)
  # dpkg knows some files of /usr/lib only as /lib.
  string(REGEX REPLACE "^/usr/" "/" short "${real}")
  execute_process(COMMAND dpkg-query --search "${real}" "${short}" OUTPUT_VARIABLE owners ERROR_QUIET)
  string(REGEX MATCH "^[^:,]+" package "${owners}")
  set(copyright "/usr/share/doc/${package}/copyright")
  set(files "")
  if(package AND EXISTS "${copyright}")
    file(READ "${copyright}" text)
    string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" common "${text}")
    list(REMOVE_DUPLICATES common)
    file(GLOB files "${copyright}" ${common})
  endif()
  set(${result} "${files}" PARENT_SCOPE)
endfunction()

# The nearest licence files above PATH, where a prefix, a toolkit or a Python environment keeps them.
function(serrate_nearby_licence name path result)
  file(REAL_PATH "${path}" folder)
  file(REAL_PATH "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../.." checkout)
  set(files "")
  while(NOT files AND NOT folder STREQUAL "/" AND NOT folder STREQUAL checkout)
    file(GLOB files LIST_DIRECTORIES false "${folder}/LICENSE*" "${folder}/EULA.txt"
         "${folder}/share/doc/${name}/LICENSE*" "${folder}/share/licenses/${name}/*"
         "${folder}/${name}-*.dist-info/licenses/*" "${folder}/dist-info/*${name}-*.dist-info/licenses/*")
    cmake_path(GET folder PARENT_PATH folder)
  endwhile()
  set(${result} "${files}" PARENT_SCOPE)
endfunction()

# Copies the licence of the project that PATH belongs to. If PATH is a header, its opening notice comes too.
function(serrate_copy_licence prefix name path)
  set(folder "${prefix}/share/serrate/licenses/${name}")
  serrate_debian_licence("${path}" files)
  if(NOT files)
    serrate_nearby_licence("${name}" "${path}" files)
  endif()
  file(MAKE_DIRECTORY "${folder}")
  foreach(source IN LISTS files)
    cmake_path(GET source FILENAME leaf)
    file(COPY_FILE "${source}" "${folder}/${leaf}")
  endforeach()
  set(notice "")
  if(path MATCHES "\\.(h|hpp|cuh)$" AND EXISTS "${path}")
    file(READ "${path}" text LIMIT 8000)
    string(REGEX MATCH "^.*Copyright[^#]*" notice "${text}")
  endif()
  if(notice)
    file(WRITE "${folder}/header-notice.txt" "${notice}")
  elseif(NOT files)
    message(WARNING "No licence was found for ${path}. Put it in ${folder} before passing this tree on.")
  endif()
endfunction()

function(serrate_copy_library_licence prefix library)
  cmake_path(GET library STEM name)
  string(REGEX REPLACE "^lib" "" name "${name}")
  serrate_copy_licence("${prefix}" "${name}" "${library}")
endfunction()

if(DEFINED LIBRARY AND CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
  serrate_copy_library_licence("${PREFIX}" "${LIBRARY}")
endif()
