// Running the query language. docs/query.md describes it.
#pragma once

#include <serrate/histogram.hpp>
#include <string_view>

namespace serrate {

/// What a query gives.
struct Result {
  /// A tuple or list or, with names, a dict.
  struct Items {
    std::vector<Result> items;
    std::optional<std::vector<std::string>> names = std::nullopt;
  };

  std::variant<Array, Histogram, Items> value;
};

struct QueryOptions {
  /// What messages call the query.
  std::string name = "query";
  /// Load every input and compute each step at once, rather than fusing. The result is the same.
  bool materialize = false;
};

/// Literals go on the default backend. An error shows the query's line, with a caret.
Result run_query(std::string_view text, const std::map<std::string, Array>& inputs, const QueryOptions& options = {});

/// The names that a query can call.
std::vector<std::string> query_functions();

/// Computes all the arrays and histograms in one plan, which loads each column once and shares kernels and waits.
Result materialize(const Result& result);
/// The steps that materialize() has yet to take, as a table for people to read. Runs nothing.
std::string plan(const Result& result);
Value to_value(const Result& result);
std::string digest(const Result& result);
std::string to_string(const Result& result, int width = 100);

}  // namespace serrate
