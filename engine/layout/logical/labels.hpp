// Labels keep what Arrow's type said of a column beyond its values, such as a time zone, until the column is written.
//
// A label is a parameter with a reserved key, so it follows its node through filters and sorts, and stays after a merge
// only if all parts agree on it. Parameters::to_json() and == skip labels: type strings and digests do not have them.
#pragma once

#include "layout/content.hpp"

namespace serrate {

inline constexpr std::string_view kLabelPrefix = "__arrow_";

/// The time zone of datetimes.
inline constexpr const char* kZoneLabel = "__arrow_zone__";
/// Arrow's format, where it is not the one that the type gives: a time of day, a date in milliseconds, a map and its
/// entries, or 32-bit offsets in a dictionary or an extension type.
inline constexpr const char* kFormatLabel = "__arrow_format__";
/// Set on the values of a dictionary: "ordered" or "unordered".
inline constexpr const char* kDictionaryLabel = "__arrow_dictionary__";
/// The format of its indexes.
inline constexpr const char* kIndexLabel = "__arrow_index__";
/// Its values in their order, if they were read.
inline constexpr const char* kCategoriesLabel = "__arrow_categories__";
/// Set on INT96 times that are in microseconds because nanoseconds do not reach them.
inline constexpr const char* kFarLabel = "__arrow_far__";
/// The name, metadata and storage of an extension type.
inline constexpr const char* kExtensionLabel = "__arrow_extension__";

inline Parameters without_labels(const Parameters& parameters) {
  Parameters others;
  for (const auto& [key, value] : parameters.entries()) {
    if (!key.starts_with(kLabelPrefix)) others.set(key, value);
  }
  return others;
}

/// The labels alone, as a JSON object. Empty if there are none.
inline std::string labels_json(const Parameters& parameters) {
  std::string text;
  for (const auto& [key, value] : parameters.entries()) {
    if (key.starts_with(kLabelPrefix)) text += (text.empty() ? "{" : ", ") + ascii_json(key) + ": " + value;
  }
  return text.empty() ? text : text + "}";
}

/// For new numbers of this dtype that were computed from `source`: the parameters without labels, but with the time
/// zone of `source` if the numbers are datetimes.
inline Parameters relabelled(const Parameters& parameters, const Dtype& dtype, const Parameters& source) {
  Parameters result = without_labels(parameters);
  if (dtype.family == Dtype::Family::datetime && !source.json(kZoneLabel).empty()) {
    result.set(kZoneLabel, source.json(kZoneLabel));
  }
  return result;
}

}  // namespace serrate
