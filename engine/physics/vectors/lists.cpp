// Lists of vectors: their sums, and the nearest in each.
#include "ops/traverse.hpp"
#include "physics/vectors/vector.hpp"

namespace serrate::vectors {

Array vector_sum(const Array& v, const ReduceOptions& options) {
  const Operands in("vector_sum", {v}, 1);
  const Vector& each = in.first();
  Coordinates result{{"x", sum(each.x(), options)}, {"y", sum(each.y(), options)}};
  if (each.dimension > 2) result.emplace_back("z", sum(each.z(), options));
  if (each.dimension < 4) return in.made(result);
  const Array t = sum(each.t(), options);
  const Array mag2 = square(result[0].second) + square(result[1].second) + square(result[2].second);
  // A mass survives being rounded to float32, where t^2 - p^2 does not.
  result.push_back(each.has("tau") ? Coordinates::value_type{"tau", signed_root(square(t) - mag2)}
                                   : Coordinates::value_type{"t", t});
  return in.made(result);
}

Nearest least_distant(const Array& candidates, const Array& distances, const std::optional<Array>& threshold) {
  const Call call("nearest", distances);
  const std::int64_t axis = list_depth(call.array()) - 1;
  if (axis < 1) call.fail(ErrorKind::value, "the distances must be in lists");
  // In irregular lists, the ranks select within each list, and not as NumPy's index arrays do.
  const Array table = from_regular(distances, std::nullopt);
  const Array best = argmin(table, {.axis = axis, .keepdims = true});
  const Array item = firsts(candidates[best], axis);
  const Array distance = firsts(table[best], axis);
  return {threshold ? mask(item, fill_none(distance <= *threshold, false)) : item, distance};
}

Nearest nearest(const Array& v, const Array& others, const std::optional<Array>& threshold) {
  const std::vector<Array> pairs = unzip(cartesian({v, others}, {.nested = {0}}));
  return least_distant(pairs[1], method("deltaR", pairs), threshold);
}

}  // namespace serrate::vectors
