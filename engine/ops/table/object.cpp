#include "ops/table/object.hpp"

#include "ops/call.hpp"

namespace serrate {
namespace {

// Unpacking more rows than this is surely a mistake.
constexpr std::int64_t kMostRowsUnpacked = 100000;

[[noreturn]] void refuse(const Object& object, const std::string& wanted) {
  throw Error(ErrorKind::type, wanted + " is needed, not " + object.describe());
}

Value scalar_value(const Object& object) {
  const auto* array = object.get_if<Array>();
  return array != nullptr && array->is_scalar() ? array->to_list() : Value();
}

}  // namespace

std::span<const Object> Object::items() const {
  if (const auto* sequence = get_if<Sequence>()) return sequence->items;
  if (const auto* dict = get_if<Dict>()) return dict->items;
  return {};
}

const Value* Object::literal() const {
  const auto* array = get_if<Array>();
  return array != nullptr && array->is_scalar() && array->state().literal ? &*array->state().literal : nullptr;
}

std::string Object::describe() const {
  if (literal() != nullptr) return is_none() ? "None" : to_json(*literal());
  if (const auto* array = get_if<Array>())
    return (array->is_scalar() ? "a scalar of " : "an array of ") + array->type();
  if (const auto* sequence = get_if<Sequence>()) return sequence->is_tuple ? "a tuple" : "a list";
  if (get_if<Histogram>() != nullptr) return "a histogram";
  if (get_if<Dict>() != nullptr) return "a dict";
  return get_if<Masking>() != nullptr ? ".mask without its subscript" : "a part of a subscript";
}

Value Object::to_value() const {
  if (const auto* array = get_if<Array>()) return array->to_list();
  if (const auto* dict = get_if<Dict>()) {
    Value::Record record;
    for (std::size_t k = 0; k < dict->keys.size(); ++k) record.emplace_back(dict->keys[k], dict->items[k].to_value());
    return record;
  }
  const auto* sequence = get_if<Sequence>();
  if (sequence == nullptr) refuse(*this, "an array");
  Value::List items;
  for (const Object& item : sequence->items) items.push_back(item.to_value());
  return sequence->is_tuple ? Value(Value::Tuple{std::move(items)}) : Value(std::move(items));
}

Array Object::to_array() const {
  if (const auto* array = get_if<Array>()) return *array;
  return to_value();
}

bool Object::to_bool() const {
  const Value given = scalar_value(*this);
  if (const auto* flag = given.get_if<bool>()) return *flag;
  refuse(*this, "True or False");
}

std::int64_t Object::to_integer() const {
  const Value given = scalar_value(*this);
  if (const auto* integer = given.get_if<std::int64_t>()) return *integer;
  refuse(*this, given.get_if<std::uint64_t>() != nullptr ? "an integer below 2^63" : "an integer");
}

double Object::to_real() const {
  const Value given = scalar_value(*this);
  if (const auto* real = given.get_if<double>()) return *real;
  if (const auto* integer = given.get_if<std::int64_t>()) return static_cast<double>(*integer);
  if (const auto* large = given.get_if<std::uint64_t>()) return static_cast<double>(*large);
  refuse(*this, "a number");
}

std::string Object::to_text() const {
  const Value given = scalar_value(*this);
  if (const auto* text = given.get_if<std::string>()) return *text;
  refuse(*this, "a string");
}

std::vector<Object> Object::to_items() const {
  if (const auto* sequence = get_if<Sequence>()) return sequence->items;
  const auto* array = get_if<Array>();
  if (array == nullptr || array->is_scalar() || array->length() > kMostRowsUnpacked) refuse(*this, "a tuple or list");
  std::vector<Object> rows;
  for (std::int64_t row = 0; row < array->length(); ++row) rows.push_back({(*array)[row]});
  return rows;
}

std::vector<std::string> Object::to_texts() const {
  if (get_if<Sequence>() == nullptr) return {to_text()};
  std::vector<std::string> texts;
  for (const Object& item : to_items()) texts.push_back(item.to_text());
  return texts;
}

Result Object::to_result() const {
  if (const auto* array = get_if<Array>()) return {*array};
  if (const auto* histogram = get_if<Histogram>()) return {*histogram};
  const auto* dict = get_if<Dict>();
  Result::Items result{{}, dict != nullptr ? std::optional(dict->keys) : std::nullopt};
  if (dict == nullptr && get_if<Sequence>() == nullptr) refuse(*this, "a value");
  for (const Object& item : dict != nullptr ? dict->items : to_items()) result.items.push_back(item.to_result());
  return {std::move(result)};
}

Object sequence_of(const std::vector<Array>& arrays, bool is_tuple) {
  Object::Sequence sequence{{}, is_tuple};
  for (const Array& array : arrays) sequence.items.push_back({array});
  return {std::move(sequence)};
}

}  // namespace serrate
