#include "io/parquet/pages/levels.hpp"

#include <parquet/column_reader.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "io/parquet/pages/runs.hpp"

namespace serrate::files {
namespace {

using std::int64_t;
using std::uint64_t;
using std::uint8_t;

// The bits below the lowest one that is set.
uint64_t below_lowest(uint64_t word) { return ~word & (word - 1); }

/// Which of 64 bytes are at least `least`.
uint64_t compare_word(const uint8_t* bytes, uint8_t least) {
  using Vector = uint8_t __attribute__((vector_size(16)));
  uint64_t word = 0;
  for (int k = 0; k < 64; k += sizeof(Vector)) {
    Vector some;
    std::memcpy(&some, bytes + k, sizeof some);
#if defined(__SSE2__)
    word |= static_cast<uint64_t>(
                __builtin_ia32_pmovmskb128(reinterpret_cast<char __attribute__((vector_size(16)))>(some >= least)))
            << k;
#else
    for (int lane = 0; lane < 16; ++lane) word |= uint64_t{some[lane] >= least} << (k + lane);
#endif
  }
  return word;
}

}  // namespace

int64_t count_ones(const Bits& bits) {
  int64_t count = 0;
  for (const uint64_t word : bits) count += std::popcount(word);
  return count;
}

PageLevels::PageLevels(const NestedField& leaf, bool needs_repetitions)
    : repetitions_{leaf.repetition, needs_repetitions}, definitions_{leaf.present} {}

Bytes PageLevels::Kind::read(const Page& page, parquet::Encoding::type encoding, int64_t size, const Bytes& bytes) {
  const bool is_first_version = page.type == parquet::PageType::DATA_PAGE;
  if (highest == 0) return bytes.after(size);
  if (is_first_version && encoding != parquet::Encoding::RLE) {
    // Only the earliest writers packed levels without runs.
    parquet::LevelDecoder decoder;
    const int used = decoder.SetData(encoding, static_cast<std::int16_t>(highest), page.count, bytes.data,
                                     static_cast<int>(bytes.size));
    std::vector<std::int16_t> wide(page.count);
    if (decoder.Decode(page.count, wide.data()) != page.count) refuse_page("it has too few levels");
    std::ranges::copy(wide, reuse(levels, page.count).data);
    return bytes.after(used);
  }
  const Bytes rest = is_first_version ? bytes.after(4) : bytes;
  if (is_first_version) size = bytes.prefix();
  if (is_needed) {
    const Bytes out = reuse(levels, page.count);
    unpack_runs(rest.first(size), std::bit_width(static_cast<unsigned>(highest)), out);
    const bool can_exceed = !std::has_single_bit(static_cast<unsigned>(highest) + 1);
    uint8_t most = 0;
    for (const uint8_t level : std::span(out.data, can_exceed ? out.size : 0)) most = std::max(most, level);
    if (most > highest) refuse_page("a level is deeper than its column");
  }
  return rest.after(size);
}

Bits PageLevels::Kind::at_least(int level, int64_t count) const {
  Bits bits((count + 63) / 64, level == 0 ? ~uint64_t{0} : 0);
  if (level > 0 && level <= highest) {
    const uint8_t* bytes = levels.data;
    for (uint64_t& word : bits) word = compare_word(std::exchange(bytes, bytes + 64), static_cast<uint8_t>(level));
  }
  if (count % 64 != 0) bits.back() &= (uint64_t{1} << count % 64) - 1;
  return bits;
}

Bytes PageLevels::read(const Page& page, const Bytes& bytes) {
  count_ = page.count;
  const Bytes rest = repetitions_.read(page, page.repetition_encoding, page.repetition_bytes, bytes);
  return definitions_.read(page, page.definition_encoding, page.definition_bytes, rest);
}

Bits PageLevels::beginnings(const NestedField& field) const {
  Bits bits = definitions_.at_least(field.exists, count_);
  if (field.repetition == repetitions_.highest) return bits;
  const Bits inside = repetitions_.at_least(field.repetition + 1, count_);
  for (std::size_t k = 0; k < bits.size(); ++k) bits[k] &= ~inside[k];
  return bits;
}

Bits PageLevels::validity(const NestedField& field, const Bits& beginnings) const {
  if (field.present == field.exists) return {};
  Bits present = definitions_.at_least(field.present, count_);
  if (std::ranges::equal(beginnings, present, [](uint64_t begins, uint64_t has) { return (begins & ~has) == 0; }))
    return {};
  const int64_t items = count_ones(beginnings);
  if (items == count_) return present;
  Bits valid((items + 63) / 64);
  for (std::size_t k = 0, item = 0; k < present.size(); ++k) {
    for (uint64_t left = beginnings[k]; left != 0; left &= left - 1, ++item) {
      valid[item / 64] |= (present[k] >> std::countr_zero(left) & 1) << item % 64;
    }
  }
  return valid;
}

void write_offsets(const Bits& lists, const Bits& items, int64_t first, int64_t* offsets) {
  for (std::size_t k = 0; k < lists.size(); ++k) {
    const uint64_t word = items[k];
    for (uint64_t left = lists[k]; left != 0; left &= left - 1)
      *offsets++ = first + std::popcount(word & below_lowest(left));
    first += std::popcount(word);
  }
}

void pack_flags(const Bytes& flags, uint64_t* words) {
  for (int64_t k = 0; k < flags.size; k += 64) *words++ = compare_word(flags.data + k, 1);
}

}  // namespace serrate::files
