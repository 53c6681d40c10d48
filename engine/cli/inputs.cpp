#include "cli/inputs.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <serrate/arrow_files.hpp>

#include "base/text.hpp"
#include "io/dataset/join_rows.hpp"
#include "io/dataset/read_file.hpp"

namespace serrate::cli {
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

class LoggedSource final : public ColumnSource {
 public:
  LoggedSource(std::shared_ptr<ColumnSource> source, std::string input, std::shared_ptr<ReadLog> log)
      : source_(std::move(source)), input_(std::move(input)), log_(std::move(log)) {}

  std::string name() const override { return source_->name(); }
  std::int64_t rows() const override { return source_->rows(); }
  void schema(ArrowSchema* schema) const override { source_->schema(schema); }
  std::int64_t cost(std::int64_t leaf) const override { return source_->cost(leaf); }
  bool has_empty_missing_lists() const override { return source_->has_empty_missing_lists(); }
  void read_ahead(std::span<const std::int64_t> leaves) const override { source_->read_ahead(leaves); }
  void use_threads(int count) const override { source_->use_threads(count); }
  std::vector<std::int64_t> groups() const override { return source_->groups(); }

  std::shared_ptr<ColumnSource> part(std::int64_t first, std::int64_t last) const override {
    return std::make_shared<LoggedSource>(source_->part(first, last), input_, log_);
  }

  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    const std::int64_t bytes = cost(leaf);
    const auto start = std::chrono::steady_clock::now();
    source_->read(leaf, schema, array);
    std::string column = input_;
    for (const ArrowSchema* node = schema; node->n_children > 0; node = node->children[0]) {
      if (std::string_view(node->format) == "+s") column += "." + printable(node->children[0]->name);
    }
    log_->add(column, bytes, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }

 private:
  std::shared_ptr<ColumnSource> source_;
  std::string input_;
  std::shared_ptr<ReadLog> log_;
};

}  // namespace

void ReadLog::add(const std::string& column, std::int64_t size, double time) {
  const std::scoped_lock lock(mutex);
  if (seen.insert(column).second) columns.push_back(column);
  bytes += size;
  seconds += time;
}

std::string read_text(const std::string& path, std::size_t most) {
  return path == "-" ? read_standard_input(most) : read_file(path, most);
}

FileOpener opener_for(const std::string& name, const std::shared_ptr<ReadLog>& log) {
  return [name, log, backend = Backend()](const std::string& path) -> OpenedFile {
    const auto open_columns = [&](FileFormat kind, const std::string& file) {
      const auto source = kind == FileFormat::parquet ? open_parquet(file) : open_arrow_ipc(file);
      return std::make_shared<const LoggedSource>(source, name, log);
    };
    const FileFormat format = input_format(path);
    if (format == FileFormat::parquet || format == FileFormat::arrow) return open_columns(format, path);
    const std::string text = read_text(path);
    if (const FileFormat found = format_by_start(text); found != FileFormat::json) {
      return open_columns(found, is_regular(path) ? path : hold_in_memory(text));
    }
    log->add("all of " + name, std::ssize(text), 0);
    const auto by_line = format == FileFormat::json_lines ? std::optional(true) : std::nullopt;
    return from_json(text, {by_line, path == "-" ? "standard input" : path, backend});
  };
}

Array open_whole(const std::string& path, const FileOpener& open) {
  std::vector<Array> arrays;
  bool are_json = true;
  for (const std::string& file : list_files(path)) {
    const OpenedFile opened = open(file);
    are_json &= opened.index() != 0;
    arrays.push_back(opened.index() == 0 ? from_columns(std::get<0>(opened)) : std::get<Array>(opened));
  }
  if (arrays.size() == 1) return arrays[0];
  for (Array& array : arrays) {
    if (array.is_scalar()) array = array[NewAxis()];
  }
  return join_rows(arrays, are_json);
}

}  // namespace serrate::cli
