// Runs case files on backends, with materialized and with generated inputs.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <fstream>
#include <set>

#include "case.hpp"

namespace {

using serrate::Backend;
using serrate::cases::Case;
using serrate::cases::Outcome;

// What CTest takes for a skip.
constexpr int kSkipped = 77;

std::vector<std::string> lines_of(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) {
    if (!line.empty() && line[0] != '#') lines.push_back(line);
  }
  return lines;
}

// A case that is listed as a deliberate difference must still differ, and in the same way everywhere.
std::string check(const Case& tried, const std::vector<Backend>& backends, bool is_listed) {
  const Outcome first = tried.run(backends[0], false);
  if (is_listed && first.problem.empty()) return "it agrees with Awkward, but is listed as a difference";
  if (!is_listed && !first.problem.empty()) return "it gives " + first.problem;
  if (const Outcome other = tried.has_relaid() ? tried.run(backends[0], true, true) : first;
      other.identity != first.identity) {
    return fmt::format("other layouts give {}, not {}", other.identity, first.identity);
  }
  for (const Backend& backend : backends) {
    for (const bool generated : {false, true}) {
      const std::string identity =
          backend == backends[0] && !generated ? first.identity : tried.run(backend, generated).identity;
      if (identity == first.identity) continue;
      return fmt::format("{} inputs on {} give {}, but materialized ones on {} give {}",
                         generated ? "generated" : "materialized", backend.name(), identity, backends[0].name(),
                         first.identity);
    }
  }
  return {};
}

int run(int count, char** arguments) {
  std::vector<std::string> files;
  std::vector<std::string> names;
  std::string test_data;
  std::string differences;
  std::string only;
  CLI::App app("Runs files of cases: a query, its inputs and what it must give.");
  app.add_option("files", files, "JSON Lines files of cases");
  app.add_option("--test-data", test_data, "Such a file inside SERRATE_TEST_DATA");
  app.add_option("--backend", names, "Each must be usable")->required()->allow_extra_args(false);
  app.add_option("--differences", differences,
                 "A file with an id at the start of each line: cases that must not match");
  app.add_option("--only", only, "Run the case with this id");
  CLI11_PARSE(app, count, arguments);
  if (!test_data.empty()) {
    const char* folder = std::getenv("SERRATE_TEST_DATA");
    if (folder == nullptr || *folder == '\0') {
      fmt::print("skipped: SERRATE_TEST_DATA is not set\n");
      return kSkipped;
    }
    files.push_back(fmt::format("{}/{}", folder, test_data));
  }
  std::set<std::string> listed;
  for (const std::string& line : differences.empty() ? std::vector<std::string>() : lines_of(differences)) {
    listed.insert(line.substr(0, line.find(' ')));
  }

  const std::vector<Backend> backends(names.begin(), names.end());
  int passed = 0;
  int failed = 0;
  int different = 0;
  for (const std::string& file : files) {
    for (const std::string& line : lines_of(file)) {
      const Case tried(line);
      if (!only.empty() && tried.id() != only) continue;
      const std::string problem = check(tried, backends, listed.contains(tried.id()));
      if (!problem.empty()) fmt::print("{}  {:.200}\n    {}\n", tried.id(), tried.query(), problem);
      std::fflush(stdout);
      ++(!problem.empty() ? failed : listed.contains(tried.id()) ? different : passed);
    }
  }
  fmt::print("{} passed, {} failed, {} differ from Awkward on purpose\n", passed, failed, different);
  return failed == 0 && passed > 0 ? 0 : 1;
}

}  // namespace

int main(int count, char** arguments) {
  try {
    return run(count, arguments);
  } catch (const std::exception& error) {
    fmt::print(stderr, "serrate-cases: {}\n", error.what());
    return 1;
  }
}
