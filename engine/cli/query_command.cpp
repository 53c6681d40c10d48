#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <span>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/inputs.hpp"
#include "cli/outputs.hpp"
#include "io/dataset/read_file.hpp"
#include "query/output.hpp"
#include "query/parser.hpp"
#include "query/progress_bar.hpp"
#include "runtime/device/running.hpp"
#include "runtime/plan/profile.hpp"

namespace serrate::cli {
namespace {

struct Input {
  std::string name;
  std::string path;
};

std::vector<Input> parse_inputs(std::span<const std::string> arguments) {
  std::vector<Input> inputs;
  std::set<std::string> names;
  for (const std::string& argument : arguments) {
    const std::size_t equals = argument.find('=');
    const std::string name = argument.substr(0, equals);
    const auto is_name_byte = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; };
    if (equals == std::string::npos || equals + 1 == argument.size() || name.empty() ||
        std::isdigit(static_cast<unsigned char>(name[0])) != 0 ||
        !std::all_of(name.begin(), name.end(), is_name_byte)) {
      throw WrongCall(fmt::format("an input is given as NAME=PATH, not as {}", quote(argument)));
    }
    if (!names.insert(name).second) throw WrongCall(fmt::format("the input {} is given twice", quote(name)));
    inputs.push_back({name, argument.substr(equals + 1)});
  }
  return inputs;
}

std::string read_query(const std::string& path) {
  // Enough for the parser to refuse a file that is too long, in any encoding.
  std::string bytes = read_text(path, 4 * query::size_limit + 8);
  if (bytes.starts_with("PAR1") || bytes.starts_with("ARROW1")) {
    throw WrongCall(fmt::format("{} is data, not a query; give a query first, and then NAME=PATH", quote(path)));
  }
  return decode_text(bytes, path).value_or(bytes);
}

// What --explain reports, from when this is made until stop().
class Explanation {
 public:
  explicit Explanation(bool is_wanted) : profile_(is_wanted ? std::make_unique<Profile>() : nullptr) {}

  const std::shared_ptr<ReadLog>& log() const { return log_; }

  void stop() {
    time_ = std::chrono::steady_clock::now() - start_;
    activity_ = backend_.activity() - activity_;
    if (profile_) lines_ = profile_->lines();
  }

  void print() const {
    std::vector<std::string> kernels;
    for (const auto& [kernel, count] : activity_.launches) {
      if (count != 0) kernels.push_back(fmt::format("{} {}", count, kernel));
    }
    const auto size = [](std::int64_t bytes) { return byte_size(static_cast<double>(bytes)); };
    const auto columns = log_->columns.empty() ? "none" : fmt::to_string(fmt::join(log_->columns, ", "));
    std::fflush(stdout);
    fmt::print(stderr, "backend   {}\n", backend_.name());
    if (!parts.empty()) fmt::print(stderr, "parts     {}\n", parts);
    fmt::print(stderr, "columns   {} ({} read)\n", printable(columns), size(log_->bytes));
    fmt::print(stderr, "kernels   {}{}{}; {}\n", activity_.total_launches(), kernels.empty() ? "" : ": ",
               fmt::join(kernels, ", "), counted(activity_.synchronizations, "synchronization"));
    fmt::print(stderr, "bytes     {} to the backend, {} back, {} allocated, {} at the peak\n",
               size(activity_.bytes_to_backend), size(activity_.bytes_to_host), size(activity_.bytes_allocated),
               size(backend_.memory().peak));
    fmt::print(stderr, "time      {:.2f} ms, {} {:.2f} ms reading columns\n", time_.count() * 1e3,
               parts.empty() ? "of which" : "while the parts spent", log_->seconds * 1e3);
    if (!lines_.empty()) fmt::print(stderr, "\n{}\n", to_string(lines_));
  }

  std::string parts;

 private:
  std::unique_ptr<Profile> profile_;
  std::vector<LineCost> lines_;
  Backend backend_;
  Activity activity_ = backend_.activity();
  std::shared_ptr<ReadLog> log_ = std::make_shared<ReadLog>();
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::duration<double> time_{};
};

// Returns nothing if the rows have gone to `output`, which may be null.
std::optional<Result> run_streamed(const SplitQuery& query, const Dataset& dataset, RowWriter* output, bool shows_bar) {
  std::optional<ProgressBar> bar;
  StreamOptions options;
  if (shows_bar) options.progress = [shown = &bar.emplace()](const Progress& progress) { shown->show(progress); };
  if (output == nullptr || !query.gives_rows() || dataset.parts().empty()) return stream_query(query, dataset, options);
  add_parts([&](const auto& consume) { for_each_result(query, dataset, consume, options); }, *output);
  return std::nullopt;
}

}  // namespace

void QueryCommand::run() const {
  if (expression.empty() && arguments.empty()) throw WrongCall("a query is needed: a file, or -e TEXT");
  const std::vector<Input> inputs = parse_inputs(std::span(arguments).subspan(expression.empty() ? 1 : 0));
  if (stream && inputs.empty()) throw WrongCall("--stream needs an input, as NAME=PATH");
  const auto from_standard_input = std::ranges::count(inputs, "-", &Input::path);
  if (from_standard_input + (expression.empty() && arguments[0] == "-" ? 1 : 0) > 1) {
    throw WrongCall("standard input can be read only once");
  }
  if (plan && format == "json") throw WrongCall("--plan prints a table, so it does not go with --format json");
  if (!output.empty() && !can_write(output)) {
    throw WrongCall(fmt::format("--output {} must end in .parquet, .arrow, .json or .jsonl", quote(output)));
  }
  const std::string text = expression.empty() ? read_query(arguments[0]) : expression[0];
  const QueryOptions options{expression.empty() ? arguments[0] : "-e", materialize};

  const DefaultBackend scope(backend.empty() ? Backend() : Backend(backend));
  const std::unique_ptr<RowWriter> destination = !output.empty()    ? file_writer(output)
                                                 : digest           ? nullptr
                                                 : format == "json" ? printed_json()
                                                                    : printed_text();
  Explanation explanation(explain);
  std::map<std::string, Array> arrays;
  for (const auto& [name, path] : std::span(inputs).subspan(stream ? 1 : 0)) {
    arrays.emplace(name, from_files(find_files(path), opener_for(name, explanation.log())));
  }
  std::optional<Result> result;
  if (stream) {
    const std::vector<DatasetFile> files = find_files(inputs[0].path);
    const auto dataset = Dataset::of(files, opener_for(inputs[0].name, explanation.log()),
                                     part_rows == 0 ? std::nullopt : std::optional(part_rows));
    const SplitQuery query(text, inputs[0].name, dataset.blank(), arrays, options);
    explanation.parts = fmt::format("{}, with {} from {}", dataset.parts().size(), counted(dataset.rows(), "row"),
                                    counted(std::ssize(files), "file"));
    const bool prints_as_it_goes = query.gives_rows() && output.empty() && !digest && format == "json";
    const bool shows_bar = isatty(STDERR_FILENO) != 0 && !(prints_as_it_goes && isatty(STDOUT_FILENO) != 0);
    result = run_streamed(query, dataset, destination.get(), shows_bar);
  } else {
    result = run_query(text, arrays, options);
    if (!plan) serrate::materialize(*result);
  }
  explanation.stop();
  // Little is left to compute, and the writer may need the memory.
  if (!output.empty()) empty_pools();

  if (!result) {
    destination->finish_rows();
  } else if (plan) {
    fmt::print("{}\n", serrate::plan(*result));
  } else if (digest) {
    fmt::print("{}\n", serrate::digest(*result));
  } else if (output.empty() && format != "json") {
    print_text(*result);
  } else {
    write_result(*result, *destination);
  }
  if (explain) explanation.print();
}

}  // namespace serrate::cli
