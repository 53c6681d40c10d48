#include "supervisor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <serrate/backend.hpp>
#include <serrate/error.hpp>
#include <utility>

#include "base/text.hpp"
#include "runtime/device/loader.hpp"

namespace serrate::matrix {
namespace {

// A backend that hangs in every case would otherwise take a day.
constexpr int kMostHangs = 5;

struct Ending {
  std::string problem;
  bool hung = false;
};

Ending supervise(const Options& options, const std::function<void(const Send&)>& body, const Send& receive) {
  if (options.in_process) {
    body(receive);
    return {};
  }
  // The seeds of a job share the machine, or take turns.
  Worker worker(body, options.timeout * std::min(options.jobs, options.repeat));
  while (const std::optional<Message> message = worker.receive()) receive(*message);
  return {worker.problem(), worker.hung()};
}

bool satisfies(const std::string& name, const std::string& required) {
  return name == required || name.substr(0, name.find(':')) == required;
}

// The run of one backend, across its workers.
class BackendRun {
 public:
  BackendRun(std::string backend, std::span<const Job> jobs, const Options& options, Report& report)
      : backend_(std::move(backend)), jobs_(jobs), options_(options), report_(report) {}

  void run() {
    for (int hangs = 0; !jobs_.empty();) {
      opened_ = false;
      const auto body = [this](const Send& send) { run_jobs(backend_, jobs_, options_, send); };
      const Ending ending = supervise(options_, body, [this](const Message& message) { receive(message); });
      if (!opened_) {
        announce("cannot start");
        fail_outside_cases("start", "while starting, it " + ending.problem);
        skip_the_rest("it cannot start");
      } else if (jobs_.empty()) {
        if (!ending.problem.empty()) fail_outside_cases("exit", "after its last case, it " + ending.problem);
      } else {
        record(Verdict::failed, failure_text(backend_, ending.problem.empty() ? "gave no result" : ending.problem,
                                             jobs_.front().repeat_flags(options_)));
        if (ending.hung && ++hangs == kMostHangs) skip_the_rest(fmt::format("it hung in {} cases", kMostHangs));
      }
    }
    report_.end_backend();
  }

 private:
  using Clock = std::chrono::steady_clock;

  void receive(const Message& message) {
    const std::string& kind = message.front();
    const std::string text = fmt::to_string(fmt::join(message.begin() + 1, message.end(), "\n"));
    if (kind == "error") throw std::runtime_error(text);
    if (opened_) {
      return record(kind == "passed" ? Verdict::passed : kind == "skipped" ? Verdict::skipped : Verdict::failed, text);
    }
    opened_ = true;
    job_start_ = Clock::now();
    announce(kind == "usable" ? text : "unusable: " + text);
    if (kind == "usable") return;
    if (std::ranges::any_of(options_.required, [&](const std::string& name) { return satisfies(backend_, name); })) {
      fail_outside_cases("probe", "it is required but unusable: " + text);
    }
    skip_the_rest(text);
  }

  void announce(const std::string& detail) {
    if (!std::exchange(announced_, true)) report_.begin_backend(backend_, detail, jobs_.size());
  }

  void record(Verdict verdict, const std::string& text) {
    const Job& job = jobs_.front();
    const Clock::time_point start = std::exchange(job_start_, Clock::now());
    report_.add({backend_, row_of(*job.tested), job.title(), verdict, text,
                 std::chrono::duration<double>(job_start_ - start).count()});
    jobs_ = jobs_.subspan(1);
  }

  void fail_outside_cases(const std::string& stage, const std::string& text) {
    report_.add({backend_, "plugin " + stage, stage, Verdict::failed, backend_ + ": " + text});
  }

  void skip_the_rest(const std::string& reason) {
    while (!jobs_.empty()) record(Verdict::skipped, reason);
  }

  std::string backend_;
  std::span<const Job> jobs_;  // Those without a result yet.
  const Options& options_;
  Report& report_;
  Clock::time_point job_start_ = Clock::now();
  bool opened_ = false;
  bool announced_ = false;
};

// Each file is loaded by a worker of its own and not probed, so a plugin that crashes fails later, and alone.
Names find_backends(const Options& options) {
  const bool are_given = !options.plugins.empty();
  Names names;
  for (const std::string& path : are_given ? options.plugins : plugin_paths()) {
    const auto body = [&](const Send& send) {
      try {
        send({"found", are_given ? load_plugin(path) : name_in_file(path)});
      } catch (const Error& error) {
        send({"error", error.what()});
      }
    };
    std::optional<std::string> name;
    const Ending ending = supervise(options, body, [&name](const Message& message) {
      if (message[0] == "error") throw std::runtime_error(message[1]);
      name = message[1];
    });
    if (!name && are_given)
      throw std::runtime_error(fmt::format("while loading, {} {}", printable(path), ending.problem));
    names.push_back(name.value_or(name_from_path(path)));
  }
  return names;
}

}  // namespace

Names choose_backends(const Options& options) {
  Names names = options.backends;
  if (names.empty() || !options.plugins.empty()) {
    const Names found = find_backends(options);
    if (names.empty()) names = found;
  }
  for (const std::string& required : options.required) {
    if (std::ranges::none_of(names, [&](const std::string& name) { return satisfies(name, required); })) {
      names.push_back(required);
    }
  }
  Names chosen;
  for (const std::string& name : names) {
    if (std::ranges::find(chosen, name) == chosen.end()) chosen.push_back(name);
  }
  return chosen;
}

void test_backend(const std::string& backend, std::span<const Job> jobs, const Options& options, Report& report) {
  BackendRun(backend, jobs, options, report).run();
}

}  // namespace serrate::matrix
