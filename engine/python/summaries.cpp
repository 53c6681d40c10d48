#include "python/summaries.hpp"

#include <serrate/operations.hpp>

namespace serrate::python {
namespace {

#define SERRATE_NAME(name) #name,
constexpr std::string_view kUfuncs[] = {SERRATE_UNARY_UFUNCS(SERRATE_NAME) SERRATE_BINARY_UFUNCS(SERRATE_NAME)};
#undef SERRATE_NAME

constexpr std::pair<std::string_view, std::string_view> kSummaries[] = {
    {"broadcast_arrays", "A list of the arrays, each repeated into the structure that they have in common."},
    {"where",
     "`x` where the condition is true and `y` elsewhere; with a condition alone, the positions of its true items."},
    {"isclose", "Whether |a - b| <= atol + rtol * |b|, item by item."},
    {"array_equal", "Whether two arrays have the same structure and values."},
    {"round", "Rounds to a number of decimals, with ties to even."},
    {"clip", "Limits each number to a range. Either bound may be None."},
    {"real", "The real parts."},
    {"imag", "The imaginary parts."},
    {"nan_to_num", "Replaces NaN and the infinities with finite numbers."},
    {"nan_to_none", "Replaces NaN with missing values."},
    {"values_astype", "Converts every number to a dtype. Floats saturate into integers, and NaN becomes 0."},
    {"zeros_like", "The same structure, filled with zeros."},
    {"ones_like", "The same structure, filled with ones."},
    {"full_like", "The same structure, filled with one value."},
    {"sum", "The sum along an axis, or of everything, in an order that is the same on every backend."},
    {"prod", "The product along an axis, or of everything."},
    {"min", "The smallest value along an axis, skipping NaN."},
    {"max", "The largest value along an axis, skipping NaN."},
    {"argmin", "The position of the first smallest value, skipping NaN. With `keepdims`, an index for the array."},
    {"argmax", "The position of the first largest value, skipping NaN. With `keepdims`, an index for the array."},
    {"any", "Whether any value along an axis is true."},
    {"all", "Whether every value along an axis is true."},
    {"count", "How many values along an axis are not missing."},
    {"count_nonzero", "How many values along an axis are not zero."},
    {"ptp", "The largest value minus the smallest."},
    {"nansum", "As `sum`, with NaN counted as missing."},
    {"nanprod", "As `prod`, with NaN counted as missing."},
    {"nanmin", "As `min`, with NaN counted as missing."},
    {"nanmax", "As `max`, with NaN counted as missing."},
    {"nanargmin", "As `argmin`, with NaN counted as missing."},
    {"nanargmax", "As `argmax`, with NaN counted as missing."},
    {"median", "The median along an axis. NaN or an empty list gives NaN."},
    {"quantile", "Quantiles by NumPy's linear method. A list of fractions adds an innermost dimension."},
    {"mean", "The mean along an axis, optionally weighted, in float64."},
    {"var", "The variance along an axis, optionally weighted, in float64."},
    {"std", "The standard deviation along an axis, optionally weighted, in float64."},
    {"nanmean", "As `mean`, with NaN counted as missing."},
    {"nanvar", "As `var`, with NaN counted as missing."},
    {"nanstd", "As `std`, with NaN counted as missing."},
    {"moment", "The mean of x**n along an axis, optionally weighted."},
    {"covar", "The covariance of two arrays along an axis."},
    {"corr", "The correlation of two arrays along an axis."},
    {"linear_fit", "Records of the intercept and slope of a least-squares line, and their errors."},
    {"softmax", "exp(x), divided by its sum along an axis."},
    {"cumsum", "Running sums within lists. A missing value stays, and adds nothing."},
    {"histogram",
     "A Histogram of all the numbers, binned as NumPy bins float64. Missing values and NaN are not counted."},
    {"len", "The number of rows."},
    {"num", "The lengths of the lists at an axis."},
    {"flatten", "Joins the lists at an axis. With None, every value that is not missing."},
    {"ravel", "Every value in one dimension, missing ones too."},
    {"unflatten", "Divides items into lists of the given lengths. An integer makes regular lists."},
    {"concatenate", "Joins arrays end to end, or their lists row by row."},
    {"local_index", "Each item's position in its list."},
    {"to_regular", "Makes lists of one length a regular dimension."},
    {"from_regular", "Makes a regular dimension one of variable length."},
    {"to_packed", "The same values, in buffers that hold only the items that the array reaches."},
    {"is_none", "Whether each item at an axis is missing."},
    {"fill_none", "Replaces the missing items at an axis with a value."},
    {"drop_none", "Removes the missing items at an axis, or at all of them."},
    {"pad_none", "Lengthens lists to a target with missing values; with `clip`, also shortens them."},
    {"mask", "Makes items missing where a condition is not `valid_when`, keeping their places."},
    {"firsts", "The first item of each list, or None for an empty one."},
    {"singletons", "A list of one for each item, and an empty one for each that is missing."},
    {"zip", "Records from a dict of arrays, or tuples from a list, as deep as the arrays broadcast."},
    {"unzip", "A tuple with an array for each field; with how=dict, a dict."},
    {"fields", "The names of the outermost records' fields."},
    {"with_field", "The records with a field added or replaced. A list of names reaches nested records."},
    {"without_field", "The records without a field. A list of names reaches nested records."},
    {"with_name", "The records under a name, which shows in the type."},
    {"sort", "Sorts along an axis, stably. NaN goes first and missing values last."},
    {"argsort", "The positions that would sort along an axis."},
    {"unique", "The distinct values of each list, in order."},
    {"run_lengths", "The lengths of the runs of equal values."},
    {"group_by", "Lists of the items with equal keys, in key order."},
    {"isin", "Whether each item is among the values. Flat values serve every row, and ragged ones their own."},
    {"searchsorted", "Where each value belongs in a sorted table."},
    {"combinations", "Each choice of `n` items from each list, as tuples or, with `fields`, records."},
    {"argcombinations", "As `combinations`, giving the items' positions."},
    {"cartesian", "Each way to take one item from each array's list, as tuples or, from a dict, records."},
    {"argcartesian", "As `cartesian`, giving the items' positions."},
};

}  // namespace

std::string summary_of(std::string_view function) {
  for (const auto& [name, summary] : kSummaries) {
    if (name == function) return std::string(summary);
  }
  for (const std::string_view name : kUfuncs) {
    if (name == function) return "NumPy's `" + std::string(name) + "`, item by item, with Awkward's broadcasting.";
  }
  return {};
}

}  // namespace serrate::python
