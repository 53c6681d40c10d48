// Matches a call's arguments with an operation's parameters, as Python does.
#pragma once

#include <serrate/operations.hpp>

#include "ops/table/object.hpp"

namespace serrate {

struct Operation;

/// What a parameter takes. Streaming splits only the first three.
enum ParameterKind {
  kRows,      ///< An array.
  kRowsList,  ///< A list or dict of arrays.
  kRowsRest,  ///< Python's *args: all further arguments by position, each an array.
  kTable,     ///< An array that is not paired with the rows, such as a fill value, or that a RowRule's check pairs.
  kFlag,
  kInteger,
  kReal,
  kAxis,  ///< An integer, or None for all axes.
  kText,
  kTexts,  ///< A string, or a list of them.
  kDtype,
  kOther,  ///< The parameter gives its Python type, and the operation converts it.
};

struct Parameter {
  std::string_view name;
  ParameterKind kind;
  /// The default. A parameter without one is required.
  std::optional<Value> fallback = std::nullopt;
  /// Its type as Python writes it, where the kind and the default do not say.
  std::string_view type = {};
};

constexpr Value::None kNone;

class Arguments {
 public:
  /// The last of the `values` go with the `keywords`. Throws if they do not fit the operation's parameters.
  Arguments(const Operation& operation, std::vector<Object> values, const std::vector<std::string>& keywords);

  const Operation& operation() const { return operation_; }

  /// The argument or its default. None if the operation has no such parameter.
  const Object& operator[](std::string_view name) const;
  /// What the parameter of kind kRowsRest took.
  const std::vector<Object>& rest() const { return rest_; }

  /// The argument as an Array, bool, int64_t, double, string or Value, a vector of strings or of Objects, or an
  /// optional of these, which is empty for None. The error for another type names the parameter.
  template <class T>
  T get(std::string_view name) const;
  /// The same by position. Keywords follow the other parameters.
  template <class T>
  T at(std::size_t position) const {
    return get<T>(name_at(position));
  }

  /// Throws "operation: message".
  [[noreturn]] void fail(const std::string& message) const;

 private:
  std::string_view name_at(std::size_t position) const;

  const Operation& operation_;
  std::vector<std::pair<std::string_view, Object>> named_;
  std::vector<Object> rest_;
};

}  // namespace serrate
