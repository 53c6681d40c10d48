#include "io/root/big_endian.hpp"

#include <cstdint>
#include <cstring>

namespace serrate::root {
namespace {

template <class Word>
[[gnu::always_inline]] inline void copy_words(std::string_view items, char* __restrict out) {
  for (std::size_t k = 0; k < items.size() / sizeof(Word); ++k) {
    const Word word = big_endian<Word>(items.data() + k * sizeof(Word));
    std::memcpy(out + k * sizeof(Word), &word, sizeof word);
  }
}

// Plain x86-64 cannot shuffle the bytes of a vector.
#if defined(__x86_64__)
[[gnu::target_clones("avx2", "default")]]
#endif
void copy_any_words(std::string_view items, int width, char* out) {
  if (width == 1) copy_words<std::uint8_t>(items, out);
  if (width == 2) copy_words<std::uint16_t>(items, out);
  if (width == 4) copy_words<std::uint32_t>(items, out);
  if (width == 8) copy_words<std::uint64_t>(items, out);
}

}  // namespace

void copy_swapped(std::string_view items, int width, char* out) { copy_any_words(items, width, out); }

}  // namespace serrate::root
