// serrate-conformance: runs the matrix's cases on each backend.
#include <fmt/format.h>
#include <fnmatch.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/text.hpp"
#include "documents.hpp"
#include "io/disk/disk.hpp"
#include "kernels/scalars.hpp"
#include "subjects.hpp"
#include "supervisor.hpp"

namespace serrate::matrix {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongCall = 2;

// Long enough that only a hang reaches them, also on a busy machine or under a sanitizer.
constexpr int kTimeoutSeconds = 300;
constexpr int kFullTimeoutSeconds = 3600;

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

// Without text, only shows that the file can be written.
void write_file(const std::string& path, const std::optional<std::string>& text = std::nullopt) {
  if (path.empty()) return;
  try {
    files::OutputFile file(path);
    if (!text) return;
    file.write(*text);
    file.commit();
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("cannot write {}: {}", printable(path), error.what()));
  }
}

int run(const Options& options, const Circumstances& circumstances) {
  const std::vector<Case> cases = chosen_cases(options);
  if (options.list) {
    for (const Case& listed : cases) fmt::print("{}\n", listed.id());
    return 0;
  }
  if (!options.scalars.empty()) {
    write_file(options.scalars);
    write_file(options.scalars, scalar_table(cases, open_reference(), options.seed));
    return 0;
  }
  write_file(options.junit);
  write_file(options.html);
  const Names backends = choose_backends(options);
  if (options.in_process && backends.size() != 1) {
    fmt::print(stderr, "serrate conformance: --in-process tests one backend; name it with --backend\n");
    return kWrongCall;
  }

  std::vector<Job> jobs;
  for (int round = 0; round < options.repeat; round += options.jobs) {
    const int seeds = std::min(options.jobs, options.repeat - round);
    for (const Case& tested : cases) jobs.push_back({&tested, options.seed + round, seeds});
  }
  Report report;
  if (!jobs.empty()) {
    for (const std::string& backend : backends) test_backend(backend, jobs, options, report);
    report.print_table();
  }

  const Tally& total = report.total();
  if (total.passed + total.failed == 0) {
    fmt::print("Nothing was compared: {}.\n",
               cases.empty() ? "no case matches; see --list, and --full for the largest" : "no backend is usable");
  }
  fmt::print("{}\n", total.sentence());
  write_file(options.junit, to_junit(report));
  write_file(options.html, to_html(report, circumstances));
  return total.failed == 0 && total.passed > 0 ? 0 : kFailure;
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
  app.add_option("--jobs", options.jobs, "Run this many of those seeds side by side, on threads")
      ->check(CLI::Range(1, 256))
      ->needs("--repeat");
  app.add_flag("--list", options.list, "Print the cases instead of running them");
  app.add_flag("--full", options.full, "Use larger sizes and every setting, and add cases beyond 2^31 and 2^32");
  app.add_option("--junit", options.junit, "Write the results as JUnit XML")->type_name("FILE");
  app.add_option("--html", options.html, "Write the table and the failures as one web page")->type_name("FILE");
  app.add_option("--scalars", options.scalars, "Only write the scalar operations' operands and results, as CSV")
      ->type_name("FILE")
      ->excludes("--backend", "--plugin", "--require", "--repeat", "--list", "--junit", "--html");
  app.add_option("--timeout", options.timeout, "Fail a case that takes longer (default: 300; with --full, 3600)")
      ->type_name("SECONDS")
      ->check(CLI::Range(1, 1000000));
  app.add_flag("--in-process", options.in_process, "For a debugger: test one backend, with no worker and no timeout");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : serrate::matrix::kWrongCall;
  }

  if (options.timeout == 0) {
    options.timeout = options.full ? serrate::matrix::kFullTimeoutSeconds : serrate::matrix::kTimeoutSeconds;
  }
  try {
    return serrate::matrix::run(options, circumstances_of(options, {argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    fmt::print(stderr, "serrate conformance: {}\n", error.what());
    return serrate::matrix::kFailure;
  }
}
