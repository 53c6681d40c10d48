#include <serrate/plugin.h>

#ifndef SERRATE_NO_EXPORT
const serrate_plugin_table* serrate_plugin() {
  static const serrate_plugin_table table{.size = sizeof table, .abi_major = SERRATE_ABI_MAJOR + 1, .name = "future"};
  return &table;
}
#endif
