#include "jobs.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <serrate/backend.hpp>

#include "subjects.hpp"

namespace serrate::matrix {
namespace {

// One fault tends to fail every comparison of a case; the first few say enough.
constexpr int kMessagesPerCase = 3;

std::int64_t bytes_in_use(const Subject& subject) {
  serrate_memory_stats stats{.size = sizeof stats};
  subject.table->memory_stats(subject.context, &stats);
  return stats.bytes_in_use;
}

void run_job(const Job& job, const BackendUnderTest& backend, const Subject& reference, const Options& options) {
  const Case& tested = *job.tested;
  const Random random(job.seed, tested.cell + "/" + tested.part);
  Trial trial{backend.subjects, reference, job.seed, options.full, random, job.repeat_flags(options)};
  std::vector<std::int64_t> before(backend.subjects.size());
  std::transform(backend.subjects.begin(), backend.subjects.end(), before.begin(), bytes_in_use);
  try {
    tested.body(trial);
    if (trial.comparisons == 0 && !testing::Test::HasFailure()) trial.fail({backend.name}, "nothing was compared");
  } catch (const std::exception& exception) {
    trial.fail({backend.name}, exception.what());
  }
  for (std::size_t k = 0; k < before.size(); ++k) {
    const std::int64_t leaked = bytes_in_use(backend.subjects[k]) - before[k];
    if (leaked != 0) trial.fail(backend.subjects[k], fmt::format("{} bytes were not released", leaked));
  }
}

class MatrixTest : public testing::Test {
 public:
  explicit MatrixTest(std::function<void()> body) : body_(std::move(body)) {}
  void TestBody() override { body_(); }

 private:
  std::function<void()> body_;
};

class Forwarder : public testing::EmptyTestEventListener {
 public:
  explicit Forwarder(Send send) : send_(std::move(send)) {}

  void OnTestEnd(const testing::TestInfo& test) override {
    const testing::TestResult& result = *test.result();
    Message message{result.Failed() ? "failed" : result.Skipped() ? "skipped" : "passed"};
    const int count = result.total_part_count();
    for (int k = 0; k < std::min(count, kMessagesPerCase); ++k) {
      std::string_view text = result.GetTestPartResult(k).message();
      if (constexpr std::string_view kPreamble = "Failed\n"; text.starts_with(kPreamble)) {
        text.remove_prefix(kPreamble.size());
      }
      message.emplace_back(text);
    }
    if (count > kMessagesPerCase) message.push_back(fmt::format("and {} more", count - kMessagesPerCase));
    send_(message);
  }

 private:
  Send send_;
};

void start_google_test(const Send& send) {
  // Results are matched to jobs by their order, which the environment of another project's tests must not change.
  GTEST_FLAG_SET(filter, "*");
  GTEST_FLAG_SET(shuffle, false);
  GTEST_FLAG_SET(repeat, 1);
  GTEST_FLAG_SET(fail_fast, false);
  GTEST_FLAG_SET(output, "");
  unsetenv("GTEST_TOTAL_SHARDS");
  unsetenv("GTEST_SHARD_INDEX");
  testing::InitGoogleTest();
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new Forwarder(send));
}

}  // namespace

std::string Job::repeat_flags(const Options& options) const {
  std::string flags =
      fmt::format("--filter {} --seed {}{}", shell_word(tested->id()), seed, options.full ? " --full" : "");
  for (const std::string& path : options.plugins) flags += " --plugin " + shell_word(path);
  return flags;
}

void run_jobs(const std::string& name, std::span<const Job> jobs, const Options& options, const Send& send) {
  for (const std::string& path : options.plugins) load_plugin(path);
  // Static, so that a leak checker still finds their contexts at exit.
  static const auto& reference = *new BackendUnderTest(open_backend("reference"));
  if (reference.subjects.empty()) return send({"error", "nothing to compare with: " + reference.detail});
  static const auto& backend = *new BackendUnderTest(open_backend(name));
  const std::size_t count = backend.subjects.size();
  if (count == 0) return send({"unusable", backend.detail});
  send({"usable", backend.detail + (count > 1 ? fmt::format("; {} configurations", count) : "")});

  start_google_test(send);
  for (const Job& job : jobs) {
    const auto body = [&] { run_job(job, backend, reference.subjects.front(), options); };
    const std::string title = fmt::format("{} (seed {})", job.tested->id(), job.seed);
    testing::RegisterTest("Matrix", title.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                          [body] { return new MatrixTest(body); });
  }
  // Each verdict has been sent, and the receiver sums them up.
  [[maybe_unused]] const int status = RUN_ALL_TESTS();
}

}  // namespace serrate::matrix
