#include <fmt/format.h>

#include <serrate/backend.hpp>
#include <serrate/value.hpp>

#include "base/text.hpp"
#include "cli/commands.hpp"

namespace serrate::cli {

void list_backends(bool as_json) {
  const std::vector<PluginInfo> plugins = backends();
  if (as_json) {
    Value::List rows;
    for (const PluginInfo& plugin : plugins) {
      rows.emplace_back(Value::Record{{"name", plugin.name},
                                      {"usable", plugin.usable},
                                      {"detail", plugin.detail},
                                      {"variants", Value::List(plugin.variants.begin(), plugin.variants.end())},
                                      {"path", plugin.path},
                                      {"compiles", plugin.compiles},
                                      {"compiler", plugin.compiler}});
    }
    fmt::print("{}\n", to_json(rows));
    return;
  }
  if (plugins.empty()) throw std::runtime_error("there is no plugin beside the library or in SERRATE_PLUGIN_PATH");
  std::size_t width = 0;
  for (const PluginInfo& plugin : plugins) width = std::max(width, plugin.name.size());
  for (const PluginInfo& plugin : plugins) {
    fmt::print("{:{}}  {:10}  {}\n{:{}}{}\n", printable(plugin.name), width, plugin.usable ? "usable" : "not usable",
               printable(plugin.detail), "", width + 14, printable(plugin.path));
    if (plugin.compiler.empty()) continue;
    fmt::print("{:{}}{} {}\n", "", width + 14,
               plugin.compiles ? "compiles kernels with" : "interprets only:", printable(plugin.compiler));
  }
}

}  // namespace serrate::cli
