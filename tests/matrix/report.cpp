#include "report.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/text.hpp"

namespace serrate::matrix {
namespace {

constexpr std::size_t kProgressDots = 50;
constexpr int kIndent = 11;

// A terminal gets one line that is rewritten, and a log gets dots.
bool is_terminal() {
  static const bool answer = isatty(STDOUT_FILENO) != 0;
  return answer;
}

void begin_line() { fmt::print("{}", is_terminal() ? "\r\033[K" : "\n"); }

}  // namespace

std::string Tally::summary() const {
  if (failed != 0) return fmt::format("{} FAILED", failed);
  if (passed == 0) return skipped != 0 ? "skipped" : "-";
  return skipped != 0 ? fmt::format("{} of {} ok", passed, count()) : fmt::format("{} ok", passed);
}

std::string Tally::sentence() const { return fmt::format("{} passed, {} failed, {} skipped", passed, failed, skipped); }

std::string row_of(const Case& tested) {
  return tested.level == Level::kernel ? "kernel " + tested.cell : tested.cell + " (" + mode_name(tested.mode) + ")";
}

void Report::begin_backend(const std::string& name, const std::string& detail, std::size_t expected) {
  backends_.push_back({name, detail});
  expected_ = expected;
  fmt::print("{:<{}} {}\n{:{}}", printable(name), kIndent - 1, printable(detail), "", kIndent);
  std::fflush(stdout);
}

void Report::add(const Result& result) {
  results_.push_back(result);
  if (std::ranges::find(rows_, result.row) == rows_.end()) rows_.push_back(result.row);
  for (Tally* tally : {&total_, &backends_.back().tally, &cells_[{result.row, result.backend}]}) {
    ++(result.verdict == Verdict::passed   ? tally->passed
       : result.verdict == Verdict::failed ? tally->failed
                                           : tally->skipped);
    tally->seconds += result.seconds;
  }
  if (result.verdict == Verdict::skipped) return;
  if (result.verdict == Verdict::failed) {
    begin_line();
    fmt::print("FAILED {} {}\n{}\n", printable(result.backend), result.name, printable_lines(result.message));
  }
  const std::size_t done = backends_.back().tally.count();
  if (is_terminal()) {
    begin_line();
    fmt::print("{:{}}{} of {}  {:.50}", "", kIndent, done, expected_, result.name);
  } else if (done * kProgressDots / expected_ > (done - 1) * kProgressDots / expected_) {
    fmt::print(".");
  }
  std::fflush(stdout);
}

void Report::end_backend() const {
  const Tally& tally = backends_.back().tally;
  if (tally.skipped != tally.count()) {
    begin_line();
    fmt::print("{:{}}", "", kIndent);
  }
  fmt::print("{} in {:.1f} s\n", tally.sentence(), tally.seconds);
  for (const Skip& skip : skips(backends_.back().name)) {
    // An unusable backend has said why.
    if (backends_.back().detail.ends_with(skip.reason)) continue;
    fmt::print("{:{}}skipped {}: {}\n", "", kIndent,
               skip.cases.size() == 1 ? skip.cases[0] : counted(std::ssize(skip.cases), "case"),
               printable(skip.reason));
  }
}

std::vector<Report::Skip> Report::skips(const std::string& backend) const {
  std::vector<Skip> found;
  for (const Result& result : results_) {
    if (result.backend != backend || result.verdict != Verdict::skipped) continue;
    auto same = std::ranges::find(found, result.message, &Skip::reason);
    if (same == found.end()) same = found.insert(same, {result.message});
    same->cases.push_back(result.name);
  }
  return found;
}

Tally Report::cell(const std::string& row, const std::string& backend) const {
  const auto found = cells_.find({row, backend});
  return found == cells_.end() ? Tally{} : found->second;
}

void Report::print_table() const {
  std::size_t label_width = 0;
  for (const std::string& row : rows_) label_width = std::max(label_width, row.size());
  const auto print_line = [&](const std::string& label, const auto& text_for) {
    fmt::print("\n{:<{}}", label, label_width);
    for (const Backend& backend : backends_) {
      fmt::print("  {:>{}}", text_for(backend.name), std::max<std::size_t>(backend.name.size(), 10));
    }
  };
  print_line("", [](const std::string& backend) { return printable(backend); });
  for (const std::string& row : rows_) {
    print_line(row, [&](const std::string& backend) { return cell(row, backend).summary(); });
  }
  fmt::print("\n\n");
}

}  // namespace serrate::matrix
