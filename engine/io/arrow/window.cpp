#include "io/arrow/window.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstring>
#include <serrate/error.hpp>
#include <serrate/sdk/types.hpp>
#include "io/arrow/type_labels.hpp"

namespace serrate {
namespace {

using std::int64_t;

// Arrow does not promise alignment.
int64_t integer_at(const HostItems& items, int64_t index) {
  const int width = sdk::item_size(items.dtype);
  alignas(8) char bytes[8];
  std::memcpy(bytes, items.as<char>() + index * width, width);
  return static_cast<int64_t>(sdk::load_word(bytes, items.dtype, 0));
}

// A source may read offsets and indexes in a narrower type than the engine planned for.
HostItems widened(const HostItems& items, serrate_dtype dtype) {
  if (items.dtype == dtype || dtype != SERRATE_INT64) return items;
  std::vector<int64_t> wide(items.length);
  for (int64_t i = 0; i < items.length; ++i) wide[i] = integer_at(items, i);
  return host_items(std::move(wide), dtype);
}

}  // namespace

ArrowData::~ArrowData() {
  if (array.release != nullptr) array.release(&array);
  if (schema.release != nullptr) schema.release(&schema);
}

std::optional<serrate_dtype> arrow_storage(std::string_view format) {
  static constexpr std::pair<std::string_view, serrate_dtype> kFormats[] = {
      {"c", SERRATE_INT8},    {"C", SERRATE_UINT8},   {"s", SERRATE_INT16},   {"S", SERRATE_UINT16},
      {"i", SERRATE_INT32},   {"I", SERRATE_UINT32},  {"l", SERRATE_INT64},   {"L", SERRATE_UINT64},
      {"e", SERRATE_FLOAT16}, {"f", SERRATE_FLOAT32}, {"g", SERRATE_FLOAT64}, {"tdD", SERRATE_INT32},
      {"tts", SERRATE_INT32}, {"ttm", SERRATE_INT32}, {"u", SERRATE_INT32},   {"z", SERRATE_INT32},
      {"+l", SERRATE_INT32},  {"+m", SERRATE_INT32},  {"U", SERRATE_INT64},   {"Z", SERRATE_INT64},
      {"+L", SERRATE_INT64},  {"vu", SERRATE_INT64},  {"vz", SERRATE_INT64},  {"+vl", SERRATE_INT32},
      {"+vL", SERRATE_INT64}, {"tiM", SERRATE_INT32}};
  for (const auto& [name, dtype] : kFormats) {
    if (name == format) return dtype;
  }
  const bool is_time = format.size() >= 3 && format[0] == 't' && format[1] != 'i';
  return is_time ? std::optional(SERRATE_INT64) : std::nullopt;
}

std::optional<int64_t> arrow_fixed_size(std::string_view format) {
  if (format.starts_with('+')) format.remove_prefix(1);
  int64_t size = -1;
  if (format.starts_with("w:")) std::from_chars(format.data() + 2, format.data() + format.size(), size);
  return size < 0 ? std::nullopt : std::optional(size);
}

std::optional<int64_t> arrow_width(std::string_view format) {
  if (const auto decimal = arrow_decimal(format)) return decimal->bits / 8;
  if (format == "tiD" || format == "tin") return format == "tiD" ? 8 : 16;
  if (format.starts_with('w')) return arrow_fixed_size(format);
  const auto storage = format.find_first_of("+uUzZv") == 0 ? std::nullopt : arrow_storage(format);
  return storage ? std::optional<int64_t>(sdk::item_size(*storage)) : std::nullopt;
}

Window::Window(const std::shared_ptr<const ArrowData>& data, std::string name)
    : owner_(data),
      name_(std::move(name)),
      schema_(&data->schema),
      array_(&data->array),
      start_(array_->offset),
      length_(array_->length) {
  if (start_ < 0 || length_ < 0) refuse("its length or offset is negative");
}

Window::Window(const Window& parent, const ArrowSchema* schema, const ArrowArray* array, int64_t start, int64_t length)
    : owner_(parent.owner_), name_(parent.name_), schema_(schema), array_(array), start_(0), length_(length) {
  if (schema == nullptr || array == nullptr || array->offset < 0) refuse("a child is missing");
  if (start < 0 || length < 0 || length > array->length - start) {
    refuse(fmt::format("items {} to {} are needed of a child that has {}", start, start + length, array->length));
  }
  start_ = start + array->offset;
}

void Window::refuse(const std::string& problem) const {
  throw Error(ErrorKind::value, fmt::format("{} is not valid Arrow data: {}", name_, problem));
}

std::pair<int64_t, int64_t> Window::reach() const {
  if (const auto size = format().starts_with('+') ? arrow_fixed_size(format()) : arrow_width(format()))
    return {(Length(start_) * *size).get(), (Length(length_) * *size).get()};
  if (length_ == 0) return {0, 0};
  const HostItems all = items(1, arrow_storage(format()).value_or(SERRATE_INT64), start_, length_ + 1);
  const int64_t first = integer_at(all, 0);
  const int64_t last = integer_at(all, length_);
  if (first < 0 || last < first) refuse(fmt::format("its offsets run from {} to {}", first, last));
  return {first, last - first};
}

Window Window::child(int64_t index) const {
  if (index >= schema_->n_children || index >= array_->n_children) refuse("a child is missing");
  const ArrowArray* array = array_->children[index];
  std::pair range{start_, length_};
  if (format().starts_with("+ud") || format().starts_with("+v") || format() == "+r") {
    range = {0, array == nullptr ? 0 : array->length};
  } else if (format() != "+s" && !format().starts_with("+us")) {
    range = reach();
  }
  return {*this, schema_->children[index], array, range.first, range.second};
}

Window Window::dictionary() const {
  const ArrowArray* array = array_->dictionary;
  return {*this, schema_->dictionary, array, 0, array == nullptr ? 0 : array->length};
}

HostItems Window::items(int buffer, serrate_dtype dtype, int64_t start, int64_t length) const {
  if (length == 0) return {nullptr, dtype, 0};
  // Within an extension type, pyarrow 25 gives a union a null bitmap ahead of its tags.
  const std::string_view format = schema_->format;
  if (format.starts_with("+u") && array_->n_buffers == (format.starts_with("+ud") ? 3 : 2)) ++buffer;
  if (buffer >= array_->n_buffers || array_->buffers[buffer] == nullptr) refuse("a buffer is missing");
  return {{owner_, static_cast<const char*>(array_->buffers[buffer]) + start * sdk::item_size(dtype)}, dtype, length};
}

HostItems Window::bitmap(int buffer) const {
  const int shift = static_cast<int>(start_ % 8);
  HostItems given = items(buffer, SERRATE_UINT8, start_ / 8, length_ == 0 ? 0 : (shift + length_ + 7) / 8);
  if (shift == 0) return given;
  std::vector<std::uint8_t> shifted((length_ + 7) / 8);
  const auto* bytes = given.as<std::uint8_t>();
  for (int64_t k = 0; k < std::ssize(shifted); ++k) {
    shifted[k] = static_cast<std::uint8_t>((bytes[k] | (k + 1 < given.length ? bytes[k + 1] << 8 : 0)) >> shift);
  }
  return host_items(std::move(shifted), SERRATE_UINT8);
}

bool Window::has_nulls() const {
  return array_->null_count != 0 && array_->n_buffers > 0 && array_->buffers[0] != nullptr;
}

HostItems Window::validity() const {
  if (has_nulls()) return bitmap(0);
  return host_items(std::vector<std::uint8_t>((length_ + 7) / 8, 0xff), SERRATE_UINT8);
}

HostItems Window::bits() const { return bitmap(1); }

HostItems Window::values(serrate_dtype dtype) const {
  return widened(items(1, arrow_storage(format()).value_or(dtype), start_, length_), dtype);
}

// A view holds its length and then up to 12 bytes, or a prefix, a buffer's number and an offset.
std::string_view Window::view_at(int64_t row) const {
  const char* view = items(1, SERRATE_INT64, 2 * (start_ + row), 2).as<char>();
  const auto* valid = static_cast<const std::uint8_t*>(array_->buffers[0]);
  if (valid != nullptr && (valid[(start_ + row) / 8] >> (start_ + row) % 8 & 1) == 0) return {};
  std::int32_t fields[4];
  std::memcpy(fields, view, sizeof fields);
  const auto [size, prefix, buffer, offset] = fields;
  if (size >= 0 && size <= 12) return {view + sizeof size, static_cast<std::size_t>(size)};
  const int64_t buffers = array_->n_buffers - 3;
  if (size < 0 || buffer < 0 || buffer >= buffers || offset < 0 ||
      int64_t{offset} + size > integer_at(items(static_cast<int>(buffers + 2), SERRATE_INT64, 0, buffers), buffer)) {
    refuse(fmt::format("string {} lies outside its buffer", row));
  }
  return {items(2 + buffer, SERRATE_UINT8, offset, size).as<char>(), static_cast<std::size_t>(size)};
}

HostItems Window::offsets(serrate_dtype dtype) const {
  if (length_ == 0) return {host_items(std::vector<int64_t>{0}, dtype).data, dtype, 1};
  if (format()[0] != 'v') return widened(items(1, arrow_storage(format()).value_or(dtype), start_, length_ + 1), dtype);
  std::vector<int64_t> ends{0};
  for (int64_t row = 0; row < length_; ++row) ends.push_back(ends.back() + std::ssize(view_at(row)));
  return host_items(std::move(ends), SERRATE_INT64);
}

HostItems Window::bytes() const {
  if (format()[0] != 'v') {
    const auto [first, count] = reach();
    return items(arrow_width(format()) ? 1 : 2, SERRATE_UINT8, first, count);
  }
  std::vector<char> joined;
  for (int64_t row = 0; row < length_; ++row) {
    const std::string_view text = view_at(row);
    joined.insert(joined.end(), text.begin(), text.end());
  }
  return host_items(std::move(joined), SERRATE_UINT8);
}

std::vector<std::string> Window::texts() const {
  const auto width = arrow_width(format());
  const HostItems ends = width ? HostItems() : offsets(SERRATE_INT64);
  const auto start = [&](int64_t row) { return width ? row * *width : integer_at(ends, row) - integer_at(ends, 0); };
  const HostItems all = bytes();
  const HostItems valid = validity();
  std::vector<std::string> texts;
  for (int64_t row = 0; row < length_; ++row) {
    if (start(row + 1) < start(row) || start(row + 1) > all.length) refuse("its offsets are out of order");
    if ((valid.as<std::uint8_t>()[row / 8] >> row % 8 & 1) == 0) continue;
    texts.emplace_back(all.as<char>() + start(row), all.as<char>() + start(row + 1));
  }
  return texts;
}

HostItems Window::sizes() const {
  return widened(items(2, arrow_storage(format()).value_or(SERRATE_INT64), start_, length_), SERRATE_INT64);
}

HostItems Window::runs() const {
  const HostItems ends = child(0).values(SERRATE_INT64);
  std::vector<int64_t> runs(length_);
  for (int64_t row = 0, run = 0; row < length_; ++row) {
    while (run < ends.length && integer_at(ends, run) <= start_ + row) ++run;
    if (run == ends.length) refuse("its runs end before its rows");
    runs[row] = run;
  }
  return host_items(std::move(runs), SERRATE_INT64);
}

HostItems Window::type_ids() const { return items(0, SERRATE_INT8, start_, length_); }

HostItems Window::union_offsets() const { return items(1, SERRATE_INT32, start_, length_); }

}  // namespace serrate
