#include <serrate/io.hpp>
#include <utility>

#include "io/disk/row_writer.hpp"
#include "io/json/writer.hpp"

namespace serrate {
namespace {

class JsonRows final : public RowWriter {
 public:
  JsonRows(std::unique_ptr<TextWriter> writer, bool by_line)
      : writer_(std::move(writer)),
        by_line_(by_line),
        rows_(by_line ? JsonWriteOptions{.line_end = "\n"} : JsonWriteOptions{},
              [this](std::string_view text) { writer_->write(text); }) {}

  void add_rows(const Array& rows) override { rows_.add_rows(rows); }

  void finish_rows() override {
    rows_.finish();
    if (!by_line_) writer_->write("\n");
    writer_->commit();
  }

  void write_value(const Value& value) override {
    writer_->write(to_json(value) + '\n');
    writer_->commit();
  }

 private:
  std::unique_ptr<TextWriter> writer_;
  bool by_line_;
  JsonRowWriter rows_;
};

}  // namespace

std::unique_ptr<RowWriter> json_writer(std::unique_ptr<TextWriter> text, bool by_line) {
  return std::make_unique<JsonRows>(std::move(text), by_line);
}

}  // namespace serrate
