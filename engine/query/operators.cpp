#include "query/operators.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <serrate/vectors.hpp>

#include "base/text.hpp"

namespace serrate::query {
namespace {

using std::int64_t;
__extension__ using Wide = __int128;

std::optional<Wide> integer_literal(const Object& object) {
  const Value* value = object.literal();
  if (value == nullptr) return std::nullopt;
  if (const auto* integer = value->get_if<int64_t>()) return *integer;
  if (const auto* large = value->get_if<std::uint64_t>()) return *large;
  return std::nullopt;
}

// Python's integers never wrap, so one that 64 bits cannot hold is an error.
Wide checked(Wide value) {
  if (value < INT64_MIN || value > UINT64_MAX) throw Error(ErrorKind::value, "the integer does not fit in 64 bits");
  return value;
}

Wide product(Wide a, Wide b) {
  Wide result = 0;
  return checked(__builtin_mul_overflow(a, b, &result) ? Wide{1} << 100 : result);
}

Wide power(Wide base, Wide exponent) {
  if (exponent == 0) return 1;
  const Wide half = power(base, exponent / 2);
  return product(product(half, half), exponent % 2 == 0 ? 1 : base);
}

std::optional<Wide> on_integers(std::string_view function, Wide a, Wide b) {
  if (function == "negative") return -a;
  if (function == "invert") return ~a;
  if (function == "add") return a + b;
  if (function == "subtract") return a - b;
  if (function == "multiply") return product(a, b);
  if (function == "power") return power(a, b);
  if (function == "left_shift" && b >= 0) return a == 0 ? 0 : product(a, power(2, b));
  if (function != "floor_divide" && function != "remainder") return std::nullopt;
  if (b == 0) throw Error(ErrorKind::value, "an integer is divided by zero");
  const Wide quotient = a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  return function == "floor_divide" ? quotient : a - quotient * b;
}

Index to_index(const Object& entry) {
  if (const auto* range = entry.get_if<Range>()) return *range;
  if (entry.get_if<Ellipsis>() != nullptr) return Ellipsis();
  if (entry.is_none()) return NewAxis();
  if (const Value* value = entry.literal()) {
    if (const auto* position = value->get_if<int64_t>()) return *position;
    if (const auto* field = value->get_if<std::string>()) return *field;
  }
  if (const auto* sequence = entry.get_if<Object::Sequence>())
    return Object{Object::Sequence{sequence->items, false}}.to_array();
  return entry.to_array();
}

Object item_of(const std::vector<Object>& items, const Object& index) {
  const int64_t position = index.to_integer();
  if (position < -std::ssize(items) || position >= std::ssize(items)) {
    throw Error(ErrorKind::index,
                fmt::format("index {} is out of range for {}", position, counted(items.size(), "item")));
  }
  return items[position < 0 ? position + std::ssize(items) : position];
}

}  // namespace

Object apply_operator(const Operator& operation, std::span<const Object> operands) {
  const Object& a = operands.front();
  const Object& b = operands.back();
  if (const auto x = integer_literal(a), y = integer_literal(b); x && y) {
    if (operation.function == "power" && *y < 0) return {power(Array(a.to_real()), b.to_real())};
    if (const auto result = on_integers(operation.function, *x, *y)) {
      return {checked(*result) < 0 ? Array(static_cast<int64_t>(*result)) : Array(static_cast<std::uint64_t>(*result))};
    }
  }
  if (a.get_if<Histogram>() != nullptr && b.get_if<Histogram>() != nullptr && operation.function == "add") {
    return {*a.get_if<Histogram>() + *b.get_if<Histogram>()};
  }
  // Python would repeat or join a list here, which is easy to mistake for arithmetic on its items.
  const auto is_data = [](const Object& x) { return x.get_if<Array>() != nullptr && x.literal() == nullptr; };
  if (!is_data(a) && !is_data(b) && (a.literal() == nullptr || b.literal() == nullptr)) {
    throw Error(ErrorKind::type, fmt::format("{} does not apply to {}{}", operation.symbol, a.describe(),
                                             operands.size() == 1 ? "" : " and " + b.describe()));
  }
  std::vector<Array> arrays{a.to_array()};
  if (operands.size() > 1) arrays.push_back(b.to_array());
  if (std::ranges::any_of(arrays, vectors::is_named_vector)) {
    if (const auto result = vectors::overload(operation.function, arrays)) return {*result};
  }
  return {apply_ufunc(operation.function, arrays)};
}

Object apply_field(const Object& target, const std::string& name) {
  if (const auto* histogram = target.get_if<Histogram>()) {
    const Value::Record parts = histogram->to_value().get<Value::Record>();
    std::vector<std::string> names;
    for (const auto& [part, value] : parts) {
      if (part == name) return {from_list(value)};
      names.push_back(part);
    }
    throw Error(ErrorKind::index, "a histogram has no " + not_among(name, names));
  }
  const auto* array = target.get_if<Array>();
  if (array == nullptr) throw Error(ErrorKind::type, fmt::format("{} has no field {}", target.describe(), quote(name)));
  return name == "mask" ? Object{Object::Masking{*array}} : Object{(*array)[name]};
}

Object apply_subscript(const Object& target, const Object& index) {
  if (const auto* masking = target.get_if<Object::Masking>()) return {mask(masking->array, index.to_array())};
  if (const auto* sequence = target.get_if<Object::Sequence>()) return item_of(sequence->items, index);
  if (const auto* dict = target.get_if<Object::Dict>()) {
    const std::size_t found = std::find(dict->keys.begin(), dict->keys.end(), index.to_text()) - dict->keys.begin();
    if (found == dict->keys.size()) throw Error(ErrorKind::index, "no key " + not_among(index.to_text(), dict->keys));
    return dict->items[found];
  }
  const auto* tuple = index.get_if<Object::Sequence>();
  std::vector<Index> indexes;
  for (const Object& entry : tuple != nullptr && tuple->is_tuple ? std::span(tuple->items) : std::span(&index, 1)) {
    indexes.push_back(to_index(entry));
  }
  return {target.to_array().at(indexes)};
}

}  // namespace serrate::query
