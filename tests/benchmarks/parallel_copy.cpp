// The ceiling of the CPU's bandwidth figures.
#include <benchmark/benchmark.h>

#include <atomic>
#include <barrier>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <serrate/backend.hpp>
#include <thread>
#include <vector>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif
#include <sys/mman.h>

namespace serrate::bench {
namespace {

constexpr std::size_t kPiece = std::size_t{2} << 20;
constexpr std::size_t kBytes = 400 * kPiece;

void copy_plainly(char* to, const char* from) { std::memcpy(to, from, kPiece); }

void copy_past_caches(char* to, const char* from) {
#if defined(__SSE2__)
#pragma GCC unroll 4
  for (std::size_t at = 0; at < kPiece; at += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at), _mm_load_si128(reinterpret_cast<const __m128i*>(from + at)));
  }
  _mm_sfence();
#else
  copy_plainly(to, from);
#endif
}

auto huge_pages(int filling) {
  std::unique_ptr<char, decltype(&std::free)> memory(static_cast<char*>(std::aligned_alloc(kPiece, kBytes)), std::free);
  if (memory == nullptr) throw std::bad_alloc();
  madvise(memory.get(), kBytes, MADV_HUGEPAGE);
  std::memset(memory.get(), filling, kBytes);
  return memory;
}

// The number in the cpu plugin's description.
int thread_count() {
  for (const PluginInfo& plugin : backends()) {
    if (plugin.name == "cpu") return std::stoi(plugin.detail.substr(plugin.detail.find_first_of("123456789")));
  }
  return 1;
}

void copy(benchmark::State& state, void (*copy_piece)(char*, const char*)) {
  const auto from = huge_pages(1);
  const auto to = huge_pages(2);
  const int threads = thread_count();
  std::atomic<std::size_t> next{0};
  std::barrier meeting(threads);
  const auto take_pieces = [&] {
    meeting.arrive_and_wait();
    for (std::size_t at = 0; (at = next.fetch_add(kPiece)) < kBytes;) copy_piece(to.get() + at, from.get() + at);
    meeting.arrive_and_wait();
  };
  std::vector<std::jthread> helpers;
  for (int k = 1; k < threads; ++k) {
    helpers.emplace_back([&] {
      for (auto left = state.max_iterations; left > 0; --left) take_pieces();
    });
  }
  while (state.KeepRunning()) {
    next = 0;
    take_pieces();
  }
  state.SetBytesProcessed(state.iterations() * static_cast<std::int64_t>(2 * kBytes));
  if (std::memcmp(to.get(), from.get(), kBytes) != 0) state.SkipWithError("the copy differs");
}

// NOLINTBEGIN: the macros define and register statics.
BENCHMARK_CAPTURE(copy, plainly, copy_plainly)->UseRealTime()->Iterations(10)->Repetitions(3);
BENCHMARK_CAPTURE(copy, past_caches, copy_past_caches)->UseRealTime()->Iterations(10)->Repetitions(3);
// NOLINTEND

}  // namespace
}  // namespace serrate::bench
