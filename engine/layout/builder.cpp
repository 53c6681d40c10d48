#include "layout/builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <numeric>
#include <serrate/error.hpp>
#include <serrate/sdk/types.hpp>

#include "base/text.hpp"
#include "layout/logical/decimal.hpp"
#include "layout/take.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {

using std::int64_t;

namespace {

// Whether a float64 equals it, or is written as it: JavaScript prints 1.2345678901234567e19 as 12345678901234567000.
bool is_also_float(std::uint64_t integer) {
  if (integer == 0 || std::bit_width(integer >> std::countr_zero(integer)) <= DBL_MANT_DIG) return true;
  std::string shortest = fmt::format("{}", static_cast<double>(integer));
  shortest = shortest.substr(0, shortest.find('e'));
  std::erase(shortest, '.');
  const std::string digits = std::to_string(integer);
  shortest.resize(digits.size(), '0');
  return shortest == digits;
}

// Python's times are in microseconds and pandas' may be in nanoseconds, and NumPy's NaT has no unit. The factor that
// takes ticks from one of these to another, or 0.
int64_t factor_between(const std::string& from, const std::string& to) {
  if (!from.ends_with(']')) return to.starts_with(from) ? INT64_MAX : 0;
  return from.ends_with("[us]") && to == from.substr(0, from.size() - 3) + "ns]" ? 1000 : 0;
}

std::optional<int64_t> scaled_ticks(int64_t ticks, int64_t factor) {
  const bool fits = ticks == kNotATime || (factor == 1000 && !__builtin_mul_overflow(ticks, factor, &ticks));
  return fits && factor != 0 ? std::optional(ticks) : std::nullopt;
}

// Numbers of the narrowest kind that holds all of them so far.
class Numbers {
 public:
  void add_integer(std::uint64_t word, bool is_large) {
    if (is_large && !is_real_) large_.push_back(words_.size());
    has_negative_ |= !is_large && static_cast<int64_t>(word) < 0;
    words_.push_back(word);
    if (is_real_) make_real(words_.size() - 1, !is_large);
  }

  void add_real(double value) {
    for (std::size_t k = 0; !is_real_ && k < words_.size(); ++k) make_real(k, !std::ranges::binary_search(large_, k));
    is_real_ = true;
    words_.push_back(sdk::to_word(value));
  }

  void add_complex(std::complex<double> value) {
    imaginary_.resize(words_.size());
    imaginary_.push_back(value.imag());
    add_real(value.real());
  }

  // Changes nothing unless all of these times fit.
  bool scale_ticks(int64_t factor) {
    const auto fits = [factor](std::uint64_t word) {
      return scaled_ticks(static_cast<int64_t>(word), factor).has_value();
    };
    if (!std::all_of(words_.begin(), words_.end(), fits)) return false;
    for (std::uint64_t& word : words_) word = scaled_ticks(static_cast<int64_t>(word), factor).value_or(0);
    return true;
  }

  Primitive finish(Device& device, Uploader send, const std::string& time_dtype) && {
    if (!is_real_ && !large_.empty() && has_negative_) {
      throw Error(ErrorKind::value,
                  "no integer dtype holds both negative numbers and numbers from 2^63 up; write them as floats");
    }
    Dtype dtype = is_real_ ? SERRATE_FLOAT64 : !large_.empty() ? SERRATE_UINT64 : SERRATE_INT64;
    if (!time_dtype.empty()) dtype = Dtype::named(time_dtype);
    // A lone number is a constant, which fuses into programs.
    const auto column = [&](auto items) {
      return items.size() == 1 ? filled(device, dtype.storage, sdk::to_word(items[0]), 1)
                               : send(device, host_items(std::move(items), dtype.storage));
    };
    if (imaginary_.empty()) return {dtype, column(std::move(words_))};
    imaginary_.resize(words_.size());
    return {{SERRATE_FLOAT64, Dtype::Family::complex}, column(std::move(words_)), column(std::move(imaginary_))};
  }

 private:
  void make_real(std::size_t k, bool is_signed) {
    const bool is_negative = is_signed && static_cast<int64_t>(words_[k]) < 0;
    const std::uint64_t size = is_negative ? -words_[k] : words_[k];
    if (!is_also_float(size)) {
      throw Error(ErrorKind::value, fmt::format("the integer {}{} stands among floats, and no float64 holds it",
                                                is_negative ? "-" : "", size));
    }
    words_[k] = sdk::to_word(is_negative ? -static_cast<double>(size) : static_cast<double>(size));
  }

  std::vector<std::uint64_t> words_;
  /// The positions of the integers from 2^63 up.
  std::vector<std::size_t> large_;
  std::vector<double> imaginary_;
  bool is_real_ = false;
  bool has_negative_ = false;
};

}  // namespace

struct Builder::Branch {
  Kind kind;
  std::string variety;  // A time's dtype or a tuple's size.
  int64_t length = 0;
  Numbers numbers;
  std::vector<std::string> decimals;
  std::vector<std::uint8_t> bytes;
  std::vector<int64_t> offsets{0};
  std::vector<Builder> children;
  std::vector<std::string> names;
  std::unordered_map<std::string, std::size_t> name_index;
  std::size_t next_field = 0;

  Content finish(Device& device, Uploader send) && {
    if (kind == Kind::boolean) {
      return make_numbers(length == 1 ? bools(device, bytes[0] != 0, 1)
                                      : send(device, host_items(std::move(bytes), SERRATE_BOOL)));
    }
    if (kind == Kind::number || kind == Kind::time)
      return make_primitive(std::move(numbers).finish(device, send, variety));
    if (kind == Kind::decimal) return parse_decimals(decimals, device, send);
    std::vector<Content> contents;
    for (Builder& child : children) contents.push_back(std::move(child).finish(device, send));
    if (kind == Kind::tuple) return make_record(device, length, std::move(contents), std::nullopt);
    if (kind == Kind::record) return make_record(device, length, std::move(contents), std::move(names));
    const int64_t total = offsets.back();
    const ListsPtr lists = Lists::packed(send(device, host_items(std::move(offsets), SERRATE_INT64)), total);
    if (kind == Kind::list) return make_list(lists, contents[0]);
    return make_string(lists, send(device, host_items(std::move(bytes), SERRATE_UINT8)), kind == Kind::string);
  }
};

Builder::Builder() = default;
Builder::~Builder() = default;
Builder::Builder(Builder&&) noexcept = default;
Builder& Builder::operator=(Builder&&) noexcept = default;

void Builder::note(int tag, int64_t position) {
  if (!positions_.empty() || tag != 0 || position != length_) {
    if (positions_.empty()) {
      tags_.resize(length_);
      positions_.resize(length_);
      std::iota(positions_.begin(), positions_.end(), 0);
    }
    tags_.push_back(static_cast<std::int8_t>(tag));
    positions_.push_back(position);
  }
  ++length_;
}

Builder::Branch& Builder::next(Kind kind, std::string_view variety) {
  std::size_t tag = 0;
  while (tag < branches_.size() && (branches_[tag]->kind != kind || branches_[tag]->variety != variety)) ++tag;
  if (tag == kMostBranches) throw Error(ErrorKind::type, "the items are of more than 128 types");
  if (tag == branches_.size()) branches_.push_back(std::make_unique<Branch>(Branch{kind, std::string(variety)}));
  open_ = branches_[tag].get();
  note(static_cast<int>(tag), open_->length++);
  return *open_;
}

void Builder::add_none() {
  has_none_ = true;
  note(0, -1);
}

void Builder::add_bool(bool value) { next(Kind::boolean).bytes.push_back(value ? 1 : 0); }
void Builder::add_integer(int64_t value) { next(Kind::number).numbers.add_integer(value, false); }
void Builder::add_unsigned(std::uint64_t value) { next(Kind::number).numbers.add_integer(value, value >> 63 != 0); }
void Builder::add_real(double value) { next(Kind::number).numbers.add_real(value); }

void Builder::add_time(Value::Time time) {
  const auto is_own = [&time](const auto& branch) {
    return branch->kind == Kind::time && branch->variety == time.dtype;
  };
  for (const auto& branch : branches_) {
    if (branch->kind != Kind::time || std::any_of(branches_.begin(), branches_.end(), is_own)) continue;
    if (const auto ticks = scaled_ticks(time.ticks, factor_between(time.dtype, branch->variety))) {
      time = {*ticks, branch->variety};
    } else if (branch->numbers.scale_ticks(factor_between(branch->variety, time.dtype))) {
      branch->variety = time.dtype;
    }
  }
  next(Kind::time, time.dtype).numbers.add_integer(time.ticks, false);
}

void Builder::add_string(std::string_view text, bool is_text) {
  Branch& branch = next(is_text ? Kind::string : Kind::bytes);
  branch.bytes.insert(branch.bytes.end(), text.begin(), text.end());
  branch.offsets.push_back(std::ssize(branch.bytes));
}

Builder& Builder::begin_list() {
  Branch& branch = next(Kind::list);
  branch.children.resize(1);
  return branch.children[0];
}

void Builder::end_list() { open_->offsets.push_back(open_->children[0].length()); }

std::span<Builder> Builder::begin_tuple(std::size_t size) {
  Branch& branch = next(Kind::tuple, std::to_string(size));
  branch.children.resize(size);
  return branch.children;
}

void Builder::begin_record() { next(Kind::record).next_field = 0; }

Builder& Builder::field(std::string_view name) {
  Branch& record = *open_;
  // Keys usually come in the same order every time.
  std::size_t index = record.next_field;
  if (index >= record.names.size() || record.names[index] != name) {
    index = record.name_index.try_emplace(std::string(name), record.names.size()).first->second;
  }
  if (index == record.names.size()) {
    record.names.emplace_back(name);
    Builder& fresh = record.children.emplace_back();
    while (fresh.length() < record.length - 1) fresh.add_none();
  }
  if (record.children[index].length() == record.length) {
    throw Error(ErrorKind::value, fmt::format("a record has the field {} twice", quote(name)));
  }
  record.next_field = index + 1;
  return record.children[index];
}

void Builder::end_record() {
  for (Builder& child : open_->children) {
    if (child.length() < open_->length) child.add_none();
  }
}

void Builder::add(const Value& value) {
  if (value.is_none()) return add_none();
  if (const auto* flag = value.get_if<bool>()) return add_bool(*flag);
  if (const auto* integer = value.get_if<int64_t>()) return add_integer(*integer);
  if (const auto* large = value.get_if<std::uint64_t>()) return add_unsigned(*large);
  if (const auto* real = value.get_if<double>()) return add_real(*real);
  if (const auto* number = value.get_if<std::complex<double>>()) return next(Kind::number).numbers.add_complex(*number);
  if (value.is_decimal()) return next(Kind::decimal).decimals.push_back(value.get<std::string>());
  if (const auto* text = value.get_if<std::string>()) return add_string(*text);
  if (const auto* bytes = value.get_if<Value::Bytes>()) return add_string(bytes->data, false);
  if (const auto* time = value.get_if<Value::Time>()) return add_time(*time);
  if (const auto* list = value.get_if<Value::List>()) {
    Builder& items = begin_list();
    for (const Value& item : *list) items.add(item);
    return end_list();
  }
  if (const auto* tuple = value.get_if<Value::Tuple>()) {
    const std::span<Builder> slots = begin_tuple(tuple->items.size());
    for (std::size_t k = 0; k < slots.size(); ++k) slots[k].add(tuple->items[k]);
    return;
  }
  begin_record();
  for (const auto& [name, item] : value.get<Value::Record>()) field(name).add(item);
  end_record();
}

Content Builder::finish(Device& device, Uploader send) && {
  std::vector<Content> contents;
  for (const auto& branch : branches_) contents.push_back(std::move(*branch).finish(device, send));
  if (contents.empty()) {
    return make_option(has_none_ ? bools(device, false, length_) : Buffer(), make_unknown(device, length_));
  }
  if (positions_.empty()) return contents[0];
  const Buffer positions = send(device, host_items(std::move(positions_), SERRATE_INT64));
  for (Content& content : contents) content = take(content, positions);
  const Content all = contents.size() == 1
                          ? contents[0]
                          : make_union(send(device, host_items(std::move(tags_), SERRATE_INT8)), std::move(contents));
  return make_option(has_none_ ? positions >= 0 : Buffer(), all);
}

}  // namespace serrate
