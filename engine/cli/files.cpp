#include "files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <serrate/files.hpp>

#include "commands.hpp"
#include "text.hpp"

namespace serrate::cli {
namespace {

enum class Format { parquet, arrow, json, json_lines };

std::optional<Format> format_by_extension(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  std::transform(extension.begin(), extension.end(), extension.begin(),
                 [](unsigned char c) { return std::tolower(c); });
  if (extension == ".parquet" || extension == ".parq" || extension == ".pq") return Format::parquet;
  if (extension == ".arrow" || extension == ".feather" || extension == ".ipc") return Format::arrow;
  if (extension == ".jsonl" || extension == ".ndjson") return Format::json_lines;
  if (extension == ".json" || extension == ".geojson") return Format::json;
  return std::nullopt;
}

std::string read_bytes(const std::string& path, std::size_t most) {
  const auto fail = [&path] {
    throw Error(ErrorKind::io, fmt::format("cannot read {}: {}", printable(path), std::strerror(errno)));
  };
  const auto close = [](std::FILE* file) { return file == stdin ? 0 : std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(path == "-" ? stdin : std::fopen(path.c_str(), "rb"), close);
  if (!file) fail();
  std::string text;
  std::string block(std::min<std::size_t>(most, 1 << 16), '\0');
  while (text.size() < most && std::feof(file.get()) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) fail();
  }
  return text;
}

Format input_format(const std::string& path) {
  if (const auto format = format_by_extension(path)) return *format;
  // A pipe cannot be read twice.
  std::error_code unknown;
  const std::string start = std::filesystem::is_regular_file(path, unknown) ? read_bytes(path, 6) : "";
  return start.starts_with("PAR1") ? Format::parquet : start == "ARROW1" ? Format::arrow : Format::json;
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

  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    const std::int64_t bytes = cost(leaf);
    const auto start = std::chrono::steady_clock::now();
    source_->read(leaf, schema, array);
    std::string column = input_;
    for (const ArrowSchema* node = schema; node->n_children > 0; node = node->children[0]) {
      if (std::string_view(node->format) == "+s") column += "." + printable(node->children[0]->name);
    }
    const std::scoped_lock lock(log_->mutex);
    log_->columns.push_back(column);
    log_->bytes += bytes;
    log_->seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  std::shared_ptr<ColumnSource> source_;
  std::string input_;
  std::shared_ptr<ReadLog> log_;
};

Array table_of(const Result& result) {
  if (const auto* array = std::get_if<Array>(&result.value); array != nullptr && !array->is_scalar()) return *array;
  throw Error(ErrorKind::type, "Parquet and Arrow files hold one array, which this result is not; write it as .json");
}

}  // namespace

std::string read_text(const std::string& path) { return read_bytes(path, SIZE_MAX); }

Array open_input(const std::string& name, const std::string& path, const std::shared_ptr<ReadLog>& log) {
  const Format format = input_format(path);
  if (format == Format::parquet || format == Format::arrow) {
    const auto source = format == Format::parquet ? open_parquet(path) : open_arrow_ipc(path);
    return from_columns(std::make_shared<LoggedSource>(source, name, log));
  }
  const std::string text = read_text(path);
  log->columns.push_back("all of " + name);
  log->bytes += std::ssize(text);
  return from_json(
      text, {format == Format::json_lines ? std::optional(true) : std::nullopt, path == "-" ? "standard input" : path});
}

void check_output_path(const std::string& path) {
  if (!format_by_extension(path)) {
    throw WrongCall(fmt::format("--output {} must end in .parquet, .arrow, .json or .jsonl", quote(path)));
  }
}

void write_output(const Result& result, const std::string& path) {
  const Format format = format_by_extension(path).value_or(Format::json);
  if (format == Format::parquet) return to_parquet(table_of(result), path);
  if (format == Format::arrow) return to_arrow_ipc(table_of(result), path);
  const auto* array = std::get_if<Array>(&result.value);
  write_text_file(path, array != nullptr && format == Format::json_lines ? to_json(*array, true)
                                                                         : to_json(to_value(result)) + '\n');
}

}  // namespace serrate::cli
