#include "runtime/device/loader.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>
#include <serrate/error.hpp>
#include <set>
#include <sstream>

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>

#include "base/resources.hpp"
#include "base/text.hpp"
#include "runtime/device/elf_check.hpp"

namespace serrate {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFilePrefix = "serrate_";
constexpr std::string_view kOutOfMemory = "out of host memory";

// A file that was tried: a plugin, or the reason that it is none.
struct Candidate {
  Plugin plugin;
  std::string rejection;
};

struct Registry {
  std::mutex mutex;
  std::map<std::string, Candidate> files;
  std::vector<std::string> explicit_paths;
  std::map<std::string, const Plugin*> serving;
  std::map<std::string, Plugin> aliases;
  std::map<const Plugin*, Plugin> at_abi_1_0;
};

// Never destroyed: arrays with static lifetime still release memory through their plugins during exit.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) {
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

bool is_valid_name(const char* name) {
  return name != nullptr && *name != '\0' &&
         std::strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == std::strlen(name);
}

// Returns why the table is refused, or nothing.
std::string adopt_table(const serrate_plugin_table* table, Plugin& plugin) {
  if (table == nullptr || table->size < offsetof(serrate_plugin_table, name)) return "it returned no table";
  if (table->abi_major != SERRATE_ABI_MAJOR) {
    return fmt::format("it was built for ABI version {}.{} and this Serrate has {}.{}; rebuild it", table->abi_major,
                       table->abi_minor, SERRATE_ABI_MAJOR, SERRATE_ABI_MINOR);
  }
  serrate_plugin_table& copy = plugin.table;
  std::memcpy(&copy, table, std::min(table->size, sizeof copy));
  if (!is_valid_name(copy.name)) return "its name is not made of lower-case letters, digits and underscores";
  if (!copy.probe || !copy.create_context || !copy.destroy_context || !copy.allocate || !copy.release || !copy.copy ||
      !copy.synchronize || !copy.memory_stats || !copy.trim || !copy.set_cancelled) {
    return "its table lacks a context or memory function";
  }
  plugin.name = copy.name;
  return {};
}

// Boost.DLL puts the system loader's words in brackets.
std::string explain_failure(const std::string& path, std::string_view text) {
  if (const std::size_t bracket = text.find("(dlerror"); bracket != std::string_view::npos) {
    const std::size_t start = text.find(": ", bracket) + 2;
    text = text.substr(start, text.rfind(')') - start);
  }
  // Without a limit, these words mean a file system that forbids running code.
  const bool could_not_map =
      text.ends_with("failed to map segment from shared object") || text.ends_with("cannot map zero-fill pages");
  if (!could_not_map || !resources::has_memory_limit()) return std::string(text);
  std::error_code unknown;
  return fmt::format("{}, asking for about {} bytes and the libraries that it needs ({})", kOutOfMemory,
                     fs::file_size(path, unknown), text);
}

std::string open_file(Plugin& plugin) {
  if (std::string problem = check_shared_library(plugin.path); !problem.empty()) return problem;
  try {
    const auto keep_loaded = static_cast<boost::dll::load_mode::type>(RTLD_NODELETE);
    const boost::dll::shared_library library(plugin.path, boost::dll::load_mode::rtld_now | keep_loaded);
    if (!library.has("serrate_plugin")) return "it does not export serrate_plugin()";
    return adopt_table(library.get<const serrate_plugin_table*()>("serrate_plugin")(), plugin);
  } catch (const std::exception& failure) {
    return explain_failure(plugin.path, failure.what());
  }
}

const Candidate& load_file(Registry& state, const fs::path& path) {
  std::error_code unresolved;
  const fs::path real = fs::canonical(path, unresolved);
  const std::string key = (unresolved ? fs::absolute(path) : real).string();
  const auto [entry, fresh] = state.files.try_emplace(key);
  Candidate& candidate = entry->second;
  if (fresh || !candidate.rejection.empty()) {
    candidate.plugin = {.name = name_from_path(path), .path = key};
    candidate.rejection = open_file(candidate.plugin);
  }
  return candidate;
}

const fs::path& installed_folder() {
  static const fs::path folder = fs::absolute(boost::dll::this_line_location()).parent_path() / "serrate/plugins";
  return folder;
}

// In order of precedence. An entry of SERRATE_PLUGIN_PATH is a folder or a file; empty ones are dropped, so the working
// directory is never searched by accident.
std::vector<fs::path> plugin_files(const Registry& state) {
  const char* variable = std::getenv("SERRATE_PLUGIN_PATH");
  std::vector<std::string> places = split(variable == nullptr ? "" : variable, ':');
  places.push_back(installed_folder().string());

  std::vector<fs::path> files(state.explicit_paths.begin(), state.explicit_paths.end());
  for (const std::string& place : places) {
    std::error_code unreadable;
    if (fs::is_regular_file(place, unreadable)) files.emplace_back(place);
    std::set<fs::path> found;
    for (const fs::directory_entry& entry : fs::directory_iterator(place, unreadable)) {
      if (entry.path().extension() == ".so") found.insert(entry.path());
    }
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

void describe_compiler(const Plugin& plugin, PluginInfo& info) {
  serrate_probe result{.size = sizeof result};
  serrate_error error{};
  info.compiles = plugin.table.probe_compiler(&result, &error) == SERRATE_OK;
  info.compiler = info.compiles ? text_of(result.description) : text_of(error.message);
}

}  // namespace

std::vector<std::string> plugin_paths() {
  const std::scoped_lock lock(registry().mutex);
  const std::vector<fs::path> files = plugin_files(registry());
  return {files.begin(), files.end()};
}

std::string name_from_path(const std::string& path) {
  const std::string stem = fs::path(path).stem().string();
  return stem.starts_with(kFilePrefix) ? stem.substr(kFilePrefix.size()) : stem;
}

std::string name_in_file(const std::string& path) {
  const std::scoped_lock lock(registry().mutex);
  return load_file(registry(), path).plugin.name;
}

const Plugin& find_plugin(const std::string& name) {
  Registry& state = registry();
  const std::scoped_lock lock(state.mutex);
  if (const auto found = state.serving.find(name); found != state.serving.end()) return *found->second;

  std::vector<std::string> known;
  std::string rejections;
  for (const fs::path& file : plugin_files(state)) {
    // A file named in the usual way for another backend need not be opened.
    const bool conventional = file.filename().string().starts_with(kFilePrefix);
    if (conventional && name_from_path(file) != name && !state.files.contains(file.string())) {
      known.push_back(name_from_path(file));
      continue;
    }
    const Candidate& candidate = load_file(state, file);
    if (candidate.rejection.empty()) {
      if (candidate.plugin.name == name) return *(state.serving[name] = &candidate.plugin);
      known.push_back(candidate.plugin.name);
    } else if (candidate.plugin.name == name) {
      if (candidate.rejection.starts_with(kOutOfMemory)) {
        throw Error(ErrorKind::memory, fmt::format("cannot load backend {}: {}", quote(name), candidate.rejection));
      }
      rejections += fmt::format(": {} is not a usable plugin: {}", candidate.plugin.path, candidate.rejection);
    }
  }
  if (!rejections.empty()) {
    throw Error(ErrorKind::backend, fmt::format("cannot load backend {}{}", quote(name), rejections));
  }
  std::sort(known.begin(), known.end());
  known.erase(std::unique(known.begin(), known.end()), known.end());
  throw Error(ErrorKind::backend, fmt::format("no backend {}", not_among(name, known)));
}

void serve_installed(const std::string& name, const std::string& alias) {
  Registry& state = registry();
  const std::scoped_lock lock(state.mutex);
  const auto& [plugin, rejection] = load_file(state, installed_folder() / fmt::format("{}{}.so", kFilePrefix, name));
  if (!rejection.empty()) {
    throw Error(ErrorKind::backend, fmt::format("{} is not a usable plugin: {}", printable(plugin.path), rejection));
  }
  state.serving[alias] = &state.aliases.try_emplace(alias, Plugin{alias, plugin.path, plugin.table}).first->second;
}

const Plugin& as_abi_1_0(const Plugin& plugin) {
  Plugin older{plugin.name, plugin.path};
  std::memcpy(&older.table, &plugin.table, offsetof(serrate_plugin_table, has_op));
  const std::scoped_lock lock(registry().mutex);
  return registry().at_abi_1_0.try_emplace(&plugin, std::move(older)).first->second;
}

PluginInfo probe(const Plugin& plugin) {
  serrate_probe result{.size = sizeof result};
  serrate_error error{};
  const bool usable = plugin.table.probe(&result, &error) == SERRATE_OK;
  return {plugin.name, plugin.path, usable, usable ? text_of(result.description) : text_of(error.message),
          split(text_of(result.variants), ',')};
}

std::vector<PluginInfo> backends() {
  Registry& state = registry();
  const std::scoped_lock lock(state.mutex);
  std::vector<PluginInfo> infos;
  std::map<std::string, const Plugin*> serving = state.serving;
  std::set<const Candidate*> seen;
  for (const fs::path& file : plugin_files(state)) {
    const Candidate& candidate = load_file(state, file);
    const Plugin& plugin = candidate.plugin;
    if (!seen.insert(&candidate).second) continue;
    if (!candidate.rejection.empty()) {
      infos.push_back({plugin.name, plugin.path, false, "not a usable plugin: " + candidate.rejection});
    } else if (const Plugin* first = serving.try_emplace(plugin.name, &plugin).first->second; first != &plugin) {
      infos.push_back({plugin.name, plugin.path, false, "hidden by " + first->path});
    } else {
      infos.push_back(probe(plugin));
      if (infos.back().usable && plugin.table.probe_compiler != nullptr) describe_compiler(plugin, infos.back());
    }
  }
  return infos;
}

std::string load_plugin(const std::string& path) {
  Registry& state = registry();
  const std::scoped_lock lock(state.mutex);
  const Candidate& candidate = load_file(state, path);
  const Plugin& plugin = candidate.plugin;
  if (!candidate.rejection.empty()) {
    throw Error(ErrorKind::backend, fmt::format("{} is not a usable plugin: {}", printable(path), candidate.rejection));
  }
  if (const Plugin* first = state.serving.try_emplace(plugin.name, &plugin).first->second; first != &plugin) {
    throw Error(ErrorKind::backend, fmt::format("cannot load {}: backend {} already comes from {}", printable(path),
                                                quote(plugin.name), first->path));
  }
  state.explicit_paths.push_back(plugin.path);
  return plugin.name;
}

}  // namespace serrate
