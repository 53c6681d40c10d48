// Arrays as text for people. Reads only the items that it shows, and runs no generator.
#include <fmt/format.h>

#include <ostream>

#include "base/text.hpp"
#include "layout/host_content.hpp"
#include "layout/logical/decimal.hpp"
#include "layout/take.hpp"
#include "layout/value_text.hpp"
#include "ops/call.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

using std::int64_t;

constexpr const char* kNotLoaded = "??";

std::optional<int64_t> peek(const Buffer& buffer, int64_t index) {
  if (!buffer.is_loaded()) return std::nullopt;
  return item(buffer, index).get();
}

std::string short_float(double value) {
  const std::string text = fmt::format("{:.6g}", value);
  return text.find_first_of(".ein") == std::string::npos ? text + ".0" : text;
}

std::string number_text(const Value& value) {
  if (const auto* flag = value.get_if<bool>()) return *flag ? "True" : "False";
  if (const auto* real = value.get_if<double>()) return short_float(*real);
  if (const auto* time = value.get_if<Value::Time>()) return time_text(*time);
  if (const auto* z = value.get_if<std::complex<double>>()) return fmt::format("{:.6g}{:+.6g}j", z->real(), z->imag());
  return to_json(value);
}

Value value_at(const Content& content, int64_t index) {
  return to_values(to_host(take(content, Selection::range(index, 1))))[0];
}

// Joins as many of `count` entries as fit in the width.
template <class Entry>
std::string enclose(const char* brackets, int64_t count, int width, const Entry& entry) {
  std::string text(1, brackets[0]);
  for (int64_t k = 0; k < count; ++k) {
    if (k != 0) text += ", ";
    const int room = width - static_cast<int>(text.size()) - (k + 1 < count ? 6 : 1);
    const std::string next = room > 0 ? entry(k, room) : "";
    if (room <= 0 || std::ssize(next) > room) return text + "..." + brackets[1];
    text += next;
  }
  return text + brackets[1];
}

std::string string_text(const Content& content, int64_t start, int64_t count, int width) {
  const Buffer& bytes = content.list()->content.primitive()->data;
  if (count > 0 && !bytes.is_loaded()) return kNotLoaded;
  const HostItems items = read(slice(bytes, count > 0 ? start : 0, std::min<int64_t>(count, std::max(width, 8))));
  std::string text(items.as<char>(), items.length);
  const bool is_text = content.parameters().text("__array__") == "string";
  if (count + 3 > width && count > 8) {
    std::size_t cut = std::max(width - 6, 4);
    while (is_text && cut > 0 && (text[cut] & 0xc0) == 0x80) --cut;
    text = text.substr(0, cut) + "...";
  }
  return is_text ? quote(text) : "b\"" + printable(text) + '"';
}

std::string item_text(const Content& content, int64_t index, int width) {
  if (const Primitive* numbers = content.primitive()) {
    return numbers->data.is_loaded() ? number_text(value_at(content, index)) : kNotLoaded;
  }
  if (const Option* option = content.option()) {
    const auto valid = peek(option->valid, index);
    return !valid ? kNotLoaded : *valid != 0 ? item_text(option->content, index, width) : "None";
  }
  if (const Union* node = content.as_union()) {
    const auto tag = peek(node->tags, index);
    return tag ? item_text(node->branches[*tag], index, width) : kNotLoaded;
  }
  if (const Record* record = content.record()) {
    return enclose(record->is_tuple ? "()" : "{}", std::ssize(record->fields), width, [&](int64_t k, int room) {
      const std::string name = record->is_tuple ? "" : printable(record->names[k]) + ": ";
      return name + item_text(record->fields[k], index, room - static_cast<int>(name.size()));
    });
  }
  const List* list = content.list();
  if (decimal_type(content)) {
    return list->content.primitive()->data.is_loaded() ? number_text(value_at(content, index)) : kNotLoaded;
  }
  const auto start = list != nullptr ? peek(list->lists->starts(), index) : std::nullopt;
  const auto stop = start ? peek(list->lists->stops(), index) : std::nullopt;
  if (!start || !stop) return kNotLoaded;
  if (content.is_string()) return string_text(content, *start, *stop - *start, width);
  return enclose("[]", *stop - *start, width,
                 [&](int64_t k, int room) { return item_text(list->content, *start + k, room); });
}

}  // namespace

std::string to_string(const Array& array, int rows, int width) {
  const Call call("to_string", array);
  const Content& content = call[0];
  std::string text;
  if (array.is_scalar()) {
    const Primitive* numbers = content.primitive();
    const bool is_real = numbers != nullptr && numbers->dtype.is_float() && numbers->data.is_loaded();
    text = is_real ? float_text(value_at(content, 0).get<double>()) : item_text(content, 0, width);
  } else {
    const int64_t length = content.length().get();
    text = "[";
    for (int64_t row = 0; row < length; ++row) {
      if (row != 0) text += ",\n ";
      if (length > rows && row == rows / 2) {
        text += "...";
        row = length - (rows + 1) / 2;
      } else {
        text += item_text(content, row, width - 2);
      }
    }
    text += "]";
  }
  return text + "\ntype: " + array.type();
}

std::ostream& operator<<(std::ostream& stream, const Array& array) { return stream << to_string(array); }

}  // namespace serrate
