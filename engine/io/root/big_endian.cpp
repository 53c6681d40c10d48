#include "io/root/big_endian.hpp"

#include <cstdint>
#include <cstring>

namespace serrate::root {
namespace {

template <class Word>
[[gnu::always_inline]] inline void swap_words(std::span<char> items) {
  for (std::size_t k = 0; k < items.size() / sizeof(Word); ++k) {
    char* const item = items.data() + k * sizeof(Word);
    const Word word = big_endian<Word>(item);
    std::memcpy(item, &word, sizeof word);
  }
}

// Plain x86-64 cannot shuffle the bytes of a vector.
#if defined(__x86_64__)
[[gnu::target_clones("avx2", "default")]]
#endif
void swap_any_words(std::span<char> items, int width) {
  if (width == 2) swap_words<std::uint16_t>(items);
  if (width == 4) swap_words<std::uint32_t>(items);
  if (width == 8) swap_words<std::uint64_t>(items);
}

}  // namespace

void swap_bytes(std::span<char> items, int width) { swap_any_words(items, width); }

}  // namespace serrate::root
