#include <serrate/io.hpp>
#include <utility>

#include "io/disk/row_writer.hpp"

namespace serrate {
namespace {

using std::int64_t;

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

std::unique_ptr<RowWriter> json_writer(std::unique_ptr<TextWriter> text, bool by_line) {
  return std::make_unique<JsonRows>(std::move(text), by_line);
}

}  // namespace serrate
