// serrate-conformance: runs the matrix's cases on each backend.
#include <fmt/format.h>
#include <fnmatch.h>
#include <gtest/gtest.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <serrate/backend.hpp>
#include <serrate/error.hpp>

#include "cell.hpp"
#include "report.hpp"
#include "subjects.hpp"

namespace serrate::matrix {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongCall = 2;

using Names = std::vector<std::string>;

struct Options {
  Names backends, plugins, required, filters, exclusions;
  std::uint64_t seed = 1;
  int repeat = 1;
  bool list = false;
  bool full = false;
};

std::int64_t bytes_in_use(const Subject& subject) {
  serrate_memory_stats stats{.size = sizeof stats};
  subject.table->memory_stats(subject.context, &stats);
  return stats.bytes_in_use;
}

void run_case(const Case& tested, const BackendUnderTest& backend, const Subject& reference, std::uint64_t seed,
              const Options& options) {
  std::string flags = fmt::format("--filter '{}' --seed {}{}", tested.id(), seed, options.full ? " --full" : "");
  for (const std::string& path : options.plugins) flags += fmt::format(" --plugin '{}'", path);
  Trial trial{backend.subjects, reference, seed, options.full, Random(seed, tested.cell + "/" + tested.part), flags};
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

const testing::TestInfo* register_test(const std::string& suite, const std::string& name,
                                       const std::function<void()>& body) {
  return testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                               [body] { return new MatrixTest(body); });
}

void register_backend(const BackendUnderTest& backend, const std::vector<Case>& cases, const Subject& reference,
                      const Options& options, Report& report) {
  if (backend.subjects.empty() && backend.required) {
    const auto refuse = [&backend] { ADD_FAILURE() << "it is required but unusable: " << backend.detail; };
    report.place(register_test(backend.name, "probe", refuse), backend.name, {.cell = "probe"});
  }
  for (int round = 0; round < options.repeat; ++round) {
    const std::uint64_t seed = options.seed + round;
    for (const Case& tested : cases) {
      const auto body = [&, seed] {
        if (backend.subjects.empty()) GTEST_SKIP() << backend.detail;
        run_case(tested, backend, reference, seed, options);
      };
      report.place(register_test(backend.name, fmt::format("{} (seed {})", tested.id(), seed), body), backend.name,
                   tested);
    }
  }
}

// A pattern matches a whole id, or its first few parts.
bool matches(const Names& patterns, const std::string& id) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), id.c_str(), 0) == 0 || fnmatch((pattern + "/*").c_str(), id.c_str(), 0) == 0;
  });
}

std::vector<Case> chosen_cases(const Options& options) {
  std::vector<Case> cases = all_cases();
  std::erase_if(cases, [&](const Case& candidate) {
    return (candidate.full_only && !options.full) || matches(options.exclusions, candidate.id()) ||
           (!options.filters.empty() && !matches(options.filters, candidate.id()));
  });
  return cases;
}

std::vector<BackendUnderTest> chosen_backends(const Options& options) {
  Names names = options.backends;
  for (const std::string& path : options.plugins) {
    const std::string name = load_plugin(path);
    if (options.backends.empty()) names.push_back(name);
  }
  if (names.empty()) {
    for (const PluginInfo& info : backends()) names.push_back(info.name);
  }
  const auto plugin_of = [](const std::string& name) { return name.substr(0, name.find(':')); };
  const auto satisfies = [&](const std::string& name, const std::string& required) {
    return name == required || plugin_of(name) == required;
  };
  for (const std::string& required : options.required) {
    if (std::ranges::none_of(names, [&](const std::string& name) { return satisfies(name, required); })) {
      names.push_back(required);
    }
  }
  std::vector<BackendUnderTest> chosen;
  for (const std::string& name : names) {
    if (std::ranges::any_of(chosen, [&](const BackendUnderTest& other) { return other.name == name; })) continue;
    chosen.push_back(open_backend(name));
    chosen.back().required =
        std::ranges::any_of(options.required, [&](const std::string& required) { return satisfies(name, required); });
  }
  return chosen;
}

int run(const Options& options) {
  const std::vector<Case> cases = chosen_cases(options);
  if (options.list) {
    for (const Case& listed : cases) fmt::print("{}\n", listed.id());
    return 0;
  }
  const std::vector<BackendUnderTest> tested = chosen_backends(options);
  const BackendUnderTest reference = open_backend("reference");
  if (reference.subjects.empty()) throw Error(ErrorKind::backend, "nothing to compare with: " + reference.detail);

  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  auto* report = new Report;
  listeners.Append(report);
  for (const BackendUnderTest& backend : tested) {
    const std::size_t count = backend.subjects.size();
    fmt::print("{:<10} {}{}{}\n", backend.name, count == 0 ? "unusable: " : "", backend.detail,
               count > 1 ? fmt::format("; {} configurations", count) : "");
    register_backend(backend, cases, reference.subjects.front(), options, *report);
  }
  fmt::print("\n");
  const bool passed = RUN_ALL_TESTS() == 0;

  const Tally& total = report->total();
  if (!cases.empty()) report->print_table();
  if (total.passed + total.failed == 0) {
    fmt::print("Nothing was compared: {}.\n", cases.empty() ? "no case matches; see --list" : "no backend is usable");
  }
  fmt::print("{} passed, {} failed, {} skipped\n", total.passed, total.failed, total.skipped);
  return passed && total.passed > 0 ? 0 : kFailure;
}

}  // namespace
}  // namespace serrate::matrix

int main(int argc, char** argv) {
  serrate::matrix::Options options;
  CLI::App app("Compares backends with the reference backend, bit for bit.", "serrate conformance");
  const auto add_names = [&](const char* flag, std::vector<std::string>& names, const char* kind, const char* help) {
    app.add_option(flag, names, help)->type_name(kind)->allow_extra_args(false);
  };
  add_names("--backend", options.backends, "NAME", "Test this backend, such as cpu or cpu:threads=2 (default: all)");
  add_names("--plugin", options.plugins, "PATH", "Load this plugin and, without --backend, test it");
  add_names("--require", options.required, "NAME", "Test this backend too, and fail if it is unusable");
  add_names("--filter", options.filters, "GLOB", "Run only the cases that match, such as reduce or 'sort/*_tail'");
  add_names("--exclude", options.exclusions, "GLOB", "Leave out the cases that match");
  app.add_option("--seed", options.seed, "Seed of the random inputs")->capture_default_str();
  app.add_option("--repeat", options.repeat, "Run this many seeds, counting up")->check(CLI::Range(1, 100000));
  app.add_flag("--list", options.list, "Print the cases instead of running them");
  app.add_flag("--full", options.full, "Use large sizes, and add cases beyond 2^31 items");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : serrate::matrix::kWrongCall;
  }

  int program_only = 1;
  testing::InitGoogleTest(&program_only, argv);
  try {
    return serrate::matrix::run(options);
  } catch (const std::exception& error) {
    fmt::print(stderr, "serrate conformance: {}\n", error.what());
    return serrate::matrix::kFailure;
  }
}
