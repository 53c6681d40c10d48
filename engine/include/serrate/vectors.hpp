// Vectors in two, three and four dimensions, with the names of the Python package `vector`. See docs/vectors.md.
//
// A vector is a record with coordinates among its fields: x and y, or rho and phi; then z, theta or eta; then t or tau;
// or their synonyms, such as pt and mass. A name such as Momentum4D fixes its dimension, and otherwise the fields do.
// Formulas are computed in float64. Results are float32 if all their inputs are, and otherwise float64.
#pragma once

#include <serrate/operations.hpp>

namespace serrate::vectors {

/// property(jets, "mass"). A field of that name comes first.
Array property(const Array& v, std::string_view name);

/// method("deltaR", {jets, muons}), method("rotateZ", {jets, 0.5}). Every argument must be given, in `vector`'s order.
/// A boost along an axis is named for its argument, as "boostX_beta" and "boostX_gamma" are.
Array method(std::string_view name, const std::vector<Array>& arguments);

/// The same vectors in these two to four coordinates, such as {"rho", "phi", "eta"}. `added` has a value for each that
/// lies beyond their own dimension. An empty name stands for the coordinate that is stored.
Array in_coordinates(const Array& v, const std::vector<std::string>& names, const std::vector<Array>& added = {});

/// Whether the records are named Vector2D, Vector3D, Vector4D, Momentum2D, Momentum3D or Momentum4D.
bool is_named_vector(const Array& v);

/// What a ufunc such as "add" or "multiply" means where some operand holds vectors. Nothing if it has no meaning.
std::optional<Array> overload(std::string_view ufunc, const std::vector<Array>& operands);

/// The sum of the vectors along an axis.
Array vector_sum(const Array& v, const ReduceOptions& options = {});

struct Nearest {
  Array item;
  Array distance;
};

/// From each innermost list of distances, the least and its candidate. Both are missing where the list is empty, and
/// the candidate also where the distance exceeds the threshold.
Nearest least_distant(const Array& candidates, const Array& distances, const std::optional<Array>& threshold = {});

/// For each vector, the nearest in deltaR of the others in its row.
Nearest nearest(const Array& v, const Array& others, const std::optional<Array>& threshold = {});

}  // namespace serrate::vectors
