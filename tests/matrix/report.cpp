#include "report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

namespace serrate::matrix {
namespace {

constexpr int kProgressDots = 50;
// One fault tends to fail every comparison of a case; the first few say enough.
constexpr int kMessagesPerCase = 3;

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

std::string summary(const Tally& tally) {
  if (tally.failed != 0) return fmt::format("{} FAILED", tally.failed);
  return tally.passed != 0 ? fmt::format("{} ok", tally.passed) : "skipped";
}

void print_failures(const testing::TestInfo& test) {
  fmt::print("\nFAILED {} {}\n", test.test_suite_name(), test.name());
  const int count = test.result()->total_part_count();
  for (int k = 0; k < std::min(count, kMessagesPerCase); ++k) {
    std::string_view message = test.result()->GetTestPartResult(k).message();
    if (constexpr std::string_view kPreamble = "Failed\n"; message.starts_with(kPreamble)) {
      message.remove_prefix(kPreamble.size());
    }
    fmt::print("{}\n", message);
  }
  if (count > kMessagesPerCase) fmt::print("and {} more\n", count - kMessagesPerCase);
}

}  // namespace

void Report::place(const testing::TestInfo* test, const std::string& backend, const Case& tested) {
  const Place& added = places_[test] = {
      tested.level == Level::kernel ? "kernel " + tested.cell : tested.cell + " (" + mode_name(tested.mode) + ")",
      backend};
  add_once(rows_, added.row);
  add_once(columns_, added.column);
}

void Report::OnTestSuiteStart(const testing::TestSuite& suite) {
  suite_size_ = suite.test_to_run_count();
  suite_done_ = 0;
  fmt::print("{:<10} ", suite.name());
  std::fflush(stdout);
}

void Report::OnTestEnd(const testing::TestInfo& test) {
  const testing::TestResult& result = *test.result();
  const Place& where = places_.at(&test);
  for (Tally* tally : {&total_, &tallies_[{where.row, where.column}]}) {
    ++(result.Failed() ? tally->failed : result.Skipped() ? tally->skipped : tally->passed);
  }
  if (result.Failed()) print_failures(test);
  const int dots_before = suite_done_++ * kProgressDots / suite_size_;
  if (!result.Skipped() && suite_done_ * kProgressDots / suite_size_ > dots_before) fmt::print(".");
  std::fflush(stdout);
}

void Report::OnTestSuiteEnd(const testing::TestSuite& suite) {
  if (suite.skipped_test_count() == suite_size_) {
    fmt::print("skipped\n");
  } else {
    fmt::print(" {:.1f} s\n", static_cast<double>(suite.elapsed_time()) / 1000);
  }
}

void Report::print_table() const {
  std::size_t label_width = 0;
  for (const std::string& row : rows_) label_width = std::max(label_width, row.size());
  const auto print_line = [&](const std::string& label, const auto& text_for) {
    fmt::print("\n{:<{}}", label, label_width);
    for (const std::string& column : columns_) {
      fmt::print("  {:>{}}", text_for(column), std::max<std::size_t>(column.size(), 10));
    }
  };
  print_line("", [](const std::string& column) { return column; });
  for (const std::string& row : rows_) {
    print_line(row, [&](const std::string& column) {
      const auto found = tallies_.find({row, column});
      return found == tallies_.end() ? "-" : summary(found->second);
    });
  }
  fmt::print("\n\n");
}

}  // namespace serrate::matrix
