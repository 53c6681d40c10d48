#include "circumstances.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/utsname.h>

#include <fstream>

#include "base/resources.hpp"
#include "base/text.hpp"
#include "cell.hpp"

namespace serrate::matrix {
namespace {

// Empty where Linux gives none, as on most Arm machines.
std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 1) + ",";
  }
  return "";
}

}  // namespace

Circumstances circumstances_of(const Options& options, std::span<char*> arguments) {
  utsname system{};
  uname(&system);
  std::string command = "serrate conformance";
  for (const char* argument : arguments) command += " " + shell_word(argument);
  const std::uint64_t last_seed = options.seed + options.repeat - 1;
  return {
      {"Machine",
       fmt::format("{}:{} {}, {}, {} of memory, {} {}", system.nodename, processor_name(), system.machine,
                   counted(resources::usable_cores(), "core"),
                   byte_size(static_cast<double>(resources::usable_memory())), system.sysname, system.release)},
      {"Versions", fmt::format("Serrate {}, ABI {}.{}, built with {}", SERRATE_VERSION, SERRATE_ABI_MAJOR,
                               SERRATE_ABI_MINOR, SERRATE_COMPILER)},
      {"Seed", options.repeat == 1 ? fmt::to_string(options.seed) : fmt::format("{} to {}", options.seed, last_seed)},
      {"Command", command},
      {"Started", fmt::format("{:%Y-%m-%d %H:%M} UTC", fmt::gmtime(std::time(nullptr)))}};
}

}  // namespace serrate::matrix
