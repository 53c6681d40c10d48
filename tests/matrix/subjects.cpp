#include "subjects.hpp"

#include <fmt/format.h>

#include <serrate/backend.hpp>
#include <serrate/error.hpp>

#include "runtime/device/backend_name.hpp"
#include "runtime/device/loader.hpp"

namespace serrate::matrix {
namespace {

Subject open_subject(const Plugin& plugin, const BackendSettings& settings) {
  const std::string name = settings.name();
  const serrate_context_options options = settings.options();
  Subject subject{name, &(settings.is_abi_1_0 ? as_abi_1_0(plugin) : plugin).table, nullptr, settings.threads};
  serrate_error error{};
  if (plugin.table.create_context(&options, &subject.context, &error) != SERRATE_OK) {
    throw Error(ErrorKind::backend, "cannot start " + name + ": " + error.message);
  }
  return subject;
}

}  // namespace

std::span<const Subject> BackendUnderTest::subjects_for(const Case& tested, bool full) const {
  // "abi=1.0" changes only what the engine does, so a case that calls kernels itself leaves that subject out.
  if (tested.level == Level::kernel) return std::span(subjects).first(subjects.size() - (ends_with_abi_1_0 ? 1 : 0));
  // Without --full an operation has a few thousand items, so its kernels seldom use threads.
  if (full || tested.runs_alone) return subjects;
  return by_mode.at(static_cast<int>(tested.mode) - static_cast<int>(Mode::materialized));
}

BackendUnderTest open_backend(const std::string& name) {
  BackendUnderTest backend{name};
  try {
    const BackendSettings given = parse_backend_name(Backend(name).name());
    const Plugin& plugin = find_plugin(given.plugin);
    const PluginInfo info = probe(plugin);
    const bool has_variants = !info.variants.empty();
    const bool vary_threads = has_variants && given.threads == 0 && plugin.table.memory_space == SERRATE_MEMORY_HOST;
    backend.detail = fmt::format("{}; ABI {}.{}", info.detail, plugin.table.abi_major, plugin.table.abi_minor);
    for (const std::string& variant :
         has_variants&& given.variant.empty() ? info.variants : std::vector{given.variant}) {
      for (const int threads : vary_threads ? std::vector{1, 2, 7} : std::vector{given.threads}) {
        BackendSettings settings = given;
        settings.threads = threads;
        settings.variant = variant;
        backend.subjects.push_back(open_subject(plugin, settings));
      }
    }
    if (backend.subjects.front().table->download_together != nullptr) {
      BackendSettings lowered = given;
      lowered.is_abi_1_0 = true;
      backend.subjects.push_back(open_subject(plugin, lowered));
      backend.ends_with_abi_1_0 = true;
    }
    for (std::size_t k = 0; k < backend.subjects.size(); ++k) {
      const bool is_shared_out = vary_threads && backend.subjects[k].threads != 0;
      for (std::size_t mode = 0; mode < 3; ++mode) {
        if (!is_shared_out || (k / 3 + k) % 3 == mode) backend.by_mode[mode].push_back(backend.subjects[k]);
      }
    }
  } catch (const Error& error) {
    backend.subjects.clear();
    backend.detail = error.what();
  }
  return backend;
}

const Subject& open_reference() {
  // No plugin's name has a hyphen.
  const std::string alias = "serrate-reference";
  serve_installed("reference", alias);
  // Never destroyed, so that a leak checker still finds its context at exit.
  static const auto& reference = *new BackendUnderTest(open_backend(alias));
  if (reference.subjects.empty()) throw Error(ErrorKind::backend, reference.detail);
  return reference.subjects.front();
}

}  // namespace serrate::matrix
