// Finding backends and choosing one.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace serrate {

class Device;

/// What a backend has done since the process began. Subtract two readings to measure some work.
struct Activity {
  std::map<std::string, std::int64_t> launches;  ///< By kernel name.
  std::int64_t synchronizations = 0;             ///< Times that the host waited for a value.
  std::int64_t bytes_to_backend = 0;
  std::int64_t bytes_to_host = 0;
  std::int64_t bytes_allocated = 0;

  std::int64_t total_launches() const;
  Activity operator-(const Activity& earlier) const;
};

struct MemoryUse {
  std::int64_t in_use = 0;
  std::int64_t peak = 0;  ///< Since the last trim().
  std::int64_t pooled = 0;
};

/// A cheap handle to a running backend, which lives as long as the process.
class Backend {
 public:
  /// A plugin's name, then optionally a colon and comma-separated settings: "cpu", "cuda:1",
  /// "cpu:threads=2,variant=avx2", "cuda:memory=8GB". "auto" is a GPU where one can be used, and otherwise "cpu".
  /// Throws if the backend is unknown or cannot run here.
  Backend(const std::string& name);                          // NOLINT(google-explicit-constructor)
  Backend(const char* name) : Backend(std::string(name)) {}  // NOLINT(google-explicit-constructor)
  explicit Backend(Device& device) : device_(&device) {}

  /// The innermost DefaultBackend of this thread, else the one that SERRATE_BACKEND names, else "cpu".
  Backend();

  const std::string& name() const;
  /// Waits for all work that has been launched.
  void synchronize() const;
  Activity activity() const;
  MemoryUse memory() const;
  /// Returns pooled memory to the system.
  void trim() const;

  bool operator==(const Backend&) const = default;
  Device& device() const { return *device_; }

 private:
  Device* device_;
};

/// Makes a backend this thread's default for as long as it lives.
class DefaultBackend {
 public:
  explicit DefaultBackend(Backend backend);
  ~DefaultBackend();
  DefaultBackend(const DefaultBackend&) = delete;
  DefaultBackend& operator=(const DefaultBackend&) = delete;

 private:
  Device* previous_;
};

struct PluginInfo {
  std::string name;  ///< For a rejected file, the name that it would have had.
  std::string path;
  bool usable = false;
  std::string detail;                 ///< What it runs on, or why it cannot.
  std::vector<std::string> variants;  ///< The code paths that this machine can run, the best first.
  bool compiles = false;              ///< Whether it can compile programs at run time here.
  std::string compiler;               ///< With what, or why not. Empty for a backend that never does.
};

/// Probes every plugin: those loaded by path, those in SERRATE_PLUGIN_PATH, then those beside the library. Of two with
/// one name the first serves. Rejected files are listed with their reason.
std::vector<PluginInfo> backends();

/// Loads the plugin at `path` and returns its backend's name. Throws if the file is no plugin, or if a backend of that
/// name from another file is already running.
std::string load_plugin(const std::string& path);

}  // namespace serrate
