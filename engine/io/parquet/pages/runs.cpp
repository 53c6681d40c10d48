#include "io/parquet/pages/runs.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace serrate::files {
namespace {

using std::int64_t;
using std::uint64_t;
using std::uint8_t;

uint64_t load_word(const uint8_t* bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

constexpr uint64_t low_bits(int count) { return (uint64_t{1} << count) - 1; }

/// Calls repeated(at, count, value) or packed(at, count, bytes) for each run, until there have been `total` numbers.
template <class Repeated, class Packed>
void for_each_run(const Bytes& runs, int width, int64_t total, const Repeated& repeated, const Packed& packed) {
  const uint8_t* const bytes = runs.data;
  const int64_t size = runs.size;
  for (int64_t at = 0, next = 0; at < total;) {
    if (next >= size) refuse_page("it has too few levels or values");
    int64_t header = bytes[next] & 0x7f;
    for (int shift = 7; bytes[next++] >= 0x80 && shift < 35; shift += 7) header |= int64_t{bytes[next] & 0x7f} << shift;
    const bool is_packed = (header & 1) != 0;
    const int64_t count = std::min(is_packed ? (header >> 1) * 8 : header >> 1, total - at);
    const uint8_t* const first = bytes + next;
    next += ((is_packed ? count : 1) * width + 7) / 8;
    if (next > size) refuse_page("it has too few levels or values");
    if (is_packed) {
      packed(at, count, first);
    } else {
      repeated(at, count, load_word(first) & low_bits(width));
    }
    at += count;
  }
}

/// Eight numbers at a time move apart, each into its own byte of a word.
class ByteSpreader {
 public:
  explicit ByteSpreader(int width)
      : width_(width),
        fours_(low_bits(4 * width)),
        twos_(low_bits(2 * width) * 0x100000001),
        ones_(low_bits(width) * 0x1000100010001) {}

  void operator()(const uint8_t* packed, int64_t count, uint8_t* out) const {
    for (int64_t k = 0; k < count; k += 8, packed += width_) {
      uint64_t word = load_word(packed);
      word = (word & fours_) | ((word >> 4 * width_) & fours_) << 32;
      word = (word & twos_) | ((word >> 2 * width_) & twos_) << 16;
      word = (word & ones_) | ((word >> width_) & ones_) << 8;
      std::memcpy(out + k, &word, sizeof word);
    }
  }

 private:
  int width_;
  uint64_t fours_, twos_, ones_;
};

[[noreturn]] void refuse_index() { refuse_page("an index lies outside its dictionary"); }

// With the width known, each index takes a load, a shift and a mask.
template <class Item, int Width>
void look_up_packed(const uint8_t* packed, int64_t count, std::span<const Item> entries, Item* out) {
  constexpr int kBytesAhead = 2048;
  const auto entry = [&](int k) {
    const uint64_t index = (load_word(packed + k * Width / 8) >> k * Width % 8) & low_bits(Width);
    if (index >= entries.size()) refuse_index();
    return entries[index];
  };
  for (; count >= 8; count -= 8, packed += Width, out += 8) {
    // The look-ups keep the processor from seeing that the writes go in order.
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(out) + kBytesAhead), 1);
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k) out[k] = entry(k);
  }
  for (int k = 0; k < count; ++k) out[k] = entry(k);
}

template <class Item, int... Widths>
constexpr auto loops_by_width(std::integer_sequence<int, Widths...> /*widths*/) {
  return std::array{&look_up_packed<Item, Widths>...};
}

}  // namespace

void unpack_runs(const Bytes& runs, int width, const Bytes& out) {
  const auto repeated = [to = out.data](int64_t at, int64_t count, uint64_t value) {
    // A fixed size takes a store or two, where most runs are short.
    constexpr int64_t kShort = 32;
    std::memset(to + at, static_cast<int>(value), kShort);
    if (count > kShort) std::memset(to + at, static_cast<int>(value), count);
  };
  const auto packed = [to = out.data, spread = ByteSpreader(width)](int64_t at, int64_t count, const uint8_t* bytes) {
    spread(bytes, count, to + at);
  };
  for_each_run(runs, width, out.size, repeated, packed);
}

void unpack_bits(const Bytes& bits, const Bytes& out) {
  ByteSpreader(1)(bits.first((out.size + 7) / 8).data, out.size, out.data);
}

template <class Item>
void look_up(const Bytes& indexes, std::span<const Item> entries, std::span<Item> out) {
  static constexpr auto kLoops = loops_by_width<Item>(std::make_integer_sequence<int, 33>());
  const int width = indexes.first(1).data[0];
  if (width >= std::ssize(kLoops)) refuse_page("its indexes have more than 32 bits");
  const auto repeated = [&](int64_t at, int64_t count, uint64_t index) {
    if (index >= entries.size()) refuse_index();
    std::fill_n(out.data() + at, count, entries[index]);
  };
  const auto packed = [&, loop = kLoops[width]](int64_t at, int64_t count, const uint8_t* bytes) {
    loop(bytes, count, entries, out.data() + at);
  };
  for_each_run(indexes.after(1), width, std::ssize(out), repeated, packed);
}

template void look_up(const Bytes&, std::span<const std::uint32_t>, std::span<std::uint32_t>);
template void look_up(const Bytes&, std::span<const uint64_t>, std::span<uint64_t>);

}  // namespace serrate::files
