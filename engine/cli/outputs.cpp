#include "cli/outputs.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstring>
#include <serrate/arrow_files.hpp>
#include <serrate/dataset.hpp>
#include <serrate/operations.hpp>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "io/arrow/export.hpp"
#include "io/dataset/join_rows.hpp"

namespace serrate::cli {
namespace {

using std::int64_t;

const Array* rows_in(const Result& result) {
  const auto* array = std::get_if<Array>(&result.value);
  return array != nullptr && !array->is_scalar() ? array : nullptr;
}

class StandardOutput final : public TextWriter {
 public:
  void write(std::string_view text) override { check(std::fwrite(text.data(), 1, text.size(), stdout) == text.size()); }
  void commit() override { check(std::fflush(stdout) == 0); }

 private:
  static void check(bool succeeded) {
    if (!succeeded) throw Error(ErrorKind::io, fmt::format("cannot write the result: {}", std::strerror(errno)));
  }
};

class TableOutput final : public Output {
 public:
  explicit TableOutput(std::function<std::unique_ptr<TableWriter>()> create) : create_(std::move(create)) {}

  void add_rows(const Array& rows) override {
    const bool has_begun = std::exchange(has_begun_, true);
    if (!allows_missing_rows_ && has_missing_table_rows(rows)) {
      allows_missing_rows_ = true;
      if (has_begun) {
        writer_ = create_();
        throw StartAgain();
      }
    }
    ArrowSchema schema{};
    ArrowArray table{};
    export_table(rows, allows_missing_rows_, &schema, &table);
    writer_->write(&schema, &table);
  }

  void finish_rows() override { writer_->commit(); }

  void write(const Result& result) override {
    if (rows_in(result) == nullptr) {
      throw Error(ErrorKind::type,
                  "Parquet and Arrow files hold one array, which this result is not; write it as .json");
    }
    add_rows(*rows_in(result));
    finish_rows();
  }

 private:
  std::function<std::unique_ptr<TableWriter>()> create_;
  std::unique_ptr<TableWriter> writer_ = create_();
  bool has_begun_ = false;
  bool allows_missing_rows_ = false;
};

class JsonOutput final : public Output {
 public:
  JsonOutput(std::unique_ptr<TextWriter> writer, bool by_line) : writer_(std::move(writer)), by_line_(by_line) {}

  void add_rows(const Array& rows) override {
    // On the way to text, each item takes several times its size.
    constexpr int64_t kRowsAtOnce = 1 << 14;
    const int64_t length = rows.length();
    for (int64_t first = 0; first == 0 || first < length; first += kRowsAtOnce) {
      const Value some = (length <= kRowsAtOnce ? rows : rows[Range{first, first + kRowsAtOnce}]).to_list();
      std::string text;
      for (const Value& row : some.get<Value::List>()) {
        if (!by_line_) text += std::exchange(has_begun_, true) ? ", " : "[";
        text += to_json(row);
        if (by_line_) text += '\n';
      }
      writer_->write(text);
    }
  }

  void finish_rows() override {
    if (!by_line_) writer_->write(has_begun_ ? "]\n" : "[]\n");
    writer_->commit();
  }

  void write(const Result& result) override {
    if (const Array* rows = rows_in(result)) {
      add_rows(*rows);
      return finish_rows();
    }
    writer_->write(to_json(to_value(result)) + '\n');
    writer_->commit();
  }

 private:
  std::unique_ptr<TextWriter> writer_;
  bool by_line_;
  bool has_begun_ = false;
};

int printing_width() {
  constexpr int kNarrowest = 40;
  return std::max(terminal_width(STDOUT_FILENO), kNarrowest);
}

class TextOutput final : public Output {
 public:
  void add_rows(const Array& rows) override {
    length_ += rows.length();
    Array all = ends_of(rows);
    if (ends_) all = ends_of(join_rows({*ends_, all}));
    // A copy, so that the part can be freed. A column that cannot be read has nothing to copy.
    try {
      const Buffers copy = to_buffers(all);
      ends_ = from_buffers(copy.form, copy.length, copy.buffers, all.backend());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::type) throw;
      ends_ = materialize(all);
    }
  }

  void finish_rows() override {
    if (!ends_) return;
    std::string text = to_string(Result{*ends_}, printing_width());
    const std::size_t length_at = text.rfind("\ntype: ") + 7;
    print(text.replace(length_at, std::to_string(ends_->length()).size(), std::to_string(length_)));
  }

  void write(const Result& result) override { print(to_string(result, printing_width())); }

 private:
  static Array ends_of(const Array& rows) {
    // More than are shown.
    constexpr int64_t kKept = 32;
    if (rows.length() <= 2 * kKept) return rows;
    return join_rows({rows[Range{0, kKept}], rows[Range{-kKept}]});
  }

  static void print(const std::string& text) {
    StandardOutput out;
    out.write(text + '\n');
    out.commit();
  }

  std::optional<Array> ends_;
  int64_t length_ = 0;
};

}  // namespace

void check_output_path(const std::string& path) {
  // The last extension alone, so that ".json.gz" does not pass.
  if (!format_by_extension(std::filesystem::path(path).extension())) {
    throw WrongCall(fmt::format("--output {} must end in .parquet, .arrow, .json or .jsonl", quote(path)));
  }
}

std::unique_ptr<Output> file_output(const std::string& path) {
  const FileFormat format = format_by_extension(path).value_or(FileFormat::json);
  if (format == FileFormat::parquet) return std::make_unique<TableOutput>([path] { return create_parquet(path); });
  if (format == FileFormat::arrow) return std::make_unique<TableOutput>([path] { return create_arrow_ipc(path); });
  return std::make_unique<JsonOutput>(create_text_file(path), format == FileFormat::json_lines);
}

std::unique_ptr<Output> printed_json() {
  return std::make_unique<JsonOutput>(std::make_unique<StandardOutput>(), false);
}

std::unique_ptr<Output> printed_text() { return std::make_unique<TextOutput>(); }

int terminal_width(int descriptor) {
  constexpr int kWithoutTerminal = 140;
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kWithoutTerminal;
}

}  // namespace serrate::cli
