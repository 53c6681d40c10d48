// Arrays with the structure of another, and other values or dtypes.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/text.hpp"
#include "layout/logical/labels.hpp"
#include "layout/take.hpp"
#include "layout/value_text.hpp"
#include "ops/table/operation.hpp"
#include "ops/traverse.hpp"
#include "ops/types/decimal.hpp"
#include "ops/types/exact.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

// As Python's str() would write it.
std::string text_of_value(const Value& value) {
  if (const auto* text = value.get_if<std::string>()) return *text;
  if (const auto* bytes = value.get_if<Value::Bytes>()) return bytes->data;
  if (const auto* flag = value.get_if<bool>()) return *flag ? "True" : "False";
  if (const auto* real = value.get_if<double>()) return float_text(*real);
  if (const auto* z = value.get_if<std::complex<double>>()) {
    return z->real() == 0 ? fmt::format("{}j", z->imag()) : fmt::format("({}{:+}j)", z->real(), z->imag());
  }
  return to_json(value);
}

Content filled_strings(const Content& like, const std::string& text) {
  Device& device = like.device();
  const Buffer bytes = upload_literal(device, host_items(std::vector<char>(text.begin(), text.end()), SERRATE_UINT8));
  const ListsPtr lists =
      Lists::scattered(filled(device, 0, like.length()), filled(device, bytes.length(), like.length()));
  return make_string(lists, bytes, like.parameters().text("__array__") == "string")
      .with_parameters(without_labels(like.parameters()));
}

// As NumPy reads a string into numbers: any but the empty one is true.
Content number_from_text(const Call& call, const std::string& text, const Dtype& dtype) {
  if (dtype.is_bool()) return make_numbers(bools(call.device(), !text.empty(), 1));
  const auto parses = [&text](auto& number) {
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
    return failure == std::errc() && end == text.data() + text.size();
  };
  if (std::int64_t integer = 0; parses(integer)) return make_numbers(filled(call.device(), integer, 1));
  if (double real = 0; !dtype.is_integer() && parses(real)) {
    return make_numbers(filled(call.device(), SERRATE_FLOAT64, std::bit_cast<std::uint64_t>(real), 1));
  }
  call.fail(ErrorKind::value, quote(text) + " is not a number of dtype " + dtype.name());
}

bool has_other_unit(const Content& content, const Dtype& dtype) {
  if (const Primitive* time = content.primitive()) {
    return dtype.is_time() && time->dtype.family == dtype.family && time->dtype != dtype && !dtype.unit.empty();
  }
  const auto children = content.children();
  return std::any_of(children.begin(), children.end(),
                     [&](const Content& child) { return has_other_unit(child, dtype); });
}

Content in_unit(const Content& content, const Dtype& dtype, const Place& place) {
  if (!has_other_unit(content, dtype)) return content;
  if (const Primitive* time = content.primitive()) {
    return make_primitive(convert_exactly(*time, dtype, place), content.parameters());
  }
  return map_children(content, place,
                      [&](const Content& child, const Place& below) { return in_unit(child, dtype, below); });
}

Array fill(std::string_view name, const Array& x, const Array& value, const FillOptions& options) {
  const Call call(name, {x, value});
  if (!value.is_scalar()) call.fail(ErrorKind::type, "the fill value must be a scalar");
  const std::optional<Dtype> wanted = options.dtype ? std::optional(Dtype::named(*options.dtype)) : std::nullopt;
  return call.result(rewrite(call[0], [&](const Content& content) {
    if (const auto type = decimal_type(content); type && !wanted) {
      const Content number = exact_type(call[1]) ? call[1] : literal_as_decimal(value.to_list(), call.device());
      if (!number) call.fail(ErrorKind::type, type->name() + " cannot be filled with " + to_json(value.to_list()));
      return repeat_item(convert_decimals(number, *type, {.depth = 0}), content.length());
    }
    if (content.is_string() && !wanted) {
      return filled_strings(content, name == "zeros_like" ? "" : text_of_value(value.to_list()));
    }
    const Primitive* old = content.primitive();
    const bool is_typed = old != nullptr || content.is_string();
    if (!is_typed && !(content.unknown() != nullptr && wanted && options.including_unknown)) return Content();
    const Dtype dtype = wanted ? *wanted : old->dtype;
    const Content number = decimal_type(call[1]) ? make_primitive(decimals_as(call[1], dtype))
                           : call[1].is_string() ? number_from_text(call, text_of_value(value.to_list()), dtype)
                                                 : call[1];
    if (number.primitive() == nullptr) call.fail(ErrorKind::type, "numbers cannot be filled with " + type_of(number));
    const Content fitting = make_primitive(convert_exactly(*number.primitive(), dtype, {.depth = 0}));
    return make_primitive(
        *repeat_item(fitting, content.length()).primitive(),
        old != nullptr ? relabelled(content.parameters(), dtype, content.parameters()) : Parameters());
  }));
}

}  // namespace

Array values_astype(const Array& x, const std::string& to, bool including_unknown) {
  const Call call("values_astype", x);
  const Dtype dtype = Dtype::named(to);
  return call.result(rewrite(in_unit(call[0], dtype, {}), [&](const Content& content) {
    if (decimal_type(content)) return make_primitive(decimals_as(content, dtype));
    if (content.is_string() || (content.unknown() != nullptr && !including_unknown)) return content;
    const auto numbers = as_numbers(content, dtype);
    // As in NumPy, a time keeps its unit if the dtype names none.
    if (numbers && dtype.is_time() && dtype.unit.empty() && numbers->dtype.family == dtype.family) return content;
    if (!numbers) return Content();
    const Parameters& given = content.parameters();
    return make_primitive(convert(*numbers, dtype), numbers->dtype == dtype ? given : relabelled(given, dtype, given));
  }));
}

Array zeros_like(const Array& x, const FillOptions& options) { return fill("zeros_like", x, 0, options); }

Array ones_like(const Array& x, const FillOptions& options) { return fill("ones_like", x, 1, options); }

Array full_like(const Array& x, const Array& fill_value, const FillOptions& options) {
  return fill("full_like", x, fill_value, options);
}

namespace {

FillOptions fill_options(const Arguments& a) {
  return {a.get<std::optional<std::string>>("dtype"), a.get<bool>("including_unknown")};
}

Object call_full_like(const Arguments& a) {
  return {full_like(a.get<Array>("array"), a.get<Array>("fill_value"), fill_options(a))};
}

const Declare kOperations{
    "Elementwise",
    {
        {.name = "values_astype",
         .parameters = {{"array", kRows}, {"to", kDtype}},
         .keywords = {{"including_unknown", kFlag, false}},
         .returns = kLikeItsInput,
         .summary = "Converts every number to a dtype. Floats saturate into integers, and NaN becomes 0.",
         .example = {"sr.values_astype([2.7, 1e9], 'int8')", "[2, 127]"},
         .rows = kEachRow,
         .call = calls(values_astype)},
        {.name = "zeros_like",
         .parameters = {{"array", kRows}},
         .keywords = {{"dtype", kDtype, kNone}, {"including_unknown", kFlag, false}},
         .returns = kLikeItsInput,
         .summary = "The same structure, filled with zeros.",
         .example = {"sr.zeros_like([[1, 2], [3]])", "[[0, 0], [0]]"},
         .rows = kEachRow,
         .call = calls(zeros_like, fill_options)},
        {.name = "ones_like",
         .parameters = {{"array", kRows}},
         .keywords = {{"dtype", kDtype, kNone}, {"including_unknown", kFlag, false}},
         .returns = kLikeItsInput,
         .summary = "The same structure, filled with ones.",
         .example = {"sr.ones_like([[1, 2], [3]], dtype='float32')", "[[1.0, 1.0], [1.0]]"},
         .rows = kEachRow,
         .call = calls(ones_like, fill_options)},
        {.name = "full_like",
         .parameters = {{"array", kRows}, {"fill_value", kTable}},
         .keywords = {{"dtype", kDtype, kNone}, {"including_unknown", kFlag, false}},
         .returns = kLikeItsInput,
         .summary = "The same structure, filled with one value.",
         .example = {"sr.full_like([[1, 2], [3]], 7)", "[[7, 7], [7]]"},
         .rows = kEachRow,
         .call = call_full_like},
    }};

}  // namespace
}  // namespace serrate
