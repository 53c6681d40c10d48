#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <span>

#include "commands.hpp"
#include "files.hpp"
#include "text.hpp"

namespace serrate::cli {
namespace {

int terminal_width() {
  constexpr int kWithoutTerminal = 140;
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col >= 40 ? size.ws_col : kWithoutTerminal;
}

std::map<std::string, std::string> parse_inputs(std::span<const std::string> arguments) {
  std::map<std::string, std::string> paths;
  for (const std::string& argument : arguments) {
    const std::size_t equals = argument.find('=');
    const std::string name = argument.substr(0, equals);
    const auto is_name_byte = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; };
    if (equals == std::string::npos || equals + 1 == argument.size() || name.empty() ||
        std::isdigit(static_cast<unsigned char>(name[0])) != 0 ||
        !std::all_of(name.begin(), name.end(), is_name_byte)) {
      throw WrongCall(fmt::format("an input is given as NAME=PATH, not as {}", quote(argument)));
    }
    if (!paths.emplace(name, argument.substr(equals + 1)).second) {
      throw WrongCall(fmt::format("the input {} is given twice", quote(name)));
    }
  }
  return paths;
}

void print_explanation(const Backend& backend, const Activity& activity, const ReadLog& log, double seconds) {
  std::vector<std::string> kernels;
  for (const auto& [kernel, count] : activity.launches) {
    if (count != 0) kernels.push_back(fmt::format("{} {}", count, kernel));
  }
  const auto size = [](std::int64_t bytes) { return byte_size(static_cast<double>(bytes)); };
  std::fflush(stdout);
  fmt::print(stderr, "backend   {}\n", backend.name());
  fmt::print(stderr, "columns   {} ({} read)\n",
             log.columns.empty() ? "none" : fmt::format("{}", fmt::join(log.columns, ", ")), size(log.bytes));
  fmt::print(stderr, "kernels   {}{}{}; {}\n", activity.total_launches(), kernels.empty() ? "" : ": ",
             fmt::join(kernels, ", "), counted(activity.synchronizations, "synchronization"));
  fmt::print(stderr, "bytes     {} to the backend, {} back, {} allocated, {} at the peak\n",
             size(activity.bytes_to_backend), size(activity.bytes_to_host), size(activity.bytes_allocated),
             size(backend.memory().peak));
  fmt::print(stderr, "time      {:.2f} ms, of which {:.2f} ms reading columns\n", seconds * 1e3, log.seconds * 1e3);
}

}  // namespace

void QueryCommand::run() const {
  if (expression.empty() && arguments.empty()) throw WrongCall("a query is needed: a file, or -e TEXT");
  const auto paths = parse_inputs(std::span(arguments).subspan(expression.empty() ? 1 : 0));
  if (!output.empty()) check_output_path(output);
  const std::string text = expression.empty() ? read_text(arguments[0]) : expression[0];

  const Backend chosen = backend.empty() ? Backend() : Backend(backend);
  const DefaultBackend scope(chosen);
  const Activity before = chosen.activity();
  const auto start = std::chrono::steady_clock::now();
  const auto log = std::make_shared<ReadLog>();
  std::map<std::string, Array> inputs;
  for (const auto& [name, path] : paths) inputs.emplace(name, open_input(name, path, log));
  const Result result =
      serrate::materialize(run_query(text, inputs, {expression.empty() ? arguments[0] : "-e", materialize}));
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  const Activity activity = chosen.activity() - before;

  if (!output.empty()) {
    write_output(result, output);
  } else {
    fmt::print("{}\n", digest             ? serrate::digest(result)
                       : format == "json" ? to_json(to_value(result))
                                          : to_string(result, terminal_width()));
  }
  if (explain) print_explanation(chosen, activity, *log, time.count());
}

}  // namespace serrate::cli
