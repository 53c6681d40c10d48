#include "jobs.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <malloc.h>

#include <algorithm>
#include <climits>
#include <latch>
#include <serrate/backend.hpp>
#include <serrate/error.hpp>
#include <thread>

#include "runtime/device/loader.hpp"
#include "subjects.hpp"

namespace serrate::matrix {
namespace {

std::int64_t bytes_in_use(const Subject& subject) {
  serrate_memory_stats stats{.size = sizeof stats};
  subject.table->memory_stats(subject.context, &stats);
  return stats.bytes_in_use;
}

// Contexts for each thread, since cases cancel them and count their memory.
using Lanes = std::vector<BackendUnderTest>;

void run_seed(Trial& trial, const Case& tested, const std::string& backend) {
  std::vector<std::int64_t> before(trial.subjects.size());
  std::transform(trial.subjects.begin(), trial.subjects.end(), before.begin(), bytes_in_use);
  try {
    tested.body(trial);
  } catch (const std::exception& exception) {
    trial.fail({backend}, exception.what());
  }
  for (std::size_t k = 0; k < before.size(); ++k) {
    const std::int64_t leaked = bytes_in_use(trial.subjects[k]) - before[k];
    if (leaked != 0) trial.fail(trial.subjects[k], fmt::format("{} bytes were not released", leaked));
  }
}

// The threads share the engine's backends, whose memory can therefore be counted only before and after them all.
void run_side_by_side(std::span<Trial> trials, const Case& tested, const std::string& backend) {
  const auto engine_bytes = [&] {
    std::int64_t sum = 0;
    for (const Subject& subject : trials.front().subjects) sum += Backend(subject.name).memory().in_use;
    return sum;
  };
  const std::int64_t before = engine_bytes();
  std::latch ready(std::ssize(trials));
  std::vector<std::jthread> threads;
  for (Trial& trial : trials) {
    threads.emplace_back([&] {
      ready.arrive_and_wait();
      run_seed(trial, tested, backend);
    });
  }
  threads.clear();
  const std::int64_t leaked = engine_bytes() - before;
  if (leaked == 0) return;
  const std::string problem = fmt::format("{} bytes were not released, by all seeds together", leaked);
  ADD_FAILURE() << failure_text(backend, problem, trials.front().repeat_flags);
}

void run_job(const Job& job, const Lanes& lanes, const Subject& reference, const Options& options) {
  const Case& tested = *job.tested;
  const std::string& backend = lanes.front().name;
  const bool alone = job.seeds == 1 || tested.runs_alone;
  std::vector<Trial> trials;
  for (int k = 0; k < job.seeds; ++k) {
    const std::uint64_t seed = job.seed + k;
    // A failure among threads may need them to recur.
    const Job again = alone ? Job{&tested, seed} : job;
    trials.push_back({lanes[alone ? 0 : k].subjects_for(tested, options.full), reference, seed, options.full,
                      Random(seed, tested.cell + "/" + tested.part), alone, again.repeat_flags(options)});
  }
  if (alone) {
    for (Trial& trial : trials) run_seed(trial, tested, backend);
  } else {
    run_side_by_side(trials, tested, backend);
  }
  if (testing::Test::HasFailure() || testing::Test::IsSkipped()) return;
  for (Trial& trial : trials) {
    if (trial.comparisons == 0) trial.fail({backend}, "nothing was compared");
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

std::string Job::title() const {
  return seeds == 1 ? fmt::format("{} (seed {})", tested->id(), seed)
                    : fmt::format("{} (seeds {} to {})", tested->id(), seed, seed + seeds - 1);
}

std::string Job::repeat_flags(const Options& options) const {
  std::string flags =
      fmt::format("--filter {} --seed {}{}", shell_word(tested->id()), seed, options.full ? " --full" : "");
  if (seeds > 1) flags += fmt::format(" --repeat {0} --jobs {0}", seeds);
  for (const std::string& path : options.plugins) flags += " --plugin " + shell_word(path);
  return flags;
}

void run_jobs(const std::string& name, std::span<const Job> jobs, const Options& options, const Send& send) {
  // Large columns come and go with every call. Fresh pages for each would take a third of the time.
  mallopt(M_ARENA_MAX, options.jobs);
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
  const Subject* reference = nullptr;
  try {
    reference = &open_reference();
  } catch (const Error& error) {
    return send({"error", std::string("nothing to compare with: ") + error.what()});
  }
  for (const std::string& path : options.plugins) load_plugin(path);
  // Static, so that a leak checker still finds their contexts at exit.
  static auto& lanes = *new Lanes;
  while (std::ssize(lanes) < std::min(options.jobs, options.repeat)) {
    if (lanes.emplace_back(open_backend(name)).subjects.empty()) return send({"unusable", lanes.back().detail});
  }
  const std::size_t count = lanes.front().subjects.size();
  send({"usable", lanes.front().detail + (count > 1 ? fmt::format("; {} configurations", count) : "")});

  start_google_test(send);
  for (const Job& job : jobs) {
    const auto body = [&] { run_job(job, lanes, *reference, options); };
    testing::RegisterTest("Matrix", job.title().c_str(), nullptr, nullptr, __FILE__, __LINE__,
                          [body] { return new MatrixTest(body); });
  }
  // Each verdict has been sent, and the receiver sums them up.
  [[maybe_unused]] const int status = RUN_ALL_TESTS();
}

}  // namespace serrate::matrix
