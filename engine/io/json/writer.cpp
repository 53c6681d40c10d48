// to_json(): the layout and the spellings around write_json(), which writes each plain value.
#include <cmath>
#include <serrate/error.hpp>
#include <serrate/io.hpp>

#include "base/cancellation.hpp"
#include "base/text.hpp"
#include "layout/value_text.hpp"

namespace serrate {
namespace {

class Writer {
 public:
  Writer(const JsonWriteOptions& options, std::string& text)
      : options_(options), indent_(options.line_end ? std::nullopt : options.num_indent_spaces), text_(text) {}

  // What a callback gave is not passed to a callback again, which might never end.
  void write(const Value& value, std::size_t depth = 0, bool converts = true) {
    check_cancelled();
    const auto write_item = [&](const Value& item) { write(item, depth + 1, converts); };
    if (const auto* list = value.get_if<Value::List>()) return write_each(*list, "[]", depth, write_item);
    if (const auto* tuple = value.get_if<Value::Tuple>()) return write_each(tuple->items, "[]", depth, write_item);
    if (const auto* record = value.get_if<Value::Record>()) {
      return write_each(*record, "{}", depth, [&](const auto& field) {
        append_quoted(text_, field.first);
        punctuate(':');
        write_item(field.second);
      });
    }
    if (const auto* convert = converts ? converter_for(value) : nullptr) return write((*convert)(value), depth, false);
    if (const auto* number = value.get_if<std::complex<double>>()) {
      const auto names = options_.spellings.complex_record_fields.value_or(std::pair("real", "imag"));
      return write(Value::Record{{names.first, number->real()}, {names.second, number->imag()}}, depth);
    }
    if (const auto* bytes = value.get_if<Value::Bytes>()) {
      return write_each(bytes->data, "[]", depth, [&](unsigned char byte) { write_item(byte); });
    }
    if (const auto* real = value.get_if<double>(); real != nullptr && !std::isfinite(*real)) {
      const JsonSpellings& words = options_.spellings;
      const auto& word = std::isnan(*real) ? words.nan_string : *real > 0 ? words.posinf_string : words.neginf_string;
      if (word) return append_quoted(text_, *word);
    }
    write_json(value, text_);
  }

 private:
  const std::function<Value(const Value&)>* converter_for(const Value& value) const {
    const bool is_bytes = value.get_if<Value::Bytes>() != nullptr;
    if (is_bytes && options_.convert_bytes) return &options_.convert_bytes;
    const bool is_other =
        is_bytes || value.get_if<Value::Time>() != nullptr ||
        (value.get_if<std::complex<double>>() != nullptr && !options_.spellings.complex_record_fields);
    return is_other && options_.convert_other ? &options_.convert_other : nullptr;
  }

  void punctuate(char mark) {
    text_ += mark;
    text_.append(options_.num_readability_spaces, ' ');
  }

  void begin_line(std::size_t depth) {
    if (indent_) text_.append("\n").append(depth * *indent_, ' ');
  }

  template <class Items, class Write>
  void write_each(const Items& items, const char* brackets, std::size_t depth, const Write& write_one) {
    text_ += brackets[0];
    for (std::size_t k = 0; k < items.size(); ++k) {
      if (k != 0) punctuate(',');
      begin_line(depth + 1);
      write_one(items[k]);
    }
    if (!items.empty()) begin_line(depth);
    text_ += brackets[1];
  }

  const JsonWriteOptions& options_;
  std::optional<int> indent_;
  std::string& text_;
};

}  // namespace

std::string to_json(const Array& array, const JsonWriteOptions& options) {
  if (options.num_indent_spaces.value_or(0) < 0 || options.num_readability_spaces < 0) {
    throw Error(ErrorKind::value, "to_json: a number of spaces cannot be negative");
  }
  const Value value = array.to_list();
  const bool has_rows = options.line_end && !array.is_scalar();
  std::string text;
  Writer writer(options, text);
  for (const Value& row : has_rows ? std::span(value.get<Value::List>()) : std::span(&value, 1)) {
    writer.write(row);
    if (options.line_end) text += *options.line_end;
  }
  return text;
}

std::string to_json(const Array& array, bool line_delimited) {
  return to_json(array, line_delimited ? JsonWriteOptions{.line_end = "\n"} : JsonWriteOptions{});
}

}  // namespace serrate
