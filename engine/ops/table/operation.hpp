// The table of operations. Each is declared once, beside its code, and the query language, streaming, the Python
// module with its stubs, and docs/operations.md all read that record. See docs/adding-an-operation.md.
#pragma once

#include <functional>

#include "ops/table/arguments.hpp"
#include "ops/table/rows.hpp"

namespace serrate {

/// The type of a result, as Python writes it.
struct Returns {
  /// A narrower kind of call with its own type. `given` replaces the parameters that it names. In it, "rows" stands
  /// for every parameter of kind kRows, and a bare name takes that parameter away.
  struct Case {
    std::string_view given;
    std::string_view type;
  };

  std::string_view type = "Array";
  std::vector<Case> cases = {};
};

/// For an operation that gives a number for numbers.
inline const Returns kLikeItsNumbers{"Array", {{"rows: Number", "Scalar"}}};
/// For an operation that gives a record for a record.
inline const Returns kLikeItsRecords{"Array", {{"array: Record", "Record"}}};
inline const Returns kLikeItsInput{"Array", {{"rows: Number", "Scalar"}, {"array: Record", "Record"}}};
/// The parameters of a reducer that leaves no dimension.
constexpr std::string_view kOverEverything = "axis: None = None, keepdims: Literal[False] = False";

/// A Python expression, and what `sr.to_list` of it prints. Without each "sr." it is also a query. Tests run both.
struct Example {
  std::string expression;
  std::string result;
};

struct Operation {
  std::string_view name;
  std::vector<Parameter> parameters;
  /// The parameters that are given only by name.
  std::vector<Parameter> keywords = {};
  Returns returns = {};
  std::string summary;
  Example example;
  RowRule rows;
  std::function<Object(const Arguments&)> call;
  /// Its heading in docs/operations.md.
  std::string_view section = {};

  /// Null if it has no parameter of that name.
  const Parameter* find(std::string_view parameter) const;
};

/// A constant of this type adds operations to the table when the library is loaded.
struct Declare {
  Declare(std::string_view section, std::vector<Operation> operations);
};

const std::map<std::string_view, Operation>& all_operations();

/// Throws, with a suggestion, if there is none.
const Operation& find_operation(std::string_view name);

/// The `call` of a function that takes the operation's parameters, and then its keywords, in their order.
template <class... Types>
auto calls(Array (*function)(Types...)) {
  return [function](const Arguments& arguments) {
    std::size_t next = 0;
    // Braces evaluate from left to right.
    return Object{std::apply(function, std::tuple{arguments.at<std::remove_cvref_t<Types>>(next++)...})};
  };
}

/// The same for a function of one array and a struct of options, which `options` reads.
template <class Options>
auto calls(Array (*function)(const Array&, const Options&), Options (*options)(const Arguments&)) {
  return [=](const Arguments& arguments) { return Object{function(arguments.at<Array>(0), options(arguments))}; };
}

}  // namespace serrate
