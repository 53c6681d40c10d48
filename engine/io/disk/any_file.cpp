#include "io/disk/any_file.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <serrate/arrow_files.hpp>

#include "io/dataset/file_kind.hpp"
#include "io/dataset/read_file.hpp"

namespace serrate {
namespace {

FileFormat format_by_start(std::string_view bytes) {
  return bytes.starts_with("PAR1")     ? FileFormat::parquet
         : bytes.starts_with("ARROW1") ? FileFormat::arrow
                                       : FileFormat::json;
}

bool is_regular(const std::string& path) {
  std::error_code unknown;
  return path != "-" && std::filesystem::is_regular_file(path, unknown);
}

FileFormat input_format(const std::string& path) {
  if (const auto format = format_by_extension(path)) return *format;
  // A pipe cannot be read twice.
  return is_regular(path) ? format_by_start(read_text(path, 6)) : FileFormat::json;
}

// The path of a file in memory that lasts as long as the process, for the formats that are read from their end.
std::string hold_in_memory(std::string_view bytes) {
  const int descriptor = memfd_create("input", MFD_CLOEXEC);
  while (!bytes.empty()) {
    const ssize_t written = descriptor < 0 ? -1 : write(descriptor, bytes.data(), bytes.size());
    if (written < 0) throw Error(ErrorKind::io, fmt::format("cannot hold the piped input: {}", std::strerror(errno)));
    bytes.remove_prefix(written);
  }
  return fmt::format("/proc/self/fd/{}", descriptor);
}

std::shared_ptr<const ColumnSource> open_path(FileFormat format, const std::string& path) {
  return format == FileFormat::parquet ? open_parquet(path) : open_arrow_ipc(path);
}

}  // namespace

OpenedFile open_any_file(const std::string& path, const Backend& backend, std::int64_t* json_bytes) {
  const FileFormat format = input_format(path);
  if (format == FileFormat::parquet || format == FileFormat::arrow) return open_path(format, path);
  // Before a large file is read in vain.
  if (const std::string start = is_regular(path) ? read_text(path, kTellingBytes) : "";
      format_by_start(start) == FileFormat::json) {
    refuse_what_is_not_json(start, path);
  }
  const std::string text = read_text(path);
  if (const FileFormat found = format_by_start(text); found != FileFormat::json) {
    return open_path(found, is_regular(path) ? path : hold_in_memory(text));
  }
  if (json_bytes != nullptr) *json_bytes = std::ssize(text);
  const auto by_line = format == FileFormat::json_lines ? std::optional(true) : std::nullopt;
  return from_json(text, {by_line, path == "-" ? "standard input" : path, backend});
}

OpenedFile open_input_file(const files::InputFile& input, std::optional<FileFormat> format, const Backend& backend) {
  if (format) return open_columns(*format, input);
  const std::string start = input.read(0, std::min<std::int64_t>(input.size(), kTellingBytes));
  const FileFormat named = format_by_extension(input.name()).value_or(FileFormat::json);
  for (const FileFormat told : {format_by_start(start), named}) {
    if (told == FileFormat::parquet || told == FileFormat::arrow) return open_columns(told, input);
  }
  refuse_what_is_not_json(start, input.name());
  const auto by_line = named == FileFormat::json_lines ? std::optional(true) : std::nullopt;
  return from_json(input.read(0, input.size()), {by_line, input.name(), backend});
}

}  // namespace serrate
