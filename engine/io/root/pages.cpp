#include "io/root/pages.hpp"

#include <xxhash.h>

#include <bit>
#include <cstring>
#include <numeric>
#include <stdexcept>

#include "io/root/codecs.hpp"

namespace serrate::root {
namespace {

using std::int64_t;
using std::size_t;

static_assert(std::endian::native == std::endian::little, "an RNTuple's numbers are copied as they are");

std::string_view checked_bytes(const Page& page, std::string_view stored) {
  XXH64_hash_t checksum = 0;
  const int64_t checksum_bytes = page.has_checksum != 0 ? sizeof checksum : 0;
  if (page.position < 0 || page.bytes < 0 || page.bytes > std::ssize(stored) - page.position - checksum_bytes) {
    throw std::runtime_error("a page lies outside it");
  }
  const std::string_view bytes = stored.substr(page.position, page.bytes);
  std::memcpy(&checksum, bytes.data() + bytes.size(), checksum_bytes);
  if (checksum_bytes > 0 && checksum != XXH3_64bits(bytes.data(), bytes.size())) {
    throw std::runtime_error("a page does not match its checksum");
  }
  return bytes;
}

template <class Word>
void join_bytes(const unsigned char* __restrict split, Word* __restrict out, size_t count, bool is_zigzag) {
  for (size_t k = 0; k < count; ++k) {
    Word word = 0;
    for (size_t byte = 0; byte < sizeof(Word); ++byte) word |= Word{split[byte * count + k]} << 8 * byte;
    out[k] = is_zigzag ? static_cast<Word>(word >> 1 ^ -(word & 1)) : word;
  }
}

template <class Word>
void decode_words(const Pages& pages, int64_t basket, const Dtype& dtype, std::string_view stored,
                  std::span<char> bytes) {
  const std::span all(reinterpret_cast<Word*>(bytes.data()), bytes.size() / sizeof(Word));
  std::span<Word> left = all;
  for (const Page& page : pages.of_baskets[basket]) {
    if (page.items < 0 || page.items > std::ssize(left)) throw std::runtime_error("its pages have too many items");
    const std::span<Word> out = left.first(page.items);
    left = left.subspan(page.items);
    const Unpacked contents =
        unpack(checked_bytes(page, stored), dtype.is_bool() ? (page.items + 7) / 8 : out.size_bytes());
    const auto* first = reinterpret_cast<const unsigned char*>(contents.bytes.data());
    if (dtype.is_bool()) {
      for (size_t k = 0; k < out.size(); ++k) out[k] = first[k / 8] >> k % 8 & 1;
    } else if (pages.is_split) {
      join_bytes(first, out.data(), out.size(), dtype.is_integer() && !dtype.is_unsigned() && !pages.are_ends);
      // A split page has each end's distance from the one before.
      if (pages.are_ends) std::partial_sum(out.begin(), out.end(), out.begin());
    } else {
      std::memcpy(out.data(), first, out.size_bytes());
    }
  }
  if (!left.empty()) throw std::runtime_error("its pages have too few items");
  if (pages.are_ends) std::adjacent_difference(all.begin(), all.end(), all.begin());
}

}  // namespace

void decode_pages(const Pages& pages, int64_t basket, const Dtype& dtype, std::string_view stored,
                  std::span<char> out) {
  if (dtype.bytes() == 1) decode_words<std::uint8_t>(pages, basket, dtype, stored, out);
  if (dtype.bytes() == 2) decode_words<std::uint16_t>(pages, basket, dtype, stored, out);
  if (dtype.bytes() == 4) decode_words<std::uint32_t>(pages, basket, dtype, stored, out);
  if (dtype.bytes() == 8) decode_words<std::uint64_t>(pages, basket, dtype, stored, out);
}

}  // namespace serrate::root
