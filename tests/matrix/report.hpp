// What the matrix prints: a line of progress for each backend, failures as they happen, and the final table.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "cell.hpp"

namespace serrate::matrix {

struct Tally {
  int passed = 0;
  int failed = 0;
  int skipped = 0;
};

class Report : public testing::EmptyTestEventListener {
 public:
  /// Says where a registered test belongs in the table.
  void place(const testing::TestInfo* test, const std::string& backend, const Case& tested);
  void print_table() const;
  const Tally& total() const { return total_; }

  void OnTestSuiteStart(const testing::TestSuite& suite) override;
  void OnTestEnd(const testing::TestInfo& test) override;
  void OnTestSuiteEnd(const testing::TestSuite& suite) override;

 private:
  struct Place {
    std::string row;
    std::string column;
  };

  std::map<const testing::TestInfo*, Place> places_;
  std::vector<std::string> rows_;
  std::vector<std::string> columns_;
  std::map<std::pair<std::string, std::string>, Tally> tallies_;
  Tally total_;
  int suite_size_ = 0;
  int suite_done_ = 0;
};

}  // namespace serrate::matrix
