// The parts of a backend's name, such as "cuda:1" or "cpu:threads=2,memory=512MiB".
#pragma once

#include <serrate/plugin.h>

#include <cstdint>
#include <string>

namespace serrate {

struct BackendSettings {
  std::string plugin;
  int device = 0;
  int threads = 0;
  std::string variant;
  /// "abi=1.0": the engine ignores the plugin's optional entries.
  bool is_abi_1_0 = false;
  /// In bytes, or 0 for no limit.
  std::int64_t memory = 0;

  /// One spelling for each backend, so that "cuda:0" is "cuda".
  std::string name() const;
  /// The result points into this object.
  serrate_context_options options() const;
};

/// Throws if a setting is unknown or out of range.
BackendSettings parse_backend_name(const std::string& name);

}  // namespace serrate
