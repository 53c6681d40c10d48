#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <serrate/arrow_files.hpp>
#include <sstream>

#include "base/text.hpp"
#include "cli/commands.hpp"

namespace serrate::cli {
namespace {

namespace fs = std::filesystem;

// Leaves room in a file name for what the build adds.
constexpr std::size_t kLongestName = 64;

void check_name(const std::string& name) {
  if (name.empty() || name.size() > kLongestName ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw WrongCall(fmt::format("{} cannot name a backend: use up to {} lower-case letters, digits and underscores",
                                quote(name), kLongestName));
  }
  if (name == "auto") throw WrongCall("\"auto\" stands for the fastest usable backend");
  if (name == "reference") throw WrongCall("\"reference\" names the backend that the others are compared with");
}

void make_empty_folder(const fs::path& folder) {
  const std::string shown = printable(folder.string());
  if (folder.empty()) throw WrongCall("the folder's name is empty");
  std::error_code error;
  if (fs::exists(folder, error) && !fs::is_directory(folder, error)) {
    throw std::runtime_error(fmt::format("{} is not a folder; name a new or an empty one", shown));
  }
  fs::create_directories(folder, error);
  const bool is_empty = !error && fs::is_empty(folder, error);
  if (error) throw std::runtime_error(fmt::format("cannot use the folder {}: {}", shown, error.message()));
  if (!is_empty) throw std::runtime_error(fmt::format("{} is not empty; name a new or an empty folder", shown));
}

std::string read_template(const fs::path& path) {
  std::ostringstream text;
  if (!(text << std::ifstream(path).rdbuf())) {
    throw std::runtime_error(fmt::format("cannot read the template {}; reinstall Serrate", printable(path.string())));
  }
  return text.str();
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

// For the inside of double quotes, in CMake or in a shell.
std::string escaped(std::string text) {
  for (const std::string special : {"\\", "\"", "$", "`"}) replace_all(text, special, "\\" + special);
  return text;
}

}  // namespace

void new_backend(const std::string& name, const std::string& folder, const std::string& memory) {
  check_name(name);
  const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  std::map<std::string, std::string> files;
  for (const char* file : {"CMakeLists.txt", "kernels.cpp", "kernels.hpp", "plugin.cpp"}) {
    files[file] = read_template(prefix / "share/serrate/backend" / file);
  }
  if (memory == "private") {
    for (const char* file : {"arrays.hpp", "device.hpp", "plugin.cpp"}) {
      files[file] = read_template(prefix / "share/serrate/backend/private" / file);
    }
  }
  replace_all(files["plugin.cpp"], "\"reference\"", quote(name));
  replace_all(files["CMakeLists.txt"], "@NAME@", name);
  replace_all(files["CMakeLists.txt"], "@VERSION@", SERRATE_VERSION);
  replace_all(files["CMakeLists.txt"], "@PREFIX@", escaped(prefix.string()));

  make_empty_folder(folder);
  for (const auto& [file, text] : files) write_text_file(fs::path(folder) / file, text);
  fmt::print(
      "Wrote the backend {0}. Build it and compare it with the reference:\n\n"
      "  cmake -S \"{1}\" -B \"{1}/build\"\n"
      "  cmake --build \"{1}/build\"\n"
      "  serrate conformance --plugin \"{1}/build/serrate_{0}.so\"\n",
      name, printable(escaped(folder)));
  if (name == "cpu" || name == "cuda" || name == "kokkos") {
    fmt::print(stderr,
               "serrate: Serrate has its own backend {}. Yours replaces it wherever it is loaded, so the two cannot "
               "run side by side. To have both, choose another name.\n",
               quote(name));
  }
}

}  // namespace serrate::cli
