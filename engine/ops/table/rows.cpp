#include "ops/table/rows.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ops/broadcast.hpp"
#include "ops/table/operation.hpp"

namespace serrate {
namespace {

using Objects = std::vector<Object>;

// The arrays that were given for a parameter, if it can hold rows.
Objects rows_in(const Arguments& arguments, const Parameter& parameter) {
  if (parameter.kind == kRowsRest) return arguments.rest();
  const Object& object = arguments[parameter.name];
  if (object.is_none() || (parameter.kind != kRows && parameter.kind != kRowsList)) return {};
  if (parameter.kind == kRows) return {object};
  if (const auto* dict = object.get_if<Object::Dict>()) return dict->items;
  if (object.share != Share::whole) refuse_split("an array in place of a list of arrays is taken apart by rows");
  return object.to_items();
}

}  // namespace

void refuse_split(const std::string& reason) { throw Error(ErrorKind::value, "cannot stream: " + reason); }

void needs_all_rows(const Arguments& arguments) {
  refuse_split(fmt::format("{} needs all rows at once", arguments.operation().name));
}

bool depends_on_part(const Object& object) {
  return object.share != Share::whole || std::ranges::any_of(object.items(), depends_on_part);
}

Share share_of(const Arguments& arguments) {
  const Operation& operation = arguments.operation();
  const RowRule& rule = operation.rows;
  if (rule.check != nullptr) rule.check(arguments);

  Objects operands;
  bool has_rows = false;
  bool others_vary = false;
  for (const auto* group : {&operation.parameters, &operation.keywords}) {
    for (const Parameter& parameter : *group) {
      has_rows |= parameter.kind <= kRowsRest;
      others_vary |= parameter.kind > kRowsRest && depends_on_part(arguments[parameter.name]);
      for (const Object& object : rows_in(arguments, parameter)) {
        operands.push_back(object);
        // An optional array, such as a weight, is broadcast into the others.
        if (!rule.along_axis || parameter.fallback || operand_of(object).is_scalar) continue;
        require_inner_axis(operation.name, object, operation.find("axis") ? arguments.get<Axis>("axis") : -1);
      }
    }
  }
  // With no parameter for rows, the check has seen to everything.
  if (!has_rows) return rule.share;
  if (others_vary) refuse_split(fmt::format("the other arguments of {} must be the same for all rows", operation.name));
  require_paired(operation.name, operands,
                 arguments.get<std::optional<bool>>("right_broadcast").value_or(rule.numpy_rule));
  return rule.share;
}

SplitOperand operand_of(const Object& object) {
  if (object.share == Share::counts) refuse_split("a histogram can only be added to another, or be the result");
  if (object.share == Share::whole && depends_on_part(object))
    refuse_split("a list or dict of arrays joins their rows");
  const Array array = object.to_array();
  return {Call("", array)[0], array.is_scalar(), object.share == Share::rows};
}

void require_whole(std::string_view what, const Object& object) {
  if (depends_on_part(object)) refuse_split(fmt::format("{} must be the same for all rows", what));
}

void require_same_rows(std::string_view what, const Content& a, const Content& b) {
  if (a.length().get() != b.length().get()) {
    refuse_split(fmt::format("{} pairs arrays that do not have the same rows", what));
  }
}

// With `numpy_rule`, regular arrays line up their innermost dimensions, so a shallow one has no axis of rows.
void require_paired(std::string_view what, const Objects& objects, bool numpy_rule) {
  std::vector<SplitOperand> operands;
  Contents contents;
  for (const Object& object : objects) contents.push_back(operands.emplace_back(operand_of(object)).content);
  const int depth = numpy_rule ? numpy_depth(contents) : 0;
  const SplitOperand* first = nullptr;
  for (const SplitOperand& operand : operands) {
    const bool is_inner = depth > 1 && list_depth(operand.content) < depth;
    if (operand.is_rows) {
      if (is_inner) refuse_split(fmt::format("{} lines up the rows with an inner dimension, as in NumPy", what));
      if (first == nullptr) first = &operand;
      require_same_rows(what, first->content, operand.content);
    } else if (!is_inner && operand.content.length().get() != 1) {
      refuse_split(fmt::format("{} pairs the rows with those of an array that is not streamed", what));
    }
  }
}

void require_inner_axis(std::string_view what, const Object& array, const Axis& axis) {
  if (!axis || *axis == 0 || *axis <= -operand_of(array).content.least_depth()) {
    refuse_split(fmt::format("{} with axis={} works across rows", what, axis ? std::to_string(*axis) : "None"));
  }
}

}  // namespace serrate
