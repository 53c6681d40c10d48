// Times one typical call of each kernel, through the plugin's table, beside that backend's own copy.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <numeric>
#include <random>
#include <serrate/error.hpp>

#include "base/table.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "runtime/device/device.hpp"

namespace serrate::cli {
namespace {

using std::int64_t;

// The same for every backend.
struct Inputs {
  std::vector<float> x, y;
  std::vector<int64_t> offsets{0}, ascending, shuffled;

  explicit Inputs(int64_t count) : x(count), y(count), ascending(count) {
    std::mt19937_64 random(1);
    std::uniform_real_distribution<float> uniform(-4, 4);
    for (auto* values : {&x, &y}) std::ranges::generate(*values, [&] { return uniform(random); });
    std::poisson_distribution<int64_t> length(5);
    while (offsets.back() < count) offsets.push_back(std::min(count, offsets.back() + length(random)));
    std::iota(ascending.begin(), ascending.end(), 0);
    shuffled = ascending;
    std::ranges::shuffle(shuffled, random);
  }
};

// x, y, x < y, sqrt(x*x + y*y) and sin(x), by their values' numbers.
constexpr std::int32_t kX = 0, kLess = 2, kLength = 5, kSine = 1;
constexpr serrate_instruction on_floats(serrate_op op, std::uint8_t a = 0, std::uint8_t b = 0,
                                        std::uint64_t input = 0) {
  const serrate_dtype type = op == SERRATE_OP_LESS ? SERRATE_BOOL : SERRATE_FLOAT32;
  return {static_cast<std::uint8_t>(op), static_cast<std::uint8_t>(type), SERRATE_FLOAT32, a, b, 0, {}, input};
}
constexpr serrate_instruction kLoadX = on_floats(SERRATE_OP_LOAD);
constexpr serrate_instruction kLoadY = on_floats(SERRATE_OP_LOAD, 0, 0, 1);
constexpr serrate_instruction kSineSteps[] = {kLoadX, on_floats(SERRATE_OP_SIN)};
constexpr serrate_instruction kLessSteps[] = {kLoadX, kLoadY, on_floats(SERRATE_OP_LESS, 0, 1)};
constexpr serrate_instruction kLengthSteps[] = {kLoadX,
                                                kLoadY,
                                                on_floats(SERRATE_OP_MULTIPLY, 0, 0),
                                                on_floats(SERRATE_OP_MULTIPLY, 1, 1),
                                                on_floats(SERRATE_OP_ADD, 2, 3),
                                                on_floats(SERRATE_OP_SQRT, 4)};

struct Timing {
  std::string name;
  /// The least that the call must read and write.
  int64_t bytes;
  double seconds = 0;
  std::string problem;
};

// The best of the runs in a quarter of a second. The first meets fresh pages, so there are at least two.
double best_seconds(Device& device, const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(250);
  std::chrono::duration<double> best = std::chrono::hours(24);
  for (int run = 0; run < 2 || Clock::now() < deadline; ++run) {
    const Clock::time_point start = Clock::now();
    work();
    device.synchronize();
    best = std::min<std::chrono::duration<double>>(best, Clock::now() - start);
  }
  return best.count();
}

std::vector<Timing> time_kernels(Device& device, const Inputs& host) {
  const int64_t n = std::ssize(host.x);
  std::vector<Memory> held;
  const auto room = [&](int64_t words) {
    return static_cast<int64_t*>(held.emplace_back(device.allocate(words, SERRATE_INT64)).get());
  };
  const auto send = [&](const auto& items) {
    const std::size_t bytes = items.size() * sizeof items[0];
    int64_t* const memory = room(bytes / 8 + 1);
    device.copy(memory, items.data(), bytes, SERRATE_COPY_FROM_HOST);
    return memory;
  };
  const serrate_input inputs[] = {{send(host.x), n, SERRATE_FLOAT32}, {send(host.y), n, SERRATE_FLOAT32}};
  const serrate_lists whole{nullptr, 1};
  const serrate_lists lists{send(host.offsets), std::ssize(host.offsets) - 1};
  const int64_t* const ascending = send(host.ascending);
  const int64_t* const shuffled = send(host.shuffled);
  constexpr int64_t kBins = 100;
  int64_t* const out = room(std::max({n, lists.count, kBins + 2}));
  int64_t* const new_offsets = room(lists.count + 1);
  const serrate_output floats{out, SERRATE_FLOAT32};
  const auto program = [&](std::span<const serrate_instruction> steps, int input_count, const std::int32_t& result,
                           std::int32_t present = SERRATE_NO_VALUE) {
    return serrate_program{sizeof(serrate_program),
                           n,
                           whole,
                           steps.data(),
                           inputs,
                           &result,
                           static_cast<std::int32_t>(steps.size()),
                           input_count,
                           1,
                           present};
  };
  const serrate_program x = program({&kLoadX, 1}, 1, kX);
  const serrate_program sine = program(kSineSteps, 1, kSine);
  const serrate_program length = program(kLengthSteps, 2, kLength);
  const serrate_program less = program(kLessSteps, 2, kX, kLess);

  std::vector<Timing> timings;
  const auto time = [&](const char* name, int64_t bytes, const std::function<void()>& work) {
    Timing& timing = timings.emplace_back(Timing{name, bytes});
    try {
      timing.seconds = best_seconds(device, work);
    } catch (const Error& error) {
      timing.problem = error.what();
    }
  };
  const auto kernel = [&](const char* name, int64_t bytes, auto args) {
    args.size = sizeof args;
    time(name, bytes, [&] { device.launch(args); });
  };
  const int64_t offsets = 8 * (lists.count + 1);
  int64_t kept = 0;
  time("copy", 16 * n, [&] { device.copy(out, shuffled, 8 * n, SERRATE_COPY_WITHIN); });
  kernel("map sqrt(x*x + y*y)", 12 * n, serrate_map_args{0, &length, &floats});
  kernel("map sin(x)", 8 * n, serrate_map_args{0, &sine, &floats});
  kernel("scan one list", 8 * n, serrate_scan_args{0, &x, whole, out});
  kernel("compact x[x < y]", 10 * n + 2 * offsets, serrate_compact_args{0, &less, &floats, lists, new_offsets, &kept});
  kernel("reduce sum of lists", 4 * n + offsets + 4 * lists.count,
         serrate_reduce_args{0, &x, lists, out, nullptr, SERRATE_REDUCE_SUM});
  kernel("reduce max of one list", 4 * n, serrate_reduce_args{0, &x, whole, out, nullptr, SERRATE_REDUCE_MAX});
  kernel("sort lists", 8 * n + offsets, serrate_sort_args{0, inputs[0], lists, out});
  kernel("sort one list", 8 * n, serrate_sort_args{0, inputs[0], whole, out});
  kernel("scatter at random", 24 * n, serrate_scatter_args{0, ascending, shuffled, n, out, n});
  kernel("search in lists", 24 * n + offsets, serrate_search_args{0, ascending, n, lists, ascending, n, lists, out});
  kernel("histogram of 100 bins", 4 * n, serrate_histogram_args{0, &x, kBins, -4, 4, out});
  return timings;
}

}  // namespace

void bench(const std::vector<std::string>& names, int64_t items) {
  std::vector<Backend> chosen;
  for (const Backend backend : names) {
    if (std::ranges::find(chosen, backend) == chosen.end()) chosen.push_back(backend);
  }
  const Inputs inputs(items);
  Table table{{counted(items, "item")}};
  std::vector<std::string> problems;
  for (const Backend& backend : chosen) {
    const std::vector<Timing> timings = time_kernels(backend.device(), inputs);
    backend.trim();
    table.resize(timings.size() + 1);
    table[0].push_back(printable(backend.name()));
    const auto speed = [](const Timing& timing) { return static_cast<double>(timing.bytes) / timing.seconds; };
    for (std::size_t k = 0; k < timings.size(); ++k) {
      const Timing& timing = timings[k];
      std::vector<std::string>& row = table[k + 1];
      if (row.empty()) row.push_back(timing.name);
      if (!timing.problem.empty()) problems.push_back(timing.problem);
      const std::string share =
          k == 0 ? byte_size(speed(timing)) + "/s" : fmt::format("{:.1f}%", 100 * speed(timing) / speed(timings[0]));
      row.push_back(timing.problem.empty() ? fmt::format("{:9.4f} ms {:>10}", 1e3 * timing.seconds, share) : "failed");
    }
  }
  fmt::print("{}\n\nA percentage is the bytes that a kernel must move in a second, against that backend's copy.\n",
             aligned(table));
  if (!problems.empty()) throw std::runtime_error(fmt::to_string(fmt::join(problems, "\n")));
}

}  // namespace serrate::cli
