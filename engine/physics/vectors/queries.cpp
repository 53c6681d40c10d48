// The functions of vectors in the query language.
#include <fmt/format.h>

#include <serrate/vectors.hpp>

#include "ops/table/operation.hpp"

namespace serrate::vectors {
namespace {

Operation property_function(std::string_view name, std::string_view what, std::string_view fields, std::string result) {
  return {.name = name,
          .parameters = {{"v", kRows}},
          .summary = fmt::format("The {} of each vector.", what),
          .example = {fmt::format("{}([{{{}}}])", name, fields), std::move(result)},
          .rows = kEachItem,
          .call = [name](const Arguments& a) { return Object{property(a.at<Array>(0), name)}; }};
}

Operation pair_function(std::string_view name, std::string_view method_name, std::string summary, Example example) {
  return {.name = name,
          .parameters = {{"v", kRows}, {"other", kRows}},
          .summary = std::move(summary),
          .example = std::move(example),
          .rows = kEachItem,
          .call = [method_name](const Arguments& a) {
            return Object{method(method_name, {a.at<Array>(0), a.at<Array>(1)})};
          }};
}

Object call_nearest(const Arguments& a) {
  return {nearest(a.at<Array>(0), a.at<Array>(1), a.get<std::optional<Array>>("threshold")).item};
}

Object call_metric_table(const Arguments& a) {
  return {method("deltaR", unzip(cartesian({a.at<Array>(0), a.at<Array>(1)}, {.nested = {0}})))};
}

Object call_vector_sum(const Arguments& a) { return {vector_sum(a.at<Array>(0), {.axis = a.get<Axis>("axis")})}; }

const Declare kOperations{
    "Vectors",
    {
        property_function("px", "momentum along x", "'pt': 2, 'phi': 0", "[2.0]"),
        property_function("py", "momentum along y", "'pt': 2, 'phi': pi / 2", "[2.0]"),
        property_function("pz", "momentum along z", "'pt': 2, 'phi': 1, 'eta': 0", "[0.0]"),
        property_function("pt", "transverse momentum", "'x': 3, 'y': 4", "[5.0]"),
        property_function("phi", "azimuth", "'x': 3, 'y': 0", "[0.0]"),
        property_function("eta", "pseudorapidity", "'x': 3, 'y': 4, 'z': 0", "[0.0]"),
        property_function("rapidity", "rapidity", "'x': 3, 'y': 4, 'z': 0, 't': 13", "[0.0]"),
        property_function("energy", "energy", "'x': 3, 'y': 4, 'z': 0, 'mass': 12", "[13.0]"),
        property_function("mass", "invariant mass", "'x': 3, 'y': 4, 'z': 0, 't': 13", "[12.0]"),
        pair_function("delta_phi", "deltaphi", "The difference in azimuth, from -pi to pi.",
                      {"delta_phi([{'pt': 1, 'phi': 2}], [{'x': 1, 'y': 0}])", "[2.0]"}),
        pair_function("delta_r", "deltaR", "The distance in pseudorapidity and azimuth.",
                      {"delta_r([{'pt': 1, 'phi': 3, 'eta': 4}], [{'x': 1, 'y': 0, 'z': 0}])", "[5.0]"}),
        pair_function("boost", "boost", "The vectors boosted by a velocity or by a four-momentum.",
                      {"boost([{'x': 0, 'y': 0, 'z': 0, 't': 4}], [{'x': 3, 'y': 0, 'z': 0, 't': 5}]).x", "[3.0]"}),
        {.name = "metric_table",
         .parameters = {{"v", kRows}, {"others", kRows}},
         .summary = "For each vector, a list of its `delta_r` to the others in its row.",
         .example = {"metric_table([[{'x': 1, 'y': 0, 'z': 0}]], [[{'pt': 1, 'phi': 3, 'eta': 4}]])", "[[[5.0]]]"},
         .rows = kEachRow,
         .call = call_metric_table},
        {.name = "nearest",
         .parameters = {{"v", kRows}, {"others", kRows}},
         .keywords = {{"threshold", kReal, kNone}},
         .summary =
             "For each vector, the other in its row with the least `delta_r`, or None if none is within the threshold.",
         .example = {"nearest([[{'x': 1, 'y': 0, 'z': 0}]], [[{'pt': 7, 'phi': 3, 'eta': 4}]]).pt", "[[7]]"},
         .rows = kEachRow,
         .call = call_nearest},
        {.name = "vector_sum",
         .parameters = {{"v", kRows}, {"axis", kAxis, kNone}},
         .summary = "The sum of the vectors along an axis.",
         .example = {"vector_sum([[{'x': 1, 'y': 2}, {'x': 3, 'y': 4}], []], axis=1).x", "[4.0, 0.0]"},
         .rows = kAlongAxis,
         .call = call_vector_sum},
    }};

}  // namespace
}  // namespace serrate::vectors
