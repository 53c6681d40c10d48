#include "ops/ufunc/ufunc.hpp"

#include <fmt/format.h>

#include <cmath>

#include "layout/logical/labels.hpp"
#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "ops/types/decimal.hpp"
#include "ops/ufunc/complex.hpp"
#include "ops/ufunc/strings.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

std::optional<double> real_value(const Term& term) {
  if (term.literal == nullptr) return std::nullopt;
  if (const auto* integer = term.literal->get_if<int64_t>()) return static_cast<double>(*integer);
  if (const auto* real = term.literal->get_if<double>()) return *real;
  return std::nullopt;
}

Dtype common_dtype(const Term& a, const Term& b) {
  if ((a.literal == nullptr) == (b.literal == nullptr)) return promote(a.numbers.dtype, b.numbers.dtype);
  return a.literal != nullptr ? promote_with_literal(b.numbers.dtype, a.numbers.dtype)
                              : promote_with_literal(a.numbers.dtype, b.numbers.dtype);
}

std::optional<Dtype> computing_dtype(Domain domain, const Term& a, const Term& b) {
  if (domain == Domain::logical) return Dtype(SERRATE_BOOL);
  const Dtype common = common_dtype(a, b);
  const bool is_exact = common.is_bool() || common.is_integer();
  switch (domain) {
    case Domain::signed_only:
      return common.is_bool() ? std::nullopt : std::optional(common);
    case Domain::bits:
      return is_exact ? std::optional(common) : std::nullopt;
    case Domain::shift:
      if (!is_exact) return std::nullopt;
      [[fallthrough]];
    case Domain::number:
      return common.is_bool() ? Dtype(SERRATE_INT8) : common;
    case Domain::floating:
      if (a.literal != nullptr || b.literal != nullptr) return float_for(common);
      return promote(float_for(a.numbers.dtype), float_for(b.numbers.dtype));
    case Domain::integer:
      return common.is_integer() ? std::optional(common) : std::nullopt;
    case Domain::scaling:
      if (promote(b.numbers.dtype, SERRATE_INT64) != Dtype(SERRATE_INT64)) return std::nullopt;
      return float_for(a.numbers.dtype);
    case Domain::special:
      return common.storage == SERRATE_FLOAT32 ? common : promote(common, SERRATE_FLOAT64);
    case Domain::ratio:
      return is_exact ? Dtype(SERRATE_FLOAT64) : common;
    case Domain::wide:
      return promote(common, SERRATE_FLOAT64);
    default:
      return common;
  }
}

void require_in_range(const Call& call, const Term& term, const Dtype& dtype) {
  if (term.literal == nullptr || !dtype.is_integer() || !term.numbers.dtype.is_integer()) return;
  const Buffer& given = term.numbers.data;
  const Buffer stored = convert(given, dtype.storage);
  const bool sign_flips =
      term.numbers.dtype.is_unsigned() != dtype.is_unsigned() && given.constant() > INT64_MAX * 1ULL;
  if (stored.constant() != given.constant() || sign_flips) {
    call.fail(ErrorKind::value, fmt::format("{} does not fit in {}", to_json(*term.literal), dtype.name()));
  }
}

// Integers of any two dtypes compare by their true values.
Buffer compare_integers(const Ufunc& ufunc, const Buffer& a, const Buffer& b) {
  if ((a.dtype() == SERRATE_UINT64) == (b.dtype() == SERRATE_UINT64)) return ufunc.function(a, b);
  const Buffer negative = (a.dtype() == SERRATE_UINT64 ? b : a) < 0;
  const auto side = [&negative](const Buffer& x) {
    return choose(negative, x.dtype() == SERRATE_UINT64 ? 1 : 0, convert(x, SERRATE_UINT64));
  };
  return ufunc.function(side(a), side(b));
}

Primitive on_complex(const Call& call, const Ufunc& ufunc, const Primitive& x, const Primitive& y,
                     std::optional<double> exponent) {
  const Complex a{x.data, x.imaginary};
  const bool is_whole = exponent && std::abs(*exponent) < 100 && *exponent == std::trunc(*exponent);
  const auto result = is_whole ? whole_power(a, static_cast<int64_t>(*exponent))
                               : complex_ufunc(exponent == 0.5 ? "sqrt" : ufunc.name, a, {y.data, y.imaginary});
  if (!result) call.fail(ErrorKind::type, "it does not apply to " + x.dtype.name());
  if (!result->imaginary) return {result->real.dtype(), result->real};
  return {x.dtype, convert(result->real, x.dtype.storage), convert(result->imaginary, x.dtype.storage)};
}

// As in NumPy, only a literal exponent chooses a cheaper operation, so the bits never depend on what is known of data.
Buffer power(const Call& call, const Buffer& base, const Term& exponent, const Buffer& converted, const Place& place) {
  const std::optional<double> literal = real_value(exponent);
  if (literal == 2) return base * base;
  if (is_float(base.dtype())) {
    if (literal == 0.5) return compute(SERRATE_OP_SQRT, base);
    if (literal == -1) return filled_like(base, 1.0) / base;
  } else if (!exponent.numbers.dtype.is_unsigned()) {
    if (const auto bad = place.first(converted < 0)) {
      call.fail(ErrorKind::value, fmt::format("{} raises an integer to the power {}; convert it to a float first",
                                              place.describe(*bad), item(converted, *bad).get()));
    }
  }
  return compute(SERRATE_OP_POWER, base, converted);
}

// What Broadcast gives for the commonest operands, at a third of its cost on small arrays: numbers in the same packed
// lists, or beside a scalar. Null for all others.
template <class Action>
Content in_shared_lists(const Call& call, const Content& a, const Content& b, const Place& place,
                        const Action& action) {
  const bool repeats_a = call.is_scalar(0);
  const bool repeats_b = call.is_scalar(call.size() - 1);
  const Content& first = repeats_a ? b : a;
  const Content& second = repeats_b ? a : b;
  if (first.primitive() != nullptr && second.primitive() != nullptr) {
    const Length& length = first.length();
    if (a.primitive() == nullptr || b.primitive() == nullptr || !length.same_as(second.length())) return {};
    return action(repeats_a ? repeat_item(a, length) : a, repeats_b ? repeat_item(b, length) : b, place);
  }
  const List* list = first.dimension();
  const List* other = second.dimension();
  if (list == nullptr || other == nullptr || list->lists != other->lists) return {};
  if (!list->lists->is_packed() || list->lists->size()) return {};
  const Content items = in_shared_lists(call, repeats_a ? a : list->content, repeats_b ? b : other->content,
                                        place.inside(list->lists), action);
  return items ? make_list(list->lists, items, first.parameters().shared_with(second.parameters())) : items;
}

}  // namespace

Primitive compute_ufunc(const Call& call, const Ufunc& ufunc, const Term& a, const Term& b, const Place& place) {
  const Dtype& first = a.numbers.dtype;
  const Dtype& second = b.numbers.dtype;
  const auto refuse = [&] {
    return "it does not apply to " + first.name() + (ufunc.arity == 1 ? "" : " and " + second.name());
  };
  if ((first.is_time() || second.is_time()) && ufunc.domain != Domain::logical) {
    const auto result = compute_time_ufunc(ufunc, a.numbers, b.numbers, place);
    if (!result) call.fail(ErrorKind::type, refuse());
    return *result;
  }
  if (ufunc.domain == Domain::comparison && first.is_integer() && second.is_integer()) {
    return {SERRATE_BOOL, compare_integers(ufunc, a.numbers.data, b.numbers.data)};
  }
  const std::optional<Dtype> dtype = computing_dtype(ufunc.domain, a, b);
  if (!dtype) call.fail(ErrorKind::type, refuse());
  require_in_range(call, a, *dtype);
  require_in_range(call, b, *dtype);
  const Primitive x = convert(a.numbers, *dtype);
  const Primitive y =
      ufunc.arity == 1 ? x : convert(b.numbers, ufunc.domain == Domain::scaling ? SERRATE_INT64 : *dtype);
  const bool is_power = ufunc.name == "power";
  if (dtype->is_complex()) return on_complex(call, ufunc, x, y, is_power ? real_value(b) : std::nullopt);
  const Buffer result = is_power ? power(call, x.data, b, y.data, place) : ufunc.function(x.data, y.data);
  if (result.dtype() == SERRATE_BOOL) return {SERRATE_BOOL, result};
  const serrate_dtype stored = ufunc.result.value_or(dtype->storage);
  return {stored, convert(result, stored)};
}

Array apply_ufunc(std::string_view name, const std::vector<Array>& operands) {
  return apply_ufunc(find_ufunc(name), operands);
}

Array apply_ufunc(const Ufunc& ufunc, const std::vector<Array>& operands) {
  const Call call(ufunc.called, operands);
  if (std::ssize(operands) != ufunc.arity) {
    call.fail(ErrorKind::type, fmt::format("it takes {} arguments, not {}", ufunc.arity, operands.size()));
  }
  for (std::size_t k = 0; k < call.size(); ++k) call.refuse_none(k);
  const std::size_t last = operands.size() - 1;
  const auto on_numbers = [&](const Content& a, const Content& b, const Place& place) {
    const Primitive result = compute_ufunc(call, ufunc, {*a.primitive(), call.literal_number(0)},
                                           {*b.primitive(), call.literal_number(last)}, place);
    const Content& typed = call.is_scalar(0) ? b : a;
    Parameters parameters = typed.parameters().shared_with((call.is_scalar(last) ? typed : b).parameters());
    if (!parameters.empty()) parameters.set("__categorical__", "null");
    if (!a.parameters().empty() || !b.parameters().empty()) {
      // A datetime plus a span keeps its zone, and two datetimes keep the one that they share.
      const auto is_date = [](const Content& x) { return x.primitive()->dtype.family == Dtype::Family::datetime; };
      parameters = relabelled(parameters, result.dtype,
                              is_date(a) == is_date(b) ? parameters : (is_date(a) ? a : b).parameters());
    }
    return make_primitive({result.dtype, result.data, result.imaginary}, std::move(parameters));
  };
  const auto action = [&](const Contents& inputs, const Place& place) -> Contents {
    const Content& a = inputs[0];
    const Content& b = inputs[last];
    if (decimal_type(a) || decimal_type(b)) {
      const auto is_number = [](const Content& x) { return x.primitive() != nullptr || decimal_type(x); };
      if (!is_number(a) || !is_number(b)) return {};
      // A Python integer has only as many digits as it is written with.
      const auto operand = [&](std::size_t k) {
        const Value* literal = exact_type(inputs[k]) ? call.literal_number(k) : nullptr;
        const Content number = literal != nullptr ? literal_as_decimal(*literal, call.device()) : Content();
        return number ? repeat_item(number, inputs[k].length()) : inputs[k];
      };
      if (Content exact = decimal_ufunc(call, ufunc.name, operand(0), operand(last), place)) return {exact};
      return {on_numbers(with_floats_for_decimals(a), with_floats_for_decimals(b), place)};
    }
    const bool is_equality = ufunc.name == "equal" || ufunc.name == "not_equal";
    if (is_equality && (a.is_string() || b.is_string())) {
      Buffer same;
      if (a.is_string() && b.is_string()) {
        const std::optional<Value>& literal = operands[last].state().literal;
        same = equal_strings(*a.list(), *b.list(), literal ? literal->get_if<std::string>() : nullptr);
      }
      if (a.unknown() != nullptr || b.unknown() != nullptr)
        same = as_numbers(a.is_string() ? b : a, SERRATE_BOOL)->data;
      if (same) return {make_numbers(ufunc.name == "equal" ? same : ~same)};
    }
    if (a.is_string() && b.is_string() && (ufunc.name.starts_with("less") || ufunc.name.starts_with("greater"))) {
      const Buffer order = compare_strings(*a.list(), *b.list());
      const Buffer sign = ufunc.name.starts_with("less") ? -order : order;
      return {make_numbers(ufunc.name.ends_with("equal") ? sign >= 0 : sign > 0)};
    }
    if (a.primitive() == nullptr || b.primitive() == nullptr) return {};
    return {on_numbers(a, b, place)};
  };
  const Content quick = in_shared_lists(call, call[0], call[last], {}, on_numbers);
  Array result = call.result(quick ? quick : Broadcast{.action = action, .enters_records = false}.run(call)[0]);
  // Arithmetic on Python numbers gives a Python number, so that `x * (pi / 180)` keeps x's dtype.
  return call.literal_number(0) != nullptr && call.literal_number(last) != nullptr ? result.to_list() : result;
}

}  // namespace serrate
