#include "query/functions.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"

namespace serrate::query {
namespace {

using A = const Arguments&;
using O = Object;
using std::int64_t;

O call_ufunc(std::string_view name, A a) {
  return {a.find("x2") == nullptr ? apply_ufunc(name, {a.array("x")})
                                  : apply_ufunc(name, {a.array("x1"), a.array("x2")})};
}

ReduceOptions reducing(A a) {
  return {a.axis(std::nullopt), a.flag("keepdims", false), a.optional("mask_identity", &O::to_bool),
          a.optional("initial", &O::to_array)};
}

StatisticOptions summarizing(A a) {
  return {a.optional("weight", &O::to_array), a.real("ddof", 0), a.axis(std::nullopt), a.flag("keepdims", false),
          a.optional("mask_identity", &O::to_bool)};
}

FillOptions filling(A a) { return {a.optional("dtype", &O::to_text), a.flag("including_unknown", false)}; }

// Sorts are always stable, so `stable` is only checked.
SortOptions sorting(A a) {
  a.flag("stable", true);
  return {a.axis(-1), a.flag("ascending", true)};
}

RecordOptions naming(A a, std::optional<std::vector<std::string>> fields) {
  return {std::move(fields), a.optional("with_name", &O::to_text),
          to_json(a.optional("parameters", &O::to_value).value_or(Value::Record()))};
}

CombinationOptions combining(A a) {
  return {naming(a, a.optional("fields", &O::to_texts)), a.flag("replacement", false), a.integer("axis", 1)};
}

std::vector<Array> to_arrays(const std::vector<Object>& objects) {
  std::vector<Array> arrays;
  arrays.reserve(objects.size());
  for (const Object& object : objects) arrays.push_back(object.to_array());
  return arrays;
}

// The argument "arrays": a list of them, or a dict whose keys become fields.
std::pair<std::vector<Array>, RecordOptions> gathering(A a) {
  const auto* dict = a.find("arrays")->get_if<O::Dict>();
  if (dict != nullptr) return {to_arrays(dict->items), naming(a, dict->keys)};
  return {to_arrays(a.get("arrays", &O::to_items)), naming(a, std::nullopt)};
}

template <Array (*Reduce)(const Array&, const ReduceOptions&)>
O reducer(A a) {
  return {Reduce(a.array("array"), reducing(a))};
}

template <Array (*Summarize)(const Array&, const StatisticOptions&)>
O statistic(A a) {
  return {Summarize(a.array("x"), summarizing(a))};
}

template <Array (*Summarize)(const Array&, const Array&, const StatisticOptions&)>
O paired_statistic(A a) {
  return {Summarize(a.array("x"), a.array("y"), summarizing(a))};
}

template <Array (*Apply)(const Array&)>
O plain(A a) {
  return {Apply(a.array("array"))};
}

template <Array (*Apply)(const Array&, int64_t), int Default>
O at_axis(A a) {
  return {Apply(a.array("array"), a.integer("axis", Default))};
}

template <Array (*Apply)(const Array&, Axis), int Default>
O at_any_axis(A a) {
  return {Apply(a.array("array"), a.axis(Default))};
}

template <Array (*Multiply)(const std::vector<Array>&, const CartesianOptions&)>
O product(A a) {
  auto [arrays, record] = gathering(a);
  CartesianOptions options{record, a.integer("axis", 1)};
  const Object* nested = a.find("nested");
  if (nested != nullptr && nested->get_if<O::Sequence>() != nullptr) {
    for (const Object& entry : nested->to_items()) {
      const auto& names = record.fields;
      options.nested.push_back(names ? std::find(names->begin(), names->end(), entry.to_text()) - names->begin()
                                     : entry.to_integer());
    }
  } else if (a.optional("nested", &O::to_bool).value_or(false) && !arrays.empty()) {
    options.nested.resize(arrays.size() - 1);
    std::iota(options.nested.begin(), options.nested.end(), 0);
  }
  return {Multiply(arrays, options)};
}

O call_zip(A a) {
  auto [arrays, record] = gathering(a);
  return {zip(arrays, {record, a.optional("depth_limit", &O::to_integer), a.flag("right_broadcast", false),
                       a.flag("optiontype_outside_record", false)})};
}

O call_concatenate(A a) {
  const auto* whole = a.find("arrays")->get_if<Array>();
  if (whole != nullptr && a.integer("axis", 0) == 0) return {flatten(*whole)};
  return {concatenate(to_arrays(a.get("arrays", &O::to_items)), a.integer("axis", 0), a.flag("mergebool", true))};
}

O call_where(A a) {
  if (a.rest().empty()) return sequence_of(where(a.array("condition")));
  if (a.rest().size() != 2) throw Error(ErrorKind::type, "where: it takes a condition alone, or with two choices");
  return {where(a.array("condition"), a.rest()[0].to_array(), a.rest()[1].to_array(), a.flag("mergebool", true))};
}

O call_histogram(A a) {
  HistogramOptions options{.weights = a.optional("weights", &O::to_array)};
  const auto reals = [&a](std::string_view name) {
    const Value given = a.get(name, &O::to_value);
    const auto* tuple = given.get_if<Value::Tuple>();
    std::vector<double> numbers;
    for (const Value& item : tuple != nullptr ? tuple->items : Value::List()) numbers.push_back(O{item}.to_real());
    if (const auto* list = given.get_if<Value::List>()) {
      for (const Value& item : *list) numbers.push_back(O{item}.to_real());
    }
    return numbers;
  };
  if (const Object* bins = a.find("bins")) {
    const auto* array = bins->get_if<Array>();
    if (array != nullptr && array->is_scalar()) {
      options.bins = a.integer("bins", 0);
    } else {
      options.bins = reals("bins");
    }
  }
  if (a.find("range") != nullptr && !a.find("range")->is_none()) {
    const std::vector<double> range = reals("range");
    if (range.size() != 2) throw Error(ErrorKind::type, "histogram: range must be two numbers, as in (0, 200)");
    options.range = {range[0], range[1]};
  }
  return {histogram(a.array("x"), options)};
}

O call_softmax(A a) {
  if (!a.axis(-1)) throw Error(ErrorKind::value, "softmax: it needs an axis");
  return {softmax(a.array("x"), reducing(a))};
}

O call_fields(A a) {
  std::vector<Array> names;
  for (const std::string& name : a.array("array").fields()) names.emplace_back(Value(name));
  return sequence_of(names, false);
}

O call_len(A a) {
  const Object& x = *a.find("x");
  return {Array(x.get_if<O::Sequence>() != nullptr ? std::ssize(x.to_items()) : a.array("x").length())};
}

O call_array_equal(A a) {
  return {Array(array_equal(a.array("a1"), a.array("a2"),
                            {a.flag("equal_nan", false), a.flag("dtype_exact", true), a.flag("check_parameters", true),
                             a.flag("check_regular", true)}))};
}

O call_broadcast_arrays(A a) {
  return sequence_of(broadcast_arrays(to_arrays(a.rest()),
                                      {a.optional("depth_limit", &O::to_integer), a.flag("left_broadcast", true),
                                       a.flag("right_broadcast", true),
                                       a.optional("broadcast_parameters_rule", &O::to_text).value_or("one_to_one")}),
                     false);
}

O call_nan_to_num(A a) {
  return {nan_to_num(a.array("array"), {a.optional("nan", &O::to_array).value_or(0.0),
                                        a.optional("posinf", &O::to_array), a.optional("neginf", &O::to_array)})};
}

constexpr std::string_view kReducer = "array, axis=None, *, keepdims=False, mask_identity=False";
constexpr std::string_view kMasking = "array, axis=None, *, keepdims=False, mask_identity=True";
constexpr std::string_view kExtreme = "array, axis=None, *, keepdims=False, initial=None, mask_identity=True";
constexpr std::string_view kSpread = "x, weight=None, ddof=0, axis=None, *, keepdims=False, mask_identity=False";
constexpr std::string_view kNanSpread = "x, weight=None, ddof=0, axis=None, *, keepdims=False, mask_identity=True";
constexpr std::string_view kPaired = "x, y, weight=None, axis=None, *, keepdims=False, mask_identity=False";
constexpr std::string_view kSort = "array, axis=-1, *, ascending=True, stable=True";
constexpr std::string_view kLike = "array, *, dtype=None, including_unknown=False";
constexpr std::string_view kCombinations =
    "array, n, *, replacement=False, axis=1, fields=None, parameters=None, with_name=None";
constexpr std::string_view kCartesian = "arrays, axis=1, *, nested=None, parameters=None, with_name=None";

constexpr Function kFunctions[] = {
#define SERRATE_ENTRY(name) {#name, "x", [](A a) { return call_ufunc(#name, a); }},
    SERRATE_UNARY_UFUNCS(SERRATE_ENTRY)
#undef SERRATE_ENTRY
#define SERRATE_ENTRY(name) {#name, "x1, x2", [](A a) { return call_ufunc(#name, a); }},
        SERRATE_BINARY_UFUNCS(SERRATE_ENTRY)
#undef SERRATE_ENTRY
            {"broadcast_arrays",
             "*arrays, depth_limit=None, broadcast_parameters_rule='one_to_one', left_broadcast=True, "
             "right_broadcast=True",
             call_broadcast_arrays},
    {"where", "condition, *args, mergebool=True", call_where},
    {"isclose", "a, b, rtol=1e-05, atol=1e-08, equal_nan=False",
     [](A a) {
       return O{isclose(a.array("a"), a.array("b"),
                        {a.real("rtol", 1e-5), a.real("atol", 1e-8), a.flag("equal_nan", false)})};
     }},
    {"array_equal",
     "a1, a2, equal_nan=False, dtype_exact=True, same_content_types=True, check_parameters=True, check_regular=True, "
     "check_named_axis=True",
     call_array_equal},
    {"round", "array, decimals=0", [](A a) { return O{round(a.array("array"), a.integer("decimals", 0))}; }},
    {"clip", "array, min=None, max=None",
     [](A a) { return O{clip(a.array("array"), a.optional("min", &O::to_array), a.optional("max", &O::to_array))}; }},
    {"real", "array", plain<real>},
    {"imag", "val", [](A a) { return O{imag(a.array("val"))}; }},
    {"nan_to_num", "array, copy=True, nan=0.0, posinf=None, neginf=None", call_nan_to_num},
    {"nan_to_none", "array", plain<nan_to_none>},
    {"values_astype", "array, to, *, including_unknown=False",
     [](A a) {
       return O{values_astype(a.array("array"), a.get("to", &O::to_text), a.flag("including_unknown", false))};
     }},
    {"zeros_like", kLike, [](A a) { return O{zeros_like(a.array("array"), filling(a))}; }},
    {"ones_like", kLike, [](A a) { return O{ones_like(a.array("array"), filling(a))}; }},
    {"full_like", "array, fill_value, *, dtype=None, including_unknown=False",
     [](A a) { return O{full_like(a.array("array"), a.array("fill_value"), filling(a))}; }},

    {"sum", kReducer, reducer<sum>},
    {"prod", kReducer, reducer<prod>},
    {"min", kExtreme, reducer<min>},
    {"max", kExtreme, reducer<max>},
    {"argmin", kMasking, reducer<argmin>},
    {"argmax", kMasking, reducer<argmax>},
    {"any", kReducer, reducer<any>},
    {"all", kReducer, reducer<all>},
    {"count", kReducer, reducer<count>},
    {"count_nonzero", kReducer, reducer<count_nonzero>},
    {"ptp", kMasking, reducer<ptp>},
    {"nansum", kReducer, reducer<nansum>},
    {"nanprod", kReducer, reducer<nanprod>},
    {"nanmin", kExtreme, reducer<nanmin>},
    {"nanmax", kExtreme, reducer<nanmax>},
    {"nanargmin", kMasking, reducer<nanargmin>},
    {"nanargmax", kMasking, reducer<nanargmax>},
    {"median", kReducer, reducer<median>},
    {"quantile", "array, q, axis=None, *, keepdims=False, mask_identity=False",
     [](A a) { return O{quantile(a.array("array"), a.array("q"), reducing(a))}; }},
    {"mean", "x, weight=None, axis=None, *, keepdims=False, mask_identity=False", statistic<mean>},
    {"var", kSpread, statistic<var>},
    {"std", kSpread, statistic<stddev>},
    {"nanmean", "x, weight=None, axis=None, *, keepdims=False, mask_identity=True", statistic<nanmean>},
    {"nanvar", kNanSpread, statistic<nanvar>},
    {"nanstd", kNanSpread, statistic<nanstd>},
    {"moment", "x, n, weight=None, axis=None, *, keepdims=False, mask_identity=False",
     [](A a) { return O{moment(a.array("x"), a.real("n", 0), summarizing(a))}; }},
    {"covar", kPaired, paired_statistic<covar>},
    {"corr", kPaired, paired_statistic<corr>},
    {"linear_fit", kPaired, paired_statistic<linear_fit>},
    {"softmax", "x, axis=-1, *, keepdims=False, mask_identity=False", call_softmax},
    {"cumsum", "array, axis=-1", at_any_axis<cumsum, -1>},
    {"histogram", "x, bins=10, range=None, *, weights=None", call_histogram},

    {"len", "x", call_len},
    {"num", "array, axis=1", at_axis<num, 1>},
    {"flatten", "array, axis=1", at_any_axis<flatten, 1>},
    {"ravel", "array", plain<ravel>},
    {"unflatten", "array, counts, axis=0",
     [](A a) { return O{unflatten(a.array("array"), a.array("counts"), a.integer("axis", 0))}; }},
    {"concatenate", "arrays, axis=0, *, mergebool=True", call_concatenate},
    {"local_index", "array, axis=-1", at_axis<local_index, -1>},
    {"to_regular", "array, axis=1", at_any_axis<to_regular, 1>},
    {"from_regular", "array, axis=1", at_any_axis<from_regular, 1>},
    {"to_packed", "array", plain<to_packed>},

    {"is_none", "array, axis=0", at_axis<is_none, 0>},
    {"fill_none", "array, value, axis=-1",
     [](A a) { return O{fill_none(a.array("array"), a.array("value"), a.axis(-1))}; }},
    {"drop_none", "array, axis=None", [](A a) { return O{drop_none(a.array("array"), a.axis(std::nullopt))}; }},
    {"pad_none", "array, target, axis=1, *, clip=False",
     [](A a) {
       return O{pad_none(a.array("array"), a.integer("target", 0), a.integer("axis", 1), a.flag("clip", false))};
     }},
    {"mask", "array, mask, *, valid_when=True",
     [](A a) { return O{mask(a.array("array"), a.array("mask"), a.flag("valid_when", true))}; }},
    {"firsts", "array, axis=1", at_axis<firsts, 1>},
    {"singletons", "array, axis=0", at_axis<singletons, 0>},

    {"zip",
     "arrays, depth_limit=None, *, parameters=None, with_name=None, right_broadcast=False, "
     "optiontype_outside_record=False",
     call_zip},
    {"unzip", "array", [](A a) { return sequence_of(unzip(a.array("array"))); }},
    {"fields", "array", call_fields},
    {"with_field", "array, what, where=None",
     [](A a) {
       return O{with_field(a.array("array"), a.array("what"),
                           a.optional("where", &O::to_texts).value_or(std::vector<std::string>()))};
     }},
    {"without_field", "array, where",
     [](A a) { return O{without_field(a.array("array"), a.get("where", &O::to_texts))}; }},
    {"with_name", "array, name", [](A a) { return O{with_name(a.array("array"), a.optional("name", &O::to_text))}; }},

    {"sort", kSort, [](A a) { return O{sort(a.array("array"), sorting(a))}; }},
    {"argsort", kSort, [](A a) { return O{argsort(a.array("array"), sorting(a))}; }},
    {"unique", "array, axis=-1", at_any_axis<unique, -1>},
    {"run_lengths", "array", plain<run_lengths>},
    {"group_by", "array, key", [](A a) { return O{group_by(a.array("array"), a.array("key"))}; }},
    {"isin", "array, values", [](A a) { return O{isin(a.array("array"), a.array("values"))}; }},
    {"searchsorted", "sorted, values, side='left'",
     [](A a) {
       return O{searchsorted(a.array("sorted"), a.array("values"), a.optional("side", &O::to_text).value_or("left"))};
     }},

    {"combinations", kCombinations,
     [](A a) { return O{combinations(a.array("array"), a.integer("n", 0), combining(a))}; }},
    {"argcombinations", kCombinations,
     [](A a) { return O{argcombinations(a.array("array"), a.integer("n", 0), combining(a))}; }},
    {"cartesian", kCartesian, product<cartesian>},
    {"argcartesian", kCartesian, product<argcartesian>},
};

}  // namespace

std::span<const Function> all_functions() { return kFunctions; }

const Function& find_function(std::string_view name) {
  for (const Function& function : kFunctions) {
    if (function.name == name) return function;
  }
  throw Error(ErrorKind::value, "no function " + quote(name) + suggestion(name, query_functions()));
}

}  // namespace serrate::query

std::vector<std::string> serrate::query_functions() {
  std::vector<std::string> names;
  for (const query::Function& function : query::kFunctions) names.emplace_back(function.name);
  return names;
}
