// What a context promises beside results: threads, cancellation, the float mode and memory.
#include <fmt/format.h>

#include <array>
#include <cfenv>
#include <future>
#include <latch>
#include <numeric>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "call.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;

// One call of each kernel, large enough to use several threads, on values that rounding and flushing would change.
std::vector<Call> every_kernel(Random& random) {
  const Lists lists(make_shape(random, "heavy_tail", 0.7));
  const Lists whole(Shape{lists.length});
  Column values = make_values(random, SERRATE_FLOAT32, lists.length, Values::ordinary);
  for (int64_t i = 0; i < lists.length; i += 5) values.set_bits(i, random.between(0, 0xffffff));
  const SharedColumn floats = share(values);
  Program program(lists);
  const int x = program.load(floats);
  program.results = {program.apply(SERRATE_OP_DIVIDE, x, program.constant(SERRATE_FLOAT32, 0x40400000))};
  Program positive = program;
  positive.present = positive.apply(SERRATE_OP_LESS, positive.constant(SERRATE_FLOAT32, 0), x);
  std::vector<int64_t> ascending(lists.length);
  std::iota(ascending.begin(), ascending.end(), 0);
  const SharedColumn positions = share({SERRATE_INT64, ascending});
  const SharedColumn integers = share(make_integers(random, lists.length, 0, lists.length));
  return {map_call(program),
          scan_call(program, lists),
          compact_call(positive, lists),
          reduce_call(program, lists, SERRATE_REDUCE_SUM),
          sort_call(floats, lists, false, true),
          scatter_call(integers, positions, positions),
          search_call(positions, whole, integers, whole, false),
          histogram_call(program, 50, 0, 1e-38)};
}

// Each thread has inputs of its own, so that shared scratch memory shows. In the first round the threads call different
// kernels at once, and then the same.
void check_threads(Trial& trial) {
  constexpr std::size_t kThreads = 4;
  constexpr std::size_t kRounds = 4;
  constexpr std::array kNames{"map", "scan", "compact", "reduce", "sort", "scatter", "search", "histogram"};
  std::vector<std::vector<Call>> calls(kThreads);
  std::vector<std::vector<Column>> expected(kThreads);
  for (std::size_t thread = 0; thread < kThreads; ++thread) {
    calls[thread] = every_kernel(trial.random);
    for (const Call& call : calls[thread]) expected[thread].push_back(expected_of(trial, call).back());
  }
  for (const Subject& subject : trial.subjects) {
    for (std::size_t step = 0; step < kRounds * kNames.size(); ++step) {
      const auto kernel_of = [&](std::size_t thread) {
        return (step + (step < kNames.size() ? thread : 0)) % kNames.size();
      };
      std::latch ready(kThreads);
      std::vector<std::future<Column>> results;
      for (std::size_t thread = 0; thread < kThreads; ++thread) {
        results.push_back(std::async(std::launch::async, [&, thread] {
          ready.arrive_and_wait();
          return run(subject, calls[thread][kernel_of(thread)]).back();
        }));
      }
      for (std::size_t thread = 0; thread < kThreads; ++thread) {
        const std::string what =
            fmt::format("{}, with {} threads calling at once", kNames[kernel_of(thread)], kThreads);
        if (!trial.expect_same(subject, what, results[thread].get(), expected[thread][kernel_of(thread)])) return;
      }
    }
  }
}

// Rounds upward and, where the processor can, flushes subnormals.
class StrangeFloatMode {
 public:
  StrangeFloatMode() {
    std::fegetenv(&saved_);
    std::fesetround(FE_UPWARD);
#if defined(__x86_64__)
    constexpr unsigned kFlushInputsAndResults = 0x8040;
    _mm_setcsr(_mm_getcsr() | kFlushInputsAndResults);
#endif
  }
  ~StrangeFloatMode() { std::fesetenv(&saved_); }
  StrangeFloatMode(const StrangeFloatMode&) = delete;
  StrangeFloatMode& operator=(const StrangeFloatMode&) = delete;

  static std::string current() {
#if defined(__x86_64__)
    constexpr unsigned kStickyFlags = 0x3f;
    return fmt::format("{:#x}", _mm_getcsr() & ~kStickyFlags);
#else
    return fmt::to_string(std::fegetround());
#endif
  }

 private:
  std::fenv_t saved_;
};

void check_float_mode(Trial& trial) {
  int number = 0;
  for (const Call& call : every_kernel(trial.random)) {
    const std::vector<Column> expected = expected_of(trial, call);
    const StrangeFloatMode mode;
    const std::string before = StrangeFloatMode::current();
    expect_outputs(trial, fmt::format("kernel {}", number++), call, expected);
    trial.expect_same(trial.subjects.front(), "the caller's mode afterwards", StrangeFloatMode::current(), before);
  }
}

template <class Body>
std::string status_of(const Body& body) {
  try {
    body();
    return "success";
  } catch (const CallFailed& failure) {
    if (*failure.what() == '\0') return "a failure without a message";
    return failure.status == SERRATE_CANCELLED       ? "cancelled"
           : failure.status == SERRATE_OUT_OF_MEMORY ? "out of memory"
                                                     : failure.what();
  }
}

void check_cancellation(Trial& trial) {
  const std::vector<Call> calls = every_kernel(trial.random);
  for (const Subject& subject : trial.subjects) {
    subject.table->set_cancelled(subject.context, 1);
    for (const Call& call : calls) {
      trial.expect_same(subject, "a kernel while cancelled", status_of([&] { run(subject, call); }), "cancelled");
    }
    subject.table->set_cancelled(subject.context, 0);

    // Cancelled in mid-flight, a kernel may stop or finish, and must release its scratch either way.
    for (const Call& call : calls) {
      auto running = std::async(std::launch::async, [&] { return status_of([&] { run(subject, call); }); });
      running.wait_for(std::chrono::microseconds(trial.random.between(0, 2000)));
      subject.table->set_cancelled(subject.context, 1);
      const std::string status = running.get();
      subject.table->set_cancelled(subject.context, 0);
      if (status != "success") trial.expect_same(subject, "a kernel that was interrupted", status, "cancelled");
    }
  }
  for (const Call& call : calls) compare(trial, "after cancelling", call);
}

void check_memory(Trial& trial) {
  for (const Subject& subject : trial.subjects) {
    const serrate_plugin_table& table = *subject.table;
    const auto stats = [&] {
      serrate_memory_stats result{.size = sizeof result};
      table.memory_stats(subject.context, &result);
      return result;
    };
    for (const std::size_t bytes : {1, 4097, 3000000}) {
      const Column sent = make_values(trial.random, SERRATE_UINT8, bytes);
      Column received(SERRATE_UINT8, bytes);
      const int64_t before = stats().bytes_in_use;
      void* first = nullptr;
      void* second = nullptr;
      invoke(subject, &serrate_plugin_table::allocate, bytes, &first);
      invoke(subject, &serrate_plugin_table::allocate, bytes, &second);
      invoke(subject, &serrate_plugin_table::copy, first, sent.bytes.data(), bytes, SERRATE_COPY_FROM_HOST);
      invoke(subject, &serrate_plugin_table::copy, second, first, bytes, SERRATE_COPY_WITHIN);
      invoke(subject, &serrate_plugin_table::copy, received.bytes.data(), second, bytes, SERRATE_COPY_TO_HOST);
      invoke(subject, &serrate_plugin_table::synchronize);
      trial.expect_same(subject, "bytes copied there and back", received, sent);
      const serrate_memory_stats held = stats();
      if (held.bytes_in_use < before + 2 * std::ssize(sent.bytes) || held.peak_bytes < held.bytes_in_use) {
        trial.fail(subject, fmt::format("two blocks of {} bytes took the bytes in use from {} to {}, with a peak of {}",
                                        bytes, before, held.bytes_in_use, held.peak_bytes));
      }
      table.release(subject.context, first, bytes);
      table.release(subject.context, second, bytes);
    }
    table.trim(subject.context);
    const serrate_memory_stats trimmed = stats();
    trial.expect_same(subject, "bytes pooled after trimming", fmt::to_string(trimmed.bytes_pooled), "0");
    trial.expect_same(subject, "the peak after trimming", fmt::to_string(trimmed.peak_bytes),
                      fmt::to_string(trimmed.bytes_in_use));
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // These end the process instead.
    void* memory = nullptr;
    const auto allocate = [&] { invoke(subject, &serrate_plugin_table::allocate, std::size_t{1} << 60, &memory); };
    trial.expect_same(subject, "allocating an exbibyte", status_of(allocate), "out of memory");
#endif
  }
}

void check_options(Trial& trial) {
  const Subject& subject = trial.subjects.front();
  const auto outcome = [&](int device, const char* variant) {
    const serrate_context_options options{sizeof options, device, 0, variant};
    serrate_context* context = nullptr;
    serrate_error error{};
    if (subject.table->create_context(&options, &context, &error) != SERRATE_OK) {
      return error.message[0] != '\0' ? "refused" : "refused without a message";
    }
    subject.table->destroy_context(context);
    return "created";
  };
  trial.expect_same(subject, "a context with the defaults", outcome(0, nullptr), "created");
  trial.expect_same(subject, "a context on device 9999", outcome(9999, nullptr), "refused");
  trial.expect_same(subject, "a context with an unknown variant", outcome(0, "no_such_variant"), "refused");
}

const bool kRegistered = add_case({.cell = "context", .part = "threads", .body = check_threads}) &&
                         add_case({.cell = "context", .part = "float_mode", .body = check_float_mode}) &&
                         add_case({.cell = "context", .part = "cancellation", .body = check_cancellation}) &&
                         add_case({.cell = "context", .part = "memory", .body = check_memory}) &&
                         add_case({.cell = "context", .part = "options", .body = check_options});

}  // namespace
}  // namespace serrate::matrix
