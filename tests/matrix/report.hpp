// The results of a run, and what the terminal shows of them: progress, failures as they happen, and the final table.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cell.hpp"

namespace serrate::matrix {

enum class Verdict { passed, failed, skipped };

struct Result {
  std::string backend;
  std::string row;
  std::string name;
  Verdict verdict;
  std::string message;  ///< Why it failed or was skipped.
  double seconds = 0;
};

struct Tally {
  int passed = 0;
  int failed = 0;
  int skipped = 0;
  double seconds = 0;

  int count() const { return passed + failed + skipped; }
  /// For a cell of the table: "23 ok", "2 FAILED", "skipped" or "-".
  std::string summary() const;
  /// "20 passed, 2 failed, 1 skipped".
  std::string sentence() const;
};

/// A case's row in the table.
std::string row_of(const Case& tested);

class Report {
 public:
  struct Backend {
    std::string name;
    std::string detail;
    Tally tally;
  };

  struct Skip {
    std::string reason;
    std::vector<std::string> cases;
  };

  /// Results lie between these two calls. Progress is measured against `expected` of them.
  void begin_backend(const std::string& name, const std::string& detail, std::size_t expected);
  void end_backend() const;
  void add(const Result& result);
  void print_table() const;

  const std::vector<Backend>& backends() const { return backends_; }
  const std::vector<std::string>& rows() const { return rows_; }
  const std::vector<Result>& results() const { return results_; }
  Tally cell(const std::string& row, const std::string& backend) const;
  std::vector<Skip> skips(const std::string& backend) const;
  const Tally& total() const { return total_; }

 private:
  std::vector<Backend> backends_;
  std::vector<std::string> rows_;
  std::vector<Result> results_;
  std::map<std::pair<std::string, std::string>, Tally> cells_;
  Tally total_;
  std::size_t expected_ = 0;
};

}  // namespace serrate::matrix
