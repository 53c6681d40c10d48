// Which files a path names.
#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <serrate/dataset.hpp>

#include "base/text.hpp"

namespace serrate {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;

[[noreturn]] void refuse(const std::string& path, const std::string& problem) {
  throw Error(ErrorKind::io, fmt::format("cannot read {}: {}", printable(path), problem));
}

Paths in_folder(const std::string& folder) {
  Paths columnar;
  Paths json;
  try {
    // A link that leads round in a circle ends in an error, once the path is too deep for the system.
    const auto options = fs::directory_options::follow_directory_symlink;
    for (auto entry = fs::recursive_directory_iterator(folder, options); entry != fs::end(entry); ++entry) {
      const std::string name = entry->path().filename();
      if (name[0] == '.' || name[0] == '_') {
        entry.disable_recursion_pending();
      } else if (const auto format = format_by_extension(name); format && !entry->is_directory()) {
        (format == FileFormat::parquet || format == FileFormat::arrow ? columnar : json).push_back(entry->path());
      }
    }
  } catch (const fs::filesystem_error& error) {
    refuse(error.path1().empty() ? folder : error.path1().string(), error.code().message());
  }
  if (columnar.empty() && json.empty()) refuse(folder, "the folder has no Parquet, Arrow or JSON file");
  return columnar.empty() ? json : columnar;
}

Paths matching(const std::string& pattern) {
  if (pattern.find("**") != std::string::npos) refuse(pattern, "a glob cannot have **; name the folder instead");
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  // A folder that cannot be read would otherwise silently lose its files.
  const auto is_fatal = [](const char*, int number) { return number != ENOENT && number != ENOTDIR ? 1 : 0; };
  const int status = glob(pattern.c_str(), GLOB_NOSORT | GLOB_TILDE, is_fatal, &found);
  if (status == GLOB_NOSPACE) throw std::bad_alloc();
  if (status != 0) refuse(pattern, status == GLOB_NOMATCH ? "no file matches" : "a folder on the way cannot be read");
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

}  // namespace

std::optional<FileFormat> format_by_extension(const std::string& path) {
  std::string name = path;
  std::transform(name.begin(), name.end(), name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name.ends_with(".parquet") || name.ends_with(".parq") || name.ends_with(".pq")) return FileFormat::parquet;
  if (name.ends_with(".arrow") || name.ends_with(".feather") || name.ends_with(".ipc")) return FileFormat::arrow;
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  if (name.ends_with(".jsonl") || name.ends_with(".ndjson")) return FileFormat::json_lines;
  if (name.ends_with(".json") || name.ends_with(".geojson")) return FileFormat::json;
  return std::nullopt;
}

Paths list_files(const std::string& path) {
  std::error_code unknown;
  const bool is_glob = path.find_first_of("*?[") != std::string::npos && !fs::exists(path, unknown);
  Paths files;
  for (const std::string& entry : is_glob ? matching(path) : Paths{path}) {
    const Paths some = fs::is_directory(entry, unknown) ? in_folder(entry) : Paths{entry};
    files.insert(files.end(), some.begin(), some.end());
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace serrate
