// The ceiling of the CPU's bandwidth figures.
#include <algorithm>
#include <atomic>
#include <barrier>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <memory>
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

}  // namespace

/// The seconds for each byte that is read or written, as the median of a few copies after a first. Negative if the copy
/// is wrong.
extern "C" double time_copy(int threads, int past_caches) {
  constexpr int kCopies = 6;
  static const auto from = huge_pages(1);
  static const auto to = huge_pages(2);
  static char mark = 0;
  ++mark;
  for (std::size_t at = kPiece - 1; at < kBytes; at += kPiece) from.get()[at] = mark;
  const auto copy_piece = past_caches != 0 ? copy_past_caches : copy_plainly;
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
      for (int copy = 0; copy < kCopies; ++copy) take_pieces();
    });
  }
  double seconds[kCopies];
  for (double& taken : seconds) {
    const auto start = std::chrono::steady_clock::now();
    next = 0;
    take_pieces();
    taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  for (std::size_t at = 0; at < kBytes; at += kPiece) {
    if (to.get()[at] != 1 || to.get()[at + kPiece - 1] != mark) return -1;
  }
  std::sort(seconds + 1, seconds + kCopies);
  return seconds[kCopies / 2] / (2 * kBytes);
}

}  // namespace serrate::bench
