// Functions of each number that are not ufuncs.
#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "ops/table/operation.hpp"
#include "ops/types/decimal.hpp"
#include "ops/types/exact.hpp"
#include "ops/ufunc/ufunc.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

// Replaces the numbers, but not the bytes of strings. Decimals stay as they are, unless they have a function too.
Array map_numbers(const Call& call, const std::function<Content(const Primitive&)>& function,
                  const std::function<Content(const Content&)>& on_decimals = {}) {
  return call.result(rewrite(call[0], [&](const Content& content) {
    if (on_decimals && decimal_type(content)) return on_decimals(content);
    if (content.is_string()) return content;
    return content.primitive() != nullptr ? function(*content.primitive()) : Content();
  }));
}

Array broadcast_numbers(const Call& call, const std::function<Primitive(const std::vector<Term>&)>& function) {
  for (std::size_t k = 0; k < call.size(); ++k) call.refuse_none(k);
  const auto action = [&](const Contents& inputs, const Place&) -> Contents {
    std::vector<Term> terms;
    for (const Content& input : inputs) {
      if (input.primitive() == nullptr && !decimal_type(input)) return {};
      terms.push_back({*with_floats_for_decimals(input).primitive(), call.literal_number(terms.size())});
    }
    return {make_primitive(function(terms))};
  };
  return call.result(Broadcast{action}.run(call)[0]);
}

Primitive map_parts(const Primitive& x, const std::function<Buffer(const Buffer&)>& function) {
  const auto part = [&](const Buffer& data) { return data ? convert(function(data), x.dtype.storage) : Buffer(); };
  return {x.dtype, part(x.data), part(x.imaginary)};
}

// Half-way cases go to the even multiple.
Buffer round_integers(const Buffer& x, int64_t digits) {
  constexpr int64_t kMostDigits = 18;
  if (digits > kMostDigits) return filled_like(x, 0.0);
  int64_t unit = 1;
  for (int64_t k = 0; k < digits; ++k) unit *= 10;
  const Buffer below = x / unit;
  const Buffer rest = x % unit;
  const Buffer up = (rest > unit / 2) | (equal(rest, unit / 2) & equal(below & 1, 1));
  return select(up, below + 1, below) * unit;
}

// NumPy's steps, each rounded to the dtype.
Buffer round_floats(const Buffer& x, int64_t decimals) {
  double power = 1;
  for (int64_t k = 0; k < std::abs(std::clamp<int64_t>(decimals, -400, 400)); ++k) power *= 10;
  const auto rounded = [&x](const Buffer& wide) { return convert(wide, x.dtype()); };
  const Buffer scale = rounded(filled_like(x, power));
  const Buffer whole = compute(SERRATE_OP_RINT, rounded(decimals >= 0 ? x * scale : x / scale));
  return decimals >= 0 ? whole / scale : whole * scale;
}

// An optional item or list as a list of optional items, as long as its counterpart in `shape` where it is missing.
Content sink_option(const Content& content, const Lists& shape) {
  const Option* option = content.option();
  if (option == nullptr) return content;
  const List* list = option->content.dimension();
  if (list == nullptr) return make_regular(content, 1, content.length());
  const ListsPtr lists = list->lists->size()
                             ? list->lists
                             : Lists::from_counts(select(option->valid, list->lists->counts(), shape.counts()));
  return make_list(lists, take_optional(list->content, lists->spread(list->lists->starts()) + lists->ranks(),
                                        lists->spread(option->valid)));
}

}  // namespace

Array where(const Array& condition, const Array& x, const Array& y, bool mergebool) {
  const Call call("where", {x, y, condition});
  call.refuse_none(2);
  Broadcast rules;
  rules.action = [&](const Contents& inputs, const Place& place) -> Contents {
    const auto shaped = std::find_if(inputs.begin(), inputs.end(), std::mem_fn(&Content::dimension));
    if (shaped != inputs.end() && without_option(inputs[2]).dimension() != nullptr &&
        std::any_of(inputs.begin(), inputs.end(), std::mem_fn(&Content::option))) {
      Contents next;
      for (const Content& input : inputs) next.push_back(sink_option(input, *shaped->list()->lists));
      return rules.step(call, next, place);
    }
    // Only a missing condition makes a result missing whichever side it would choose.
    if (const Option* option = inputs[2].option()) {
      const Contents next{blank(inputs[0], option->valid), blank(inputs[1], option->valid), option->content};
      return {make_option(option->valid, rules.step(call, next, place.only(option->valid))[0])};
    }
    const Primitive* numbers = inputs[2].primitive();
    if (numbers == nullptr) return {};
    const Buffer chosen = convert(*numbers, SERRATE_BOOL).data;
    const Contents sides = exact_parts({{inputs[0], place.only(chosen), call.literal_number(0)},
                                        {inputs[1], place.only(~chosen), call.literal_number(1)}});
    return {unite(choose(chosen, 0, 1), sides, mergebool)};
  };
  return call.result(rules.run(call)[0]);
}

std::vector<Array> where(const Array& condition) {
  const Array grid = to_regular(condition, std::nullopt);
  const Call call("where", grid);
  std::vector<int64_t> sizes;
  Content items = call.array();
  Buffer live;
  for (live = validity(items); without_option(items).dimension() != nullptr; live = both(live, validity(items))) {
    const List list = *without_option(items).list();
    sizes.push_back(list.lists->size().value_or(0));
    live = list.lists->spread(live);
    items = list.content;
  }
  const auto numbers = as_numbers(without_option(items));
  if (!numbers) call.fail(ErrorKind::type, "it does not apply to " + type_of(items));
  Buffer rest = true_positions(both(convert(*numbers, SERRATE_BOOL).data, live));
  std::vector<Array> positions;
  for (auto size = sizes.rbegin(); size != sizes.rend(); ++size) {
    positions.insert(positions.begin(), wrap(make_numbers(rest % *size)));
    rest = rest / *size;
  }
  positions.insert(positions.begin(), wrap(make_numbers(rest)));
  return positions;
}

Array isclose(const Array& a, const Array& b, const CloseOptions& options) {
  const Call call("isclose", {a, b});
  return broadcast_numbers(call, [&](const std::vector<Term>& terms) -> Primitive {
    const auto apply = [&call](std::string_view name, const Term& x, const Term& y) {
      return compute_ufunc(call, find_ufunc(name), x, y);
    };
    const Term& x = terms[0];
    Term y = terms[1];
    if (x.numbers.dtype.is_time()) return apply("equal", x, y);
    y.numbers = convert(y.numbers, promote_with_literal(y.numbers.dtype, SERRATE_FLOAT64));
    const Term difference{apply("subtract", x, y)};
    const Buffer distance = convert(apply("abs", difference, difference).data, SERRATE_FLOAT64);
    const Buffer size = convert(apply("abs", y, y).data, SERRATE_FLOAT64);
    const Buffer close =
        ((distance <= size * options.rtol + options.atol) & apply("isfinite", y, y).data) | apply("equal", x, y).data;
    return {SERRATE_BOOL, options.equal_nan ? close | (apply("isnan", x, x).data & apply("isnan", y, y).data) : close};
  });
}

Array round(const Array& x, int64_t decimals) {
  const Call call("round", x);
  const auto on_numbers = [&](const Primitive& numbers) {
    if (numbers.dtype.is_time()) call.fail(ErrorKind::type, "it does not apply to " + numbers.dtype.name());
    if (!numbers.dtype.is_integer()) {
      const Primitive real = convert(numbers, float_for(numbers.dtype));
      return make_primitive(map_parts(real, [decimals](const Buffer& part) { return round_floats(part, decimals); }));
    }
    return make_primitive(map_parts(numbers, [decimals](const Buffer& part) {
      return decimals >= 0 ? part : round_integers(part, -std::max<int64_t>(decimals, -100));
    }));
  };
  return map_numbers(call, on_numbers, [decimals](const Content& exact) { return round_decimals(exact, decimals); });
}

Array clip(const Array& x, const std::optional<Array>& min, const std::optional<Array>& max) {
  const Array raised = min ? maximum(x, *min) : x;
  return max ? minimum(raised, *max) : raised;
}

Array real(const Array& x) {
  return map_numbers(Call("real", x), [](const Primitive& numbers) {
    return numbers.imaginary ? make_numbers(numbers.data) : make_primitive(numbers);
  });
}

Array imag(const Array& x) {
  const auto on_numbers = [](const Primitive& numbers) {
    const Buffer& data = numbers.data;
    return numbers.imaginary ? make_numbers(numbers.imaginary)
                             : make_primitive({numbers.dtype, filled(data.device(), data.dtype(), 0, data.length())});
  };
  return map_numbers(Call("imag", x), on_numbers,
                     [&](const Content& decimals) { return on_numbers(decimals_as(decimals, SERRATE_FLOAT64)); });
}

Array nan_to_num(const Array& x, const NanOptions& options) {
  const Call call("nan_to_num", {x, options.nan, options.posinf.value_or(0.0), options.neginf.value_or(0.0)});
  const auto replace = [&options](const Primitive& numbers, const std::vector<Primitive>& fills) {
    if (!is_float(numbers.dtype.storage)) return numbers;
    return map_parts(numbers, [&](const Buffer& part) {
      const auto fill = [&](std::size_t k) { return convert(fills[k].data, part.dtype()); };
      const double most = part.dtype() == SERRATE_FLOAT64 ? DBL_MAX : part.dtype() == SERRATE_FLOAT32 ? FLT_MAX : 65504;
      const Buffer top = choose(equal(part, HUGE_VAL), options.posinf ? Operand(fill(1)) : most, part);
      const Buffer finite = choose(equal(part, -HUGE_VAL), options.neginf ? Operand(fill(2)) : -most, top);
      return select(differs(part, part), fill(0), finite);
    });
  };
  if (!call.is_scalar(1) || !call.is_scalar(2) || !call.is_scalar(3)) {
    return broadcast_numbers(call, [&replace](const std::vector<Term>& terms) {
      return replace(terms[0].numbers, {terms[1].numbers, terms[2].numbers, terms[3].numbers});
    });
  }
  return map_numbers(call, [&](const Primitive& numbers) {
    std::vector<Primitive> fills;
    for (std::size_t k = 1; k < call.size(); ++k) {
      if (call[k].primitive() == nullptr) call.fail(ErrorKind::type, "a replacement must be a number");
      fills.push_back(*repeat_item(call[k], numbers.data.length()).primitive());
    }
    return make_primitive(replace(numbers, fills));
  });
}

Array nan_to_none(const Array& x) {
  return map_numbers(Call("nan_to_none", x), [](const Primitive& numbers) {
    return make_option(numbers.dtype.is_float() ? equal(numbers.data, numbers.data) : Buffer(),
                       make_primitive(numbers));
  });
}

namespace {

Object call_where(const Arguments& a) {
  const auto condition = a.get<Array>("condition");
  if (a.rest().empty()) return sequence_of(where(condition));
  if (a.rest().size() != 2) a.fail("it takes a condition alone, or with two choices");
  return {where(condition, a.rest()[0].to_array(), a.rest()[1].to_array(), a.get<bool>("mergebool"))};
}

void check_where(const Arguments& a) {
  if (a.rest().empty()) needs_all_rows(a);
}

Object call_isclose(const Arguments& a) {
  const CloseOptions options{a.get<double>("rtol"), a.get<double>("atol"), a.get<bool>("equal_nan")};
  return {isclose(a.get<Array>("a"), a.get<Array>("b"), options)};
}

NanOptions nan_options(const Arguments& a) {
  return {a.get<Array>("nan"), a.get<std::optional<Array>>("posinf"), a.get<std::optional<Array>>("neginf")};
}

const Declare kOperations{
    "Elementwise",
    {
        {.name = "where",
         .parameters = {{"condition", kRows}, {"args", kRowsRest}},
         .keywords = {{"mergebool", kFlag, true}},
         .returns = {"Array", {{"args", "tuple[Array, ...]"}}},
         .summary = "The second argument where the condition is true, and the third elsewhere. With a condition alone, "
                    "the positions of its true items.",
         .example = {"sr.where([[True, False], [True]], [[1, 2], [3]], 0)", "[[1, 0], [3]]"},
         .rows = {.numpy_rule = true, .check = check_where},
         .call = call_where},
        {.name = "isclose",
         .parameters =
             {{"a", kRows}, {"b", kRows}, {"rtol", kReal, 1e-5}, {"atol", kReal, 1e-8}, {"equal_nan", kFlag, false}},
         .returns = kLikeItsNumbers,
         .summary = "Whether `abs(a - b) <= atol + rtol * abs(b)`, item by item.",
         .example = {"sr.isclose([1.0, 1.1], 1.000001)", "[True, False]"},
         .rows = kEachItem,
         .call = call_isclose},
        {.name = "round",
         .parameters = {{"array", kRows}, {"decimals", kInteger, 0}},
         .returns = kLikeItsNumbers,
         .summary = "Rounds to a number of decimals, with ties to even.",
         .example = {"sr.round([[1.25, 0.38], [15.0]], 1)", "[[1.2, 0.4], [15.0]]"},
         .rows = kEachItem,
         .call = calls(round)},
        {.name = "clip",
         .parameters = {{"array", kRows}, {"min", kRows, kNone}, {"max", kRows, kNone}},
         .returns = {"Array", {{"array: Number, min: Number | None = None, max: Number | None = None", "Scalar"}}},
         .summary = "Limits each number to a range. Either bound may be None.",
         .example = {"sr.clip([[3, 1, 2], [], [5, 4]], 2, 4)", "[[3, 2, 2], [], [4, 4]]"},
         .rows = kEachItem,
         .call = calls(clip)},
        {.name = "real",
         .parameters = {{"array", kRows}},
         .returns = kLikeItsNumbers,
         .summary = "The real parts.",
         .example = {"sr.real([1 + 2j])", "[1.0]"},
         .rows = kEachItem,
         .call = calls(real)},
        {.name = "imag",
         .parameters = {{"val", kRows}},
         .returns = kLikeItsNumbers,
         .summary = "The imaginary parts.",
         .example = {"sr.imag([1 + 2j])", "[2.0]"},
         .rows = kEachItem,
         .call = calls(imag)},
        {.name = "nan_to_num",
         .parameters = {{"array", kRows},
                        {"copy", kFlag, true},
                        {"nan", kTable, 0.0},
                        {"posinf", kTable, kNone},
                        {"neginf", kTable, kNone}},
         .returns = kLikeItsInput,
         .summary = "Replaces NaN and the infinities with finite numbers.",
         .example = {"sr.nan_to_num([1.5, sr.nan, sr.inf], nan=-1, posinf=9)", "[1.5, -1.0, 9.0]"},
         .rows = kEachItem,
         .call = calls(nan_to_num, nan_options)},
        {.name = "nan_to_none",
         .parameters = {{"array", kRows}},
         .returns = kLikeItsInput,
         .summary = "Replaces NaN with missing values.",
         .example = {"sr.nan_to_none([[1.5, sr.nan], []])", "[[1.5, None], []]"},
         .rows = kEachRow,
         .call = calls(nan_to_none)},
    }};

}  // namespace
}  // namespace serrate
