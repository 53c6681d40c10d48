# find_package(serrate) gives three targets, and needs no other package:
#   serrate::serrate      the engine
#   serrate::arrow_files  Parquet and Arrow IPC files, for serrate/files.hpp
#   serrate::abi          serrate/plugin.h and the SDK, with the flags that identical bits depend on, for plugins
include("${CMAKE_CURRENT_LIST_DIR}/serrate-targets.cmake")
