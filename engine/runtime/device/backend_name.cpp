#include "runtime/device/backend_name.hpp"

#include <fmt/format.h>

#include <charconv>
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

}  // namespace

std::string BackendSettings::name() const {
  std::vector<std::string> parts;
  if (device != 0) parts.push_back(std::to_string(device));
  if (threads != 0) parts.push_back(fmt::format("threads={}", threads));
  if (!variant.empty()) parts.push_back("variant=" + variant);
  if (is_abi_1_0) parts.emplace_back("abi=1.0");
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
    } else if (part.starts_with("threads=") ? !parse_number(value, 1, settings.threads)
                                            : !parse_number(part, 0, settings.device)) {
      throw Error(
          ErrorKind::backend,
          fmt::format(
              "backend {} has the setting {}; settings are a device number, threads=N, variant=NAME and abi=1.0",
              quote(name), quote(part)));
    }
  }
  return settings;
}

}  // namespace serrate
