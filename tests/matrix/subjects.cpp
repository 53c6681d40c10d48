#include "subjects.hpp"

#include <serrate/backend.hpp>
#include <serrate/error.hpp>
#include <sstream>

#include "loader.hpp"

namespace serrate::matrix {
namespace {

struct Settings {
  std::string plugin;
  int device = 0;
  int threads = 0;
  std::string variant;
};

// Takes a name that serrate::Backend has accepted.
Settings read_settings(const std::string& name) {
  Settings settings;
  std::istringstream stream(name);
  std::getline(stream, settings.plugin, ':');
  for (std::string part; std::getline(stream, part, ',');) {
    const std::string value = part.substr(part.find('=') + 1);
    if (part.starts_with("variant=")) {
      settings.variant = value;
    } else {
      (part.starts_with("threads=") ? settings.threads : settings.device) = std::stoi(value);
    }
  }
  return settings;
}

Subject open_subject(const Plugin& plugin, const Settings& settings) {
  std::string name = settings.plugin;
  const auto append = [&](const std::string& setting) { name += (name == settings.plugin ? ":" : ",") + setting; };
  if (settings.device != 0) append(std::to_string(settings.device));
  if (settings.threads != 0) append("threads=" + std::to_string(settings.threads));
  if (!settings.variant.empty()) append("variant=" + settings.variant);

  const serrate_context_options options{sizeof options, settings.device, settings.threads,
                                        settings.variant.empty() ? nullptr : settings.variant.c_str()};
  Subject subject{name, &plugin.table, nullptr};
  serrate_error error{};
  if (plugin.table.create_context(&options, &subject.context, &error) != SERRATE_OK) {
    throw Error(ErrorKind::backend, "cannot start " + name + ": " + error.message);
  }
  return subject;
}

}  // namespace

BackendUnderTest open_backend(const std::string& name) {
  BackendUnderTest backend{name};
  try {
    const Settings given = read_settings(Backend(name).name());
    const Plugin& plugin = find_plugin(given.plugin);
    const PluginInfo info = probe(plugin);
    const bool has_variants = !info.variants.empty();
    const bool vary_threads = has_variants && given.threads == 0 && plugin.table.memory_space == SERRATE_MEMORY_HOST;
    backend.detail = info.detail;
    for (const std::string& variant :
         has_variants&& given.variant.empty() ? info.variants : std::vector{given.variant}) {
      for (const int threads : vary_threads ? std::vector{1, 2, 7} : std::vector{given.threads}) {
        backend.subjects.push_back(open_subject(plugin, {given.plugin, given.device, threads, variant}));
      }
    }
  } catch (const Error& error) {
    backend.subjects.clear();
    backend.detail = error.what();
  }
  return backend;
}

}  // namespace serrate::matrix
