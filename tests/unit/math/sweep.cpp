// Checks the functions of one argument at every float, or every Nth, against the C library's double functions.
#include <atomic>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <map>
#include <thread>
#include <vector>

#include "functions.hpp"

namespace serrate::math_test {
namespace {

using Reference = double (*)(double);

#define REFERENCE(Name, name) {#name, [](double x) { return std::name(x); }},
const std::map<std::string_view, Reference> references = {SERRATE_UNARY_MATH(REFERENCE)};
#undef REFERENCE

constexpr std::uint64_t float_count = std::uint64_t{1} << 32;

/// Arguments and results fit in the first-level cache.
constexpr std::uint64_t block_size = 2048;

struct Worst {
  double error = 0;
  float input = 0;

  /// Ties go to the lowest bits, so that the report does not depend on how the threads ran.
  void include(Worst other) {
    const bool earlier = std::bit_cast<std::uint32_t>(other.input) < std::bit_cast<std::uint32_t>(input);
    if (other.error > error || (other.error == error && earlier)) *this = other;
  }
};

/// Checks blocks of inputs until `next` runs past the last float.
Worst sweep_blocks(const Function<float>& function, std::uint64_t stride, std::atomic<std::uint64_t>& next) {
  const Reference reference = references.at(function.name);
  const std::uint64_t span = block_size * stride;
  std::vector<float> inputs;
  std::vector<float> results(block_size);
  Worst worst;
  for (std::uint64_t start = next.fetch_add(span); start < float_count; start = next.fetch_add(span)) {
    inputs.clear();
    for (std::uint64_t bits = start; bits < std::min(start + span, float_count); bits += stride) {
      inputs.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    }
    function.batch(inputs, inputs, results);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const double expected = reference(inputs[i]);
      // An ULP exceeds 2^-24 of the value, so most results are cleared without measuring them.
      if (std::abs(results[i] - expected) < 0x1p-24 * worst.error * std::abs(expected)) continue;
      worst.include({ulp_error(results[i], expected), inputs[i]});
    }
  }
  return worst;
}

Worst sweep(const Function<float>& function, std::uint64_t stride) {
  std::atomic<std::uint64_t> next = 0;
  std::vector<Worst> by_thread(std::max(1u, std::thread::hardware_concurrency()));
  std::vector<std::thread> threads;
  threads.reserve(by_thread.size());
  for (Worst& worst : by_thread) {
    threads.emplace_back([&, result = &worst] { *result = sweep_blocks(function, stride, next); });
  }
  for (std::thread& thread : threads) thread.join();
  Worst overall;
  for (const Worst& worst : by_thread) overall.include(worst);
  return overall;
}

int wrong_call(const char* problem, std::string_view argument) {
  std::fprintf(stderr, "%s \"%.*s\"\nusage: serrate-math-sweep [--stride N] [function...]\nfunctions:", problem,
               static_cast<int>(argument.size()), argument.data());
  for (const auto& [name, reference] : references) std::fprintf(stderr, " %s", name.data());
  std::fprintf(stderr, "\n");
  return 2;
}

int run(const std::vector<std::string_view>& arguments) {
  std::uint32_t stride = 1;
  std::vector<std::string_view> chosen;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] == "--stride") {
      const std::string_view text = ++i < arguments.size() ? arguments[i] : "";
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), stride);
      if (error != std::errc{} || end != text.data() + text.size() || stride == 0) {
        return wrong_call("the stride must be a positive 32-bit integer, not", text);
      }
    } else if (references.contains(arguments[i])) {
      chosen.push_back(arguments[i]);
    } else {
      return wrong_call("no function of one argument is named", arguments[i]);
    }
  }

  int status = 0;
  for (const Function<float>& function : functions<float>()) {
    if (function.arity != 1 || (!chosen.empty() && std::ranges::count(chosen, function.name) == 0)) continue;
    const Worst worst = sweep(function, stride);
    const bool passed = worst.error <= promised_ulp;
    std::printf("%-6s %.4f ULP at %a (%.9g)%s\n", function.name.data(), worst.error, worst.input, worst.input,
                passed ? "" : "  FAILED");
    std::fflush(stdout);
    if (!passed) status = 1;
  }
  return status;
}

}  // namespace
}  // namespace serrate::math_test

int main(int argc, char** argv) { return serrate::math_test::run({argv + 1, argv + argc}); }
