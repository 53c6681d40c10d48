#include "runtime/device/backend_name.hpp"

#include <fmt/format.h>

#include <strings.h>

#include <charconv>
#include <cmath>
#include <serrate/error.hpp>
#include <sstream>
#include <vector>

#include "base/text.hpp"

namespace serrate {
namespace {

bool parse_number(std::string_view text, int least, int& number) {
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  return failure == std::errc() && end == text.end() && number >= least;
}

struct Unit {
  const char* name;
  std::int64_t bytes;
};

// The largest first.
constexpr Unit kUnits[] = {{"TiB", 1LL << 40},
                           {"TB", 1'000'000'000'000},
                           {"GiB", 1 << 30},
                           {"GB", 1'000'000'000},
                           {"MiB", 1 << 20},
                           {"MB", 1'000'000},
                           {"KiB", 1 << 10},
                           {"kB", 1000},
                           {"B", 1}};

// "8GB", "1.5 gib", or a number of bytes alone.
bool parse_size(const std::string& text, std::int64_t& bytes) {
  double number = 0;
  auto [rest, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (*rest == ' ') ++rest;
  for (const Unit& unit : kUnits) {
    if (strcasecmp(*rest == '\0' ? "B" : rest, unit.name) != 0) continue;
    number *= static_cast<double>(unit.bytes);
    if (failure != std::errc() || !(number >= 1 && number < 0x1p63)) return false;
    bytes = std::llround(number);
    return true;
  }
  return false;
}

// In the unit that gives the smallest whole number.
std::string exact_size(std::int64_t bytes) {
  const Unit* unit = kUnits;
  while (bytes % unit->bytes != 0) ++unit;
  return fmt::format("{}{}", bytes / unit->bytes, unit->name);
}

}  // namespace

std::string BackendSettings::name() const {
  std::vector<std::string> parts;
  if (device != 0) parts.push_back(std::to_string(device));
  if (threads != 0) parts.push_back(fmt::format("threads={}", threads));
  if (!variant.empty()) parts.push_back("variant=" + variant);
  if (is_abi_1_0) parts.emplace_back("abi=1.0");
  if (memory != 0) parts.push_back("memory=" + exact_size(memory));
  return parts.empty() ? plugin : fmt::format("{}:{}", plugin, fmt::join(parts, ","));
}

serrate_context_options BackendSettings::options() const {
  return {sizeof(serrate_context_options), device, threads, variant.empty() ? nullptr : variant.c_str()};
}

BackendSettings parse_backend_name(const std::string& name) {
  BackendSettings settings;
  std::istringstream stream(name);
  std::getline(stream, settings.plugin, ':');
  for (std::string part; std::getline(stream, part, ',');) {
    const std::string value = part.substr(part.find('=') + 1);
    if (part.starts_with("variant=")) {
      settings.variant = value;
    } else if (part == "abi=1.0") {
      settings.is_abi_1_0 = true;
    } else if (part.starts_with("memory=")) {
      if (parse_size(value, settings.memory)) continue;
      throw Error(ErrorKind::backend,
                  fmt::format("backend {} has the setting {}; memory is a size above 0, such as 8GB or 512MiB",
                              quote(name), quote(part)));
    } else if (part.starts_with("threads=") ? !parse_number(value, 1, settings.threads)
                                            : !parse_number(part, 0, settings.device)) {
      throw Error(ErrorKind::backend, fmt::format("backend {} has the setting {}; settings are a device number, "
                                                  "threads=N, memory=SIZE, variant=NAME and abi=1.0",
                                                  quote(name), quote(part)));
    }
  }
  return settings;
}

}  // namespace serrate
