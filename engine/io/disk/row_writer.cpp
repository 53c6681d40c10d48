#include "io/disk/row_writer.hpp"

#include <serrate/dataset.hpp>
#include <utility>

namespace serrate {
namespace {

class TableRows final : public RowWriter {
 public:
  TableRows(Destination destination, std::function<std::unique_ptr<TableWriter>()> create)
      : exporter_(destination, {}), create_(std::move(create)) {}

  void add_rows(const Array& rows) override {
    ArrowSchema schema{};
    ArrowArray table{};
    try {
      exporter_.next(rows, &schema, &table);
    } catch (const StartAgain&) {
      writer_ = create_();
      throw;
    }
    writer_->write(&schema, &table);
  }

  void finish_rows() override { writer_->commit(); }

 private:
  TableExporter exporter_;
  std::function<std::unique_ptr<TableWriter>()> create_;
  std::unique_ptr<TableWriter> writer_ = create_();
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
  if (format == FileFormat::parquet)
    return std::make_unique<TableRows>(Destination::parquet, [path] { return create_parquet(path); });
  if (format == FileFormat::arrow)
    return std::make_unique<TableRows>(Destination::arrow, [path] { return create_arrow_ipc(path); });
  return json_writer(create_text_file(path), format == FileFormat::json_lines);
}

}  // namespace serrate
