#include "io/dataset/file_list.hpp"

#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "io/dataset/read_file.hpp"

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
      if (name[0] == '.' || (name[0] == '_' && !(name.find('=') != std::string::npos && entry->is_directory()))) {
        entry.disable_recursion_pending();
      } else if (const auto format = format_in_folder(entry->path()); format && !entry->is_directory()) {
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

std::optional<FileFormat> format_in_folder(const std::string& path) {
  if (const auto format = format_by_extension(path)) return format;
  // Spark's tables for Hive end in ".c000". Other extensions, such as ".bak", mark what is not part of the data.
  const bool has_none = fs::path(path).extension().string().find_first_not_of(".c0123456789") == std::string::npos;
  std::error_code unknown;
  const std::string start = has_none && fs::is_regular_file(path, unknown) ? read_file(path, 6) : "";
  if (start.starts_with("PAR1")) return FileFormat::parquet;
  return start == "ARROW1" ? std::optional(FileFormat::arrow) : std::nullopt;
}

std::vector<DatasetFile> find_files(const std::string& path) {
  std::error_code unknown;
  const std::size_t wildcard = path.find_first_of("*?[");
  const bool is_glob = wildcard != std::string::npos && !fs::exists(path, unknown);
  // Counted from the end, since a glob's "~" stands for any number of folders.
  const auto levels_in = [](std::string_view text) {
    return std::ranges::count_if(fs::path(text), [](const fs::path& name) { return !name.empty(); });
  };
  std::vector<DatasetFile> files;
  for (const std::string& entry : is_glob ? matching(path) : Paths{path}) {
    for (const std::string& file : fs::is_directory(entry, unknown) ? in_folder(entry) : Paths{entry}) {
      auto levels = (is_glob ? levels_in(path.substr(wildcard)) : 0) + levels_in(file) - levels_in(entry);
      fs::path folders;
      for (fs::path above = fs::path(file).parent_path(); levels > 1; --levels, above = above.parent_path()) {
        folders = above.filename() / folders;
      }
      files.push_back({file, folders});
    }
  }
  std::ranges::sort(files, {}, &DatasetFile::path);
  return files;
}

Paths list_files(const std::string& path) {
  Paths paths;
  for (DatasetFile& file : find_files(path)) paths.push_back(std::move(file.path));
  return paths;
}

}  // namespace serrate
