#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <serrate/backend.hpp>
#include <serrate/error.hpp>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "runtime/device/backend_name.hpp"
#include "runtime/device/device.hpp"
#include "runtime/device/loader.hpp"
#include "runtime/device/running.hpp"

namespace serrate {
namespace {

thread_local Device* scoped_default = nullptr;

// A list that only grows, so that it can be walked while another backend is starting.
struct Running {
  Device* device;
  const Running* earlier;
};
std::atomic<const Running*> latest_running{nullptr};

using Devices = std::map<std::string, Device*>;

Device* start(Devices& devices, const BackendSettings& settings) {
  const std::string canonical = settings.name();
  if (!devices.contains(canonical)) {
    const Plugin& found = find_plugin(settings.plugin);
    const Plugin& plugin = settings.is_abi_1_0 ? as_abi_1_0(found) : found;
    devices.emplace(canonical, new Device(canonical, plugin, settings.options(), settings.memory));
    latest_running = new Running{devices[canonical], latest_running};
  }
  return devices[canonical];
}

// Like any other name, "auto" belongs to a plugin that has it.
bool means_best(const std::string& plugin) {
  if (plugin != "auto") return false;
  try {
    find_plugin(plugin);
    return false;
  } catch (const Error&) {
    return true;
  }
}

Device* start_best(Devices& devices, BackendSettings settings) {
  if (!settings.variant.empty()) {
    throw Error(ErrorKind::backend,
                fmt::format("backend {} names a variant, which only one plugin has; name that plugin instead",
                            quote(settings.name())));
  }
  // On the host, kokkos is slower than cpu.
  for (const char* plugin : {"cuda", "kokkos"}) {
    try {
      settings.plugin = plugin;
      if (find_plugin(plugin).table.memory_space != SERRATE_MEMORY_HOST) return start(devices, settings);
    } catch (const Error&) {
      // `serrate backends` gives the reason.
    }
  }
  settings.plugin = "cpu";
  settings.device = 0;
  return start(devices, settings);
}

Device& open_device(const std::string& name) {
  static std::mutex mutex;
  // Never destroyed, because arrays may outlive any static object.
  static auto& devices = *new Devices;
  const std::scoped_lock lock(mutex);
  if (const auto found = devices.find(name); found != devices.end()) return *found->second;
  const BackendSettings settings = parse_backend_name(name);
  Device* const device = means_best(settings.plugin) ? start_best(devices, settings) : start(devices, settings);
  return *(devices[name] = device);
}

Device& default_device() {
  if (scoped_default != nullptr) return *scoped_default;
  const char* name = std::getenv("SERRATE_BACKEND");
  if (name == nullptr || *name == '\0') return open_device("cpu");
  try {
    return open_device(name);
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("SERRATE_BACKEND: {}", error.what()));
  }
}

}  // namespace

Backend::Backend(const std::string& name) : device_(&open_device(name)) {}
Backend::Backend() : device_(&default_device()) {}

const std::string& Backend::name() const { return device_->name(); }
void Backend::synchronize() const { device_->synchronize(); }
Activity Backend::activity() const { return device_->activity(); }
MemoryUse Backend::memory() const { return device_->memory(); }
void Backend::trim() const {
  device_->trim();
  empty_host_pool();
}

std::vector<Backend> running_backends() {
  std::vector<Backend> running;
  for (const Running* entry = latest_running; entry != nullptr; entry = entry->earlier) {
    running.emplace_back(*entry->device);
  }
  std::reverse(running.begin(), running.end());
  return running;
}

void empty_pools() {
  empty_host_pool();
  for (const Running* entry = latest_running; entry != nullptr; entry = entry->earlier) entry->device->empty_pool();
}

DefaultBackend::DefaultBackend(Backend backend) : previous_(scoped_default) { scoped_default = &backend.device(); }
DefaultBackend::~DefaultBackend() { scoped_default = previous_; }

std::int64_t Activity::total_launches() const {
  std::int64_t total = 0;
  for (const auto& [kernel, count] : launches) total += count;
  return total;
}

Activity Activity::operator-(const Activity& earlier) const {
  Activity result{launches, synchronizations - earlier.synchronizations, bytes_to_backend - earlier.bytes_to_backend,
                  bytes_to_host - earlier.bytes_to_host, bytes_allocated - earlier.bytes_allocated};
  for (const auto& [kernel, count] : earlier.launches) result.launches[kernel] -= count;
  return result;
}

}  // namespace serrate
