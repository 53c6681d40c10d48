#include "io/disk/row_writer.hpp"

#include <serrate/dataset.hpp>
#include <utility>

#include "io/arrow/export.hpp"

namespace serrate {
namespace {

using std::int64_t;

class TableRows final : public RowWriter {
 public:
  explicit TableRows(std::function<std::unique_ptr<TableWriter>()> create) : create_(std::move(create)) {}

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

 private:
  std::function<std::unique_ptr<TableWriter>()> create_;
  std::unique_ptr<TableWriter> writer_ = create_();
  bool has_begun_ = false;
  bool allows_missing_rows_ = false;
};

class JsonRows final : public RowWriter {
 public:
  JsonRows(std::unique_ptr<TextWriter> writer, bool by_line) : writer_(std::move(writer)), by_line_(by_line) {}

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

  void write_value(const Value& value) override {
    writer_->write(to_json(value) + '\n');
    writer_->commit();
  }

 private:
  std::unique_ptr<TextWriter> writer_;
  bool by_line_;
  bool has_begun_ = false;
};

}  // namespace

void RowWriter::write_value(const Value& /*value*/) {
  throw Error(ErrorKind::type, "Parquet and Arrow files hold one array, which this result is not; write it as .json");
}

bool can_write(const std::string& path) {
  // The last extension alone, so that ".json.gz" does not pass.
  return format_by_extension(std::filesystem::path(path).extension()).has_value();
}

std::unique_ptr<RowWriter> file_writer(const std::string& path) {
  const FileFormat format = format_by_extension(path).value_or(FileFormat::json);
  if (format == FileFormat::parquet) return std::make_unique<TableRows>([path] { return create_parquet(path); });
  if (format == FileFormat::arrow) return std::make_unique<TableRows>([path] { return create_arrow_ipc(path); });
  return std::make_unique<JsonRows>(create_text_file(path), format == FileFormat::json_lines);
}

std::unique_ptr<RowWriter> json_writer(std::unique_ptr<TextWriter> text, bool by_line) {
  return std::make_unique<JsonRows>(std::move(text), by_line);
}

}  // namespace serrate
