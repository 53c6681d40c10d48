#include <fmt/format.h>

#include <charconv>
#include <cstdlib>
#include <mutex>
#include <serrate/backend.hpp>
#include <serrate/error.hpp>
#include <sstream>

#include "device.hpp"
#include "loader.hpp"
#include "text.hpp"

namespace serrate {
namespace {

thread_local Device* scoped_default = nullptr;

struct Settings {
  std::string plugin;
  int device = 0;
  int threads = 0;
  std::string variant;

  // One spelling for each backend, so that "cuda:0" is "cuda".
  std::string name() const {
    std::vector<std::string> parts;
    if (device != 0) parts.push_back(std::to_string(device));
    if (threads != 0) parts.push_back(fmt::format("threads={}", threads));
    if (!variant.empty()) parts.push_back("variant=" + variant);
    return parts.empty() ? plugin : fmt::format("{}:{}", plugin, fmt::join(parts, ","));
  }
};

bool parse_number(std::string_view text, int least, int& number) {
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  return failure == std::errc() && end == text.end() && number >= least;
}

Settings parse_settings(const std::string& name) {
  Settings settings;
  std::istringstream stream(name);
  std::getline(stream, settings.plugin, ':');
  for (std::string part; std::getline(stream, part, ',');) {
    const std::string value = part.substr(part.find('=') + 1);
    if (part.starts_with("variant=")) {
      settings.variant = value;
    } else if (part.starts_with("threads=") ? !parse_number(value, 1, settings.threads)
                                            : !parse_number(part, 0, settings.device)) {
      throw Error(ErrorKind::backend,
                  fmt::format("backend {} has the setting {}; settings are a device number, threads=N and variant=NAME",
                              quote(name), quote(part)));
    }
  }
  return settings;
}

Device& open_device(const std::string& name) {
  static std::mutex mutex;
  // Never destroyed, because arrays may outlive any static object.
  static auto& devices = *new std::map<std::string, Device*>;
  const std::scoped_lock lock(mutex);
  if (const auto found = devices.find(name); found != devices.end()) return *found->second;

  const Settings settings = parse_settings(name);
  const std::string canonical = settings.name();
  if (!devices.contains(canonical)) {
    const serrate_context_options options{sizeof options, settings.device, settings.threads,
                                          settings.variant.empty() ? nullptr : settings.variant.c_str()};
    devices.emplace(canonical, new Device(canonical, find_plugin(settings.plugin), options));
  }
  return *(devices[name] = devices[canonical]);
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
void Backend::trim() const { device_->trim(); }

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
