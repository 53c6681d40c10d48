// Parameters, the categorical mark that is one of them, and validity.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <serrate/types.hpp>

#include "layout/form.hpp"
#include "layout/take.hpp"
#include "ops/order/keys.hpp"
#include "ops/order/lookup.hpp"
#include "ops/table/operation.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

constexpr const char* kCategorical = "__categorical__";

bool is_marked(const Content& content) { return !content.parameters().json(kCategorical).empty(); }

Content with_mark(const Content& content, bool marked) {
  Parameters changed = content.parameters();
  changed.set(kCategorical, marked ? "true" : "null");
  return content.with_parameters(std::move(changed));
}

// Changes every node, innermost first.
Content each_node(const Content& content, Content (*change)(const Content&)) {
  Contents children;
  for (const Content& child : content.children()) children.push_back(each_node(child, change));
  return change(with_children(content, children));
}

bool holds_categorical(const Content& content) {
  if (is_marked(content)) return true;
  return content.record() == nullptr && !content.children().empty() &&
         std::ranges::all_of(content.children(), holds_categorical);
}

// The ascending positions at which each value first appears.
Buffer first_appearances(const Call& call, const Content& items) {
  const Keys::Runs equal = Keys(call, items).runs();
  // The sort is stable, so each run starts with the first.
  return sort_values(gather(equal.order, equal.runs->starts()), {});
}

Content distinct(const Call& call, const Content& items) {
  // Most categories appear early, so only the first strings are sorted, and the later ones that are unlike them.
  constexpr std::int64_t kFirstItems = 1 << 12;
  if (!items.is_string() || items.length().get() <= 2 * kFirstItems) return take(items, first_appearances(call, items));
  const Buffer ranks = Keys(call, items).integers();
  const Buffer is_early = iota(call.device(), ranks.length()) < kFirstItems;
  const Buffer candidates = true_positions(is_early | ~has_integers(slice(ranks, 0, kFirstItems), ranks));
  return take(items, gather(candidates, first_appearances(call, make_numbers(gather(ranks, candidates)))));
}

bool is_json(const Value& value) {
  if (const auto* real = value.get_if<double>()) return std::isfinite(*real);
  if (const auto* list = value.get_if<Value::List>()) return std::ranges::all_of(*list, is_json);
  if (const auto* tuple = value.get_if<Value::Tuple>()) return std::ranges::all_of(tuple->items, is_json);
  if (const auto* record = value.get_if<Value::Record>()) {
    return std::ranges::all_of(*record, is_json, &Value::Record::value_type::second);
  }
  return value.get_if<Value::Bytes>() == nullptr && value.get_if<Value::Time>() == nullptr &&
         value.get_if<std::complex<double>>() == nullptr;
}

Object from_json(const nlohmann::ordered_json& json) {
  if (json.is_structured()) {
    Object::Dict dict;
    for (const auto& entry : json.items()) {
      dict.keys.push_back(entry.key());
      dict.items.push_back(from_json(entry.value()));
    }
    return json.is_object() ? Object{std::move(dict)} : Object{Object::Sequence{std::move(dict.items), false}};
  }
  if (json.is_string()) return {Value(json.get<std::string>())};
  if (json.is_boolean()) return {Value(json.get<bool>())};
  if (json.is_number_unsigned()) return {Value(json.get<std::uint64_t>())};
  if (json.is_number_integer()) return {Value(json.get<std::int64_t>())};
  return {json.is_null() ? Value() : Value(json.get<double>())};
}

}  // namespace

std::string parameters(const Array& x) { return Call("parameters", x)[0].parameters().to_json(); }

Array with_parameter(const Array& x, const std::string& parameter, const Value& value) {
  const Call call("with_parameter", x);
  const Content& content = call[0].record() != nullptr ? call[0] : call.array();
  if (!is_json(value))
    call.fail(ErrorKind::type, "a parameter cannot hold bytes, times, NaN, infinity or complex numbers");
  const bool is_name = parameter == "__array__" || parameter == "__list__" || parameter == "__record__";
  if (is_name && !value.is_none() && value.get_if<std::string>() == nullptr) {
    call.fail(ErrorKind::type, fmt::format("{} must be a string, not {}", parameter, to_json(value)));
  }
  // Parsing gives the spacing that type strings have.
  const Parameters given = parse_parameters(to_json(Value::Record{{"value", value}}));
  Parameters changed = content.parameters();
  changed.set(parameter, given.empty() ? "null" : given.json("value"));
  const Content result = content.with_parameters(changed);

  const std::string kind = changed.text("__array__");
  const bool is_byte = result.primitive() != nullptr && result.primitive()->dtype == SERRATE_UINT8;
  const bool is_misplaced = (parameter == kCategorical && result.option() != nullptr) ||
                            ((kind == "string" || kind == "bytestring") && !result.is_string()) ||
                            ((kind == "char" || kind == "byte") && !is_byte) || kind == "categorical" ||
                            result.unknown() != nullptr;
  if (is_misplaced && !value.is_none()) {
    call.fail(ErrorKind::type, fmt::format("{} cannot have {}={}", type_of(content), parameter, to_json(value)));
  }
  return call.result(result);
}

Array without_parameters(const Array& x) {
  const Call call("without_parameters", x);
  return call.result(each_node(call[0], [](const Content& node) { return node.with_parameters({}); }));
}

Array to_categorical(const Array& x) {
  const Call call("to_categorical", x);
  return call.result(
      rewrite(call[0], [](const Content& node) { return node.is_string() ? with_mark(node, true) : Content(); }));
}

Array from_categorical(const Array& x) {
  const Call call("from_categorical", x);
  return call.result(each_node(call[0], [](const Content& node) { return with_mark(node, false); }));
}

bool is_categorical(const Array& x) { return holds_categorical(Call("is_categorical", x)[0]); }

std::optional<Array> categories(const Array& x) {
  const Call call("categories", x);
  Content values;
  ChildFunction find = [&](const Content& content, const Place& place) {
    if (is_marked(content)) {
      values = keep_where(with_mark(content, false), place.live);
    } else {
      map_children(content, place, find);
    }
    return content;
  };
  find(call.array(), {});
  return values ? std::optional(wrap(distinct(call, values))) : std::nullopt;
}

std::string validity_error(const Array& x, bool exception) {
  const Call call("validity_error", x);
  try {
    materialize(buffers_of(call[0]));
  } catch (const Error& error) {
    if (exception || (error.kind() != ErrorKind::value && error.kind() != ErrorKind::type)) throw;
    return error.what();
  }
  return {};
}

bool is_valid(const Array& x, bool exception) { return validity_error(x, exception).empty(); }

namespace {

const Declare kOperations{
    "Types and parameters",
    {
        {.name = "parameters",
         .parameters = {{"array", kRows}},
         .returns = {"dict[str, Any]"},
         .summary = "The parameters of the outermost list, option, record or number.",
         .example = {"sr.parameters(sr.with_name([{'x': 1}], 'Point'))", "{'__record__': 'Point'}"},
         .rows = {.share = Share::whole},
         .call =
             [](const Arguments& a) { return from_json(nlohmann::ordered_json::parse(parameters(a.at<Array>(0)))); }},
        {.name = "with_parameter",
         .parameters = {{"array", kRows}, {"parameter", kText}, {"value", kOther, std::nullopt, "object"}},
         .returns = kLikeItsRecords,
         .summary = "Sets an outermost parameter to a JSON value. None removes it.",
         .example = {"sr.parameters(sr.with_parameter([1.5], 'unit', 'GeV'))", "{'unit': 'GeV'}"},
         .rows = kEachRow,
         .call = calls(with_parameter)},
        {.name = "without_parameters",
         .parameters = {{"array", kRows}},
         .returns = kLikeItsRecords,
         .summary = "Removes the parameters at every depth, so strings become lists of bytes.",
         .example = {"sr.without_parameters(['hi'])", "[[104, 105]]"},
         .rows = kEachRow,
         .call = calls(without_parameters)},
        {.name = "to_categorical",
         .parameters = {{"array", kRows}},
         .returns = kLikeItsRecords,
         .summary = "Marks every string as categorical.",
         .example = {"sr.is_categorical(sr.to_categorical(['b', 'a', 'b']))", "True"},
         .rows = kEachRow,
         .call = calls(to_categorical)},
        {.name = "from_categorical",
         .parameters = {{"array", kRows}},
         .returns = kLikeItsRecords,
         .summary = "The same values, with none marked as categorical.",
         .example = {"sr.is_categorical(sr.from_categorical(sr.to_categorical(['b', 'a'])))", "False"},
         .rows = kEachRow,
         .call = calls(from_categorical)},
        {.name = "is_categorical",
         .parameters = {{"array", kRows}},
         .returns = {"bool"},
         .summary = "Whether the items, under any lists and options, are categorical.",
         .example = {"sr.is_categorical(['b', 'a'])", "False"},
         .rows = {.share = Share::whole},
         .call = [](const Arguments& a) { return Object{Array(is_categorical(a.at<Array>(0)))}; }},
        {.name = "categories",
         .parameters = {{"array", kRows}},
         .returns = {"Array | None"},
         .summary = "The distinct categorical values in order of first appearance, or None if nothing is categorical.",
         .example = {"sr.categories(sr.to_categorical(['b', 'a', 'b']))", "['b', 'a']"},
         .rows = kAllRows,
         .call = [](const Arguments& a) { return Object{categories(a.at<Array>(0)).value_or(Value())}; }},
        {.name = "validity_error",
         .parameters = {{"array", kRows}},
         .keywords = {{"exception", kFlag, false}},
         .returns = {"str"},
         .summary = "Loads every buffer, and gives the first fault in them or an empty string. `exception` raises it.",
         .example = {"sr.validity_error([[1], []])", "''"},
         .rows = kAllRows,
         .call = [](const Arguments& a) { return Object{Value(validity_error(a.at<Array>(0), a.at<bool>(1)))}; }},
        {.name = "is_valid",
         .parameters = {{"array", kRows}},
         .keywords = {{"exception", kFlag, false}},
         .returns = {"bool"},
         .summary = "Whether `validity_error` finds no fault.",
         .example = {"sr.is_valid([[1], []])", "True"},
         .rows = kAllRows,
         .call = [](const Arguments& a) { return Object{Array(is_valid(a.at<Array>(0), a.at<bool>(1)))}; }},
    }};

}  // namespace
}  // namespace serrate
