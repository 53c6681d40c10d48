#include "cell.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <tuple>

namespace serrate::matrix {
namespace {

std::vector<Case>& registry() {
  static std::vector<Case> cases;
  return cases;
}

}  // namespace

bool Trial::expect_same(const Subject& subject, const std::string& what, const Column& actual, const Column& expected,
                        const std::function<std::string(std::int64_t)>& account) {
  ++comparisons;
  if (actual.dtype != expected.dtype || actual.length() != expected.length()) {
    fail(subject, fmt::format("{}: got {} items of {}, expected {} of {}", what, actual.length(),
                              dtype_name(actual.dtype), expected.length(), dtype_name(expected.dtype)));
    return false;
  }
  if (actual.bytes == expected.bytes) return true;
  std::int64_t first = -1;
  std::int64_t count = 0;
  for (std::int64_t i = 0; i < actual.length(); ++i) {
    if (actual.bits(i) != expected.bits(i) && count++ == 0) first = i;
  }
  fail(subject, fmt::format("{}: {} of {} items differ, the first at {}\n  got      {}\n  expected {}{}", what, count,
                            actual.length(), first, actual.describe(first), expected.describe(first),
                            account && failures < kMessagesPerCase ? indented(account(first)) : ""));
  return false;
}

bool Trial::expect_same(const Subject& subject, const std::string& what, const std::string& actual,
                        const std::string& expected) {
  ++comparisons;
  if (actual != expected) fail(subject, fmt::format("{}:\n  got      {}\n  expected {}", what, actual, expected));
  return actual == expected;
}

std::string indented(const std::string& lines) {
  std::string text = lines.empty() ? "" : "\n  ";
  for (const char letter : lines) text += letter == '\n' ? std::string("\n  ") : std::string(1, letter);
  return text;
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || std::strchr("_-./:=,", c) != nullptr; };
  if (!text.empty() && std::all_of(text.begin(), text.end(), is_plain)) return text;
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return word + "'";
}

std::string failure_text(const std::string& backend, const std::string& problem, const std::string& repeat_flags) {
  return fmt::format("{}: {}\n  repeat: serrate conformance --backend {} {}", backend, problem, shell_word(backend),
                     repeat_flags);
}

void Trial::fail(const Subject& subject, const std::string& message) {
  ++failures;
  ADD_FAILURE() << failure_text(subject.name, alone ? message : fmt::format("seed {}: {}", seed, message),
                                repeat_flags);
}

std::string Case::id() const {
  return cell + (part.empty() ? "" : "/" + part) + (mode == Mode::raw ? "" : "/" + mode_name(mode));
}

bool add_case(Case added) {
  registry().push_back(std::move(added));
  return true;
}

std::vector<Case> all_cases() {
  std::vector<Case> cases = registry();
  std::stable_sort(cases.begin(), cases.end(),
                   [](const Case& a, const Case& b) { return std::tie(a.level, a.cell) < std::tie(b.level, b.cell); });
  return cases;
}

std::string mode_name(Mode mode) {
  constexpr const char* kNames[] = {"raw", "materialized", "virtual", "mixed"};
  return kNames[static_cast<int>(mode)];
}

}  // namespace serrate::matrix
