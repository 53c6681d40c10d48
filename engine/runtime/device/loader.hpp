// Finds plugin files and loads them. A loaded plugin is never unloaded.
#pragma once

#include <serrate/plugin.h>

#include <serrate/backend.hpp>
#include <string>

namespace serrate {

struct Plugin {
  std::string name;
  std::string path;
  /// A copy of the plugin's table, with zeros for any entries that it predates.
  serrate_plugin_table table{};
};

/// The plugin that serves `name`, from now on. Throws, listing the alternatives, if there is none.
const Plugin& find_plugin(const std::string& name);

/// Has our own plugin of that name serve `alias`, whatever others of that name there are. Throws if it is unusable.
void serve_installed(const std::string& name, const std::string& alias);

/// A copy without the entries that came after ABI 1.0. It lives as long as the process.
const Plugin& as_abi_1_0(const Plugin& plugin);

PluginInfo probe(const Plugin& plugin);

/// The files that may be plugins, in order of precedence. Opens none.
std::vector<std::string> plugin_paths();

/// The name that a plugin in this file would have by convention.
std::string name_from_path(const std::string& path);

/// Loads the file without probing it. Returns its plugin's name or, if it is none, name_from_path().
std::string name_in_file(const std::string& path);

}  // namespace serrate
