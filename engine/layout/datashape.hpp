// Reads the type strings that type_of() writes.
#pragma once

#include <string_view>

#include "layout/dtype.hpp"
#include "layout/parameters.hpp"

namespace serrate {

/// A type as it was written. Unlike a Content, it may have an option around a union, or a union within a union.
struct Datashape {
  enum class Kind { unknown, numbers, list, record, option, choice };

  Kind kind = Kind::unknown;
  std::vector<Datashape> children = {};
  Parameters parameters = {};
  Dtype dtype = {};
  /// Of a regular list.
  std::optional<std::int64_t> size = std::nullopt;
  /// Of a record that is not a tuple.
  std::optional<std::vector<std::string>> names = std::nullopt;
};

/// Throws for text that is not a type, or that is nested deeper than an array can be.
Datashape parse_datashape(std::string_view text);

/// For Python: each node is [kind, its dtype, size or names, parameters, children].
std::string to_json(const Datashape& type);

}  // namespace serrate
