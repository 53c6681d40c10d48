// Running a query on the parts of a dataset, with the bits that a run on the whole would give. docs/streaming.md says
// which queries allow it.
#pragma once

#include <serrate/dataset.hpp>
#include <serrate/query.hpp>
#include <span>

namespace serrate {

/// A query of which one input comes in parts. Any thread may use it.
class SplitQuery {
 public:
  /// `like` has the type of the input `name`, and its rows do not matter. Each part sees the `others` whole.
  /// Runs the query on no rows, and throws, with the line and the reason, if its parts could not be combined.
  SplitQuery(std::string text, std::string name, const Array& like, std::map<std::string, Array> others = {},
             QueryOptions options = {});

  /// The result for some rows, computed on their backend. Rows of another type are first widened to that of `like`.
  Result run(const Array& rows) const;

  /// The result for all these parts' rows: histograms add, and arrays are joined in this order. It can be combined
  /// again, and any grouping gives the same bits.
  Result combine(std::span<const Result> parts) const;

  /// Whether the result is one array of rows, so that each part's can be written as it comes.
  bool gives_rows() const;

  struct State;
  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

struct Progress {
  std::int64_t rows_done = 0;
  std::int64_t rows = 0;
  std::int64_t parts_done = 0;
  std::int64_t parts = 0;
};

struct StreamOptions {
  /// Called on the caller's thread after each part, and at least ten times a second. It may throw to stop the run.
  std::function<void(const Progress&)> progress = nullptr;
  /// Each has a thread, so that one is decoded while another is uploaded or computed. Memory grows in proportion. By
  /// default one for every two cores, from 3 to 8, and no more than `threads=` or SERRATE_THREADS.
  std::optional<int> parts_at_once = std::nullopt;
};

/// Gives each part's result to `consume`, in order and on the caller's thread. An error names its part.
void for_each_result(const SplitQuery& query, const Dataset& dataset, const std::function<void(const Result&)>& consume,
                     const StreamOptions& options = {});

/// The combined result. Memory stays flat, apart from the arrays in the result.
Result stream_query(const SplitQuery& query, const Dataset& dataset, const StreamOptions& options = {});

}  // namespace serrate
