#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <serrate/arrow_files.hpp>
#include <serrate/backend.hpp>

#include "base/text.hpp"
#include "cli/commands.hpp"

namespace {

constexpr int kFailure = 1;
constexpr int kWrongCall = 2;

// The matrix is a program of its own, so that this one does not carry GoogleTest.
[[noreturn]] void run_conformance(char** arguments) {
  std::string program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("serrate-conformance");
  arguments[0] = program.data();
  execv(program.c_str(), arguments);
  throw std::runtime_error(fmt::format("cannot run {}: {}; ./dev build builds it", program, std::strerror(errno)));
}

// Ctrl-C ends the process at once, whatever it is doing, and leaves no part of an output file.
void handle_signals() {
  struct sigaction action {};
  action.sa_flags = SA_RESETHAND;
  action.sa_handler = [](int number) {
    serrate::remove_partial_files();
    std::raise(number);
  };
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGABRT}) {
    // Under nohup, or in a script's background, it stays ignored.
    struct sigaction inherited {};
    sigaction(number, nullptr, &inherited);
    if (inherited.sa_handler == SIG_DFL) sigaction(number, &action, nullptr);
  }
  // A write beyond the limit on file size then fails like one to a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
}

// Arrow's own allocator reserves a gigabyte at a time and keeps it, which a limit such as ulimit -v cannot spare.
void fit_memory_limit() {
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    setenv("ARROW_DEFAULT_MEMORY_POOL", "system", 0);
    // The C library does the same for each thread, and keeps large blocks that were freed.
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
  }
}

int run(int count, char** arguments) {
  if (count > 1 && std::string_view(arguments[1]) == "conformance") run_conformance(arguments + 1);
  handle_signals();
  fit_memory_limit();

  CLI::App app("Computes on ragged arrays, with the same bits on every backend.", "serrate");
  app.set_version_flag("--version", "serrate " SERRATE_VERSION);
  app.require_subcommand(0, 1);
  std::vector<std::string> plugins;
  std::string backend_name, folder, memory = "host";
  std::vector<std::string> timed;
  std::int64_t items = 1 << 24;
  serrate::cli::QueryCommand query;

  CLI::App* backends = app.add_subcommand("backends", "List each plugin: usable, or why not");
  CLI::App* run_query = app.add_subcommand("query", "Run a query on Parquet, Arrow or JSON files");
  app.add_subcommand("conformance", "Compare the backends bit for bit");
  CLI::App* new_backend = app.add_subcommand("new-backend", "Write a working plugin project to start from");
  new_backend->add_option("NAME", backend_name, "Lower-case letters, digits and underscores")->required();
  new_backend->add_option("DIR", folder, "A new or empty folder")->required();
  new_backend->add_option("--memory", memory, "Where its arrays lie: private is for a device with memory of its own")
      ->check(CLI::IsMember({"host", "private"}))
      ->capture_default_str();
  CLI::App* bench = app.add_subcommand("bench", "Time each kernel, on one backend beside another");
  bench->add_option("--backend", timed, "Time this one; by default each --plugin, and then the default backend")
      ->allow_extra_args(false)
      ->type_name("NAME");
  bench->add_option("--items", items, "How many items each kernel gets")
      ->type_name("N")
      ->check(CLI::Range(std::int64_t{1}, std::int64_t{1} << 40).description(""))
      ->capture_default_str();
  run_query->add_option("arguments", query.arguments,
                        "The query's file unless -e is given, then NAME=PATH for each file, folder or glob");
  run_query->add_option("-e,--expression", query.expression, "The query's text")
      ->expected(1)
      ->allow_extra_args(false)
      ->type_name("TEXT");
  run_query->add_option("--backend", query.backend, "Such as cpu or cuda:1; by default SERRATE_BACKEND, or cpu");
  CLI::Option* digest = run_query->add_flag("--digest", query.digest, "Print a hash of the result's type and bits");
  run_query->add_flag("--materialize", query.materialize, "Load every column and compute each step at once");
  run_query->add_flag("--explain", query.explain, "Also report the columns, kernels, bytes and time, line by line");
  CLI::Option* stream = run_query->add_flag("--stream", query.stream,
                                            "Run on the first input a few row groups at a time, in flat memory");
  run_query->add_option("--part-rows", query.part_rows, "How many rows make a part, in whole row groups")
      ->type_name("N")
      ->check(CLI::Range(std::int64_t{1}, INT64_MAX).description(""))
      ->needs(stream);
  CLI::Option* output =
      run_query->add_option("-o,--output", query.output, "Write the result to a .parquet, .arrow, .json or .jsonl file")
          ->excludes(digest);
  run_query->add_flag("--plan", query.plan, "Print the steps that the result needs, in place of the result")
      ->excludes(digest, stream, output);
  for (CLI::App* command : {backends, run_query}) {
    command->add_option("--format", query.format, "How to print")->check(CLI::IsMember({"text", "json"}));
  }
  for (CLI::App* command : {backends, run_query, bench}) {
    command->add_option("--plugin", plugins, "Load this plugin file first")->allow_extra_args(false)->type_name("PATH");
  }

  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    throw serrate::cli::WrongCall(error.what());
  }
  if (app.get_subcommands().empty())
    throw serrate::cli::WrongCall("a command is needed: backends, query, conformance, new-backend or bench");
  std::vector<std::string> loaded(plugins.size());
  std::ranges::transform(plugins, loaded.begin(), serrate::load_plugin);
  if (backends->parsed()) {
    serrate::cli::list_backends(query.format == "json");
  } else if (new_backend->parsed()) {
    serrate::cli::new_backend(backend_name, folder, memory);
  } else if (bench->parsed()) {
    if (timed.empty()) (timed = loaded).push_back(serrate::Backend().name());
    serrate::cli::bench(timed, items);
  } else {
    query.run();
  }
  if (std::fflush(stdout) != 0)
    throw std::runtime_error(fmt::format("cannot write the result: {}", std::strerror(errno)));
  return 0;
}

}  // namespace

int main(int count, char** arguments) {
  try {
    return run(count, arguments);
  } catch (const serrate::cli::WrongCall& error) {
    fmt::print(stderr, "serrate: {}; see serrate --help\n", serrate::printable(error.what()));
    return kWrongCall;
  } catch (const std::bad_alloc&) {
    std::fputs("serrate: out of host memory\n", stderr);
  } catch (const std::exception& error) {
    fmt::print(stderr, "serrate: {}\n", serrate::printable_lines(error.what()));
  }
  return kFailure;
}
