// Stores that go straight to memory. An ordinary store first reads its cache line, which doubles the traffic of an
// output too large to stay in the cache.
#include "variant.hpp"

namespace serrate::cpu::SERRATE_SDK_TARGET {

void stream(void* to, const void* from, std::size_t bytes) {
  auto* target = static_cast<std::byte*>(to);
  const auto* source = static_cast<const std::byte*>(from);
#if defined(__SSE2__)
  constexpr std::size_t kLine = 64;
  if ((reinterpret_cast<std::uintptr_t>(to) | bytes) % kLine == 0) {
    for (const std::byte* end = source + bytes; source != end; source += kLine, target += kLine) {
#if defined(__AVX512F__)
      _mm512_stream_si512(reinterpret_cast<__m512i*>(target), _mm512_loadu_si512(source));
#elif defined(__AVX__)
      for (std::size_t at = 0; at < kLine; at += sizeof(__m256i)) {
        _mm256_stream_si256(reinterpret_cast<__m256i*>(target + at),
                            _mm256_loadu_si256(reinterpret_cast<const __m256i*>(source + at)));
      }
#else
      for (std::size_t at = 0; at < kLine; at += sizeof(__m128i)) {
        _mm_stream_si128(reinterpret_cast<__m128i*>(target + at),
                         _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + at)));
      }
#endif
    }
    return;
  }
#endif
  __builtin_memcpy(target, source, bytes);
}

void finish_streams() {
#if defined(__SSE2__)
  _mm_sfence();
#endif
}

}  // namespace serrate::cpu::SERRATE_SDK_TARGET
