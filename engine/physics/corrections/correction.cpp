// Correction's public side: its arguments are checked and broadcast, and its range checks run.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "physics/corrections/evaluate.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

[[noreturn]] void refuse(const Correction& correction, std::size_t input, const std::string& given) {
  const Correction::Variable& variable = correction.inputs()[input];
  const char* needed = variable.type == "string" ? "one string" : variable.type == "int" ? "integers" : "real numbers";
  throw Error(ErrorKind::type, fmt::format("correction {}: input {} takes {}, not {}", quote(correction.name()),
                                           quote(variable.name), needed, given));
}

// The items in the type that the input declares, or null if they are further down.
Buffer numbers_for(const Correction& correction, std::size_t input, const Content& content) {
  if (content.dimension() != nullptr || content.option() != nullptr || content.as_union() != nullptr) return {};
  const bool is_real = input < correction.inputs().size() && correction.inputs()[input].type == "real";
  const serrate_dtype dtype = is_real ? SERRATE_FLOAT64 : SERRATE_INT64;
  const auto numbers = as_numbers(content, dtype);
  if (!numbers || numbers->dtype.family != Dtype::Family::real) refuse(correction, input, type_of(content));
  return !is_real && numbers->dtype.is_float() ? corrections::truncated(numbers->data) : convert(numbers->data, dtype);
}

// One kernel finds the first item that fails any check.
void run_checks(const std::vector<corrections::Check>& checks, const Place& place, bool has_rows) {
  Buffer failed;
  for (const corrections::Check& check : checks) failed = failed ? failed | check.failed : check.failed;
  const auto position = failed ? place.first(failed) : std::nullopt;
  if (!position) return;
  for (const corrections::Check& check : checks) {
    if (item(check.failed, *position).get() == 0) continue;
    throw Error(ErrorKind::value, check.message(*position, has_rows ? " in " + place.describe(*position) : ""));
  }
}

}  // namespace

const std::string& Correction::name() const { return state_->name; }
const std::string& Correction::description() const { return state_->description; }
std::int64_t Correction::version() const { return state_->version; }
const std::vector<Correction::Variable>& Correction::inputs() const { return state_->inputs; }
const Correction::Variable& Correction::output() const { return state_->output; }

Array Correction::evaluate(const std::vector<Array>& arguments) const {
  if (arguments.size() != inputs().size()) {
    std::vector<std::string> names;
    for (const Variable& input : inputs()) names.push_back(printable(input.name));
    throw Error(ErrorKind::type,
                fmt::format("correction {} takes {} ({}), not {}", quote(name()), counted(std::ssize(names), "input"),
                            fmt::join(names, ", "), arguments.size()));
  }
  // A number stands in for each string, and for the inputs of a correction that has none.
  std::vector<Array> operands(std::max<std::size_t>(arguments.size(), 1), Array(0));
  std::vector<std::string> texts(operands.size());
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const Value value = arguments[k].is_scalar() ? arguments[k].to_list() : Value();
    if (inputs()[k].type == "string") {
      if (value.get_if<std::string>() == nullptr) refuse(*this, k, arguments[k].type());
      texts[k] = value.get<std::string>();
    } else {
      if (inputs()[k].type == "int" && value.get_if<double>() != nullptr) refuse(*this, k, arguments[k].type());
      // As a literal, a computed scalar chooses its branch on the host too.
      const bool is_number = value.get_if<double>() != nullptr || value.get_if<std::int64_t>() != nullptr;
      operands[k] = is_number ? Array(value) : arguments[k];
    }
  }

  const Call call("evaluate", operands);
  const bool has_rows = !std::ranges::all_of(operands, &Array::is_scalar);
  const auto action = [&](const Contents& contents, const Place& place) {
    corrections::Inputs given{.texts = texts};
    for (const Content& content : contents) given.numbers.push_back(numbers_for(*this, given.numbers.size(), content));
    if (std::ranges::any_of(given.numbers, std::logical_not())) return Contents();
    std::vector<corrections::Check> checks;
    const Buffer values = corrections::evaluate(*state_, std::move(given), checks);
    run_checks(checks, place, has_rows);
    return Contents{make_numbers(values)};
  };
  return call.result(Broadcast{action}.run(call)[0]);
}

}  // namespace serrate
