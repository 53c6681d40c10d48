// Eight flags fill a word, and multiplying it by kEachByte gives their running counts, one in each byte.
#include "counting.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <numeric>

namespace serrate::cpu {
namespace {

static_assert(std::endian::native == std::endian::little);
constexpr uint64_t kEachByte = 0x0101010101010101;

// The bytes beyond the run's count hold anything.
uint64_t flags_at(const Run& run, int64_t word) {
  uint64_t flags = 0;
  uint64_t present = kEachByte;
  std::memcpy(&flags, static_cast<const std::uint8_t*>(run.values) + 8 * word, sizeof flags);
  if (run.present != nullptr) std::memcpy(&present, run.present + 8 * word, sizeof present);
  return flags & present;
}

void count_lists(const Run& given, const int64_t* offsets, int64_t count, void* output) {
  const Run run = given;
  // The true flags before each word, and before each flag in its word.
  std::uint16_t before_word[kLargestTile / 8 + 1];
  std::uint8_t before_flag[kLargestTile + 8];
  uint64_t total = before_word[0] = before_flag[0] = 0;
  for (int word = 0; run.count > 0 && word <= run.count / 8; ++word) {
    const uint64_t running = flags_at(run, word) * kEachByte;
    const uint64_t earlier = running << 8;
    std::memcpy(before_flag + 8 * word, &earlier, sizeof earlier);
    before_word[word] = static_cast<std::uint16_t>(total);
    total += running >> 56;
  }
  auto* __restrict counts = static_cast<int64_t*>(output);
  const int64_t begin = offsets[0];
  int64_t before = 0;
#pragma GCC unroll 4
  for (int64_t list = 0; list < count; ++list) {
    const int64_t stop = offsets[list + 1] - begin;
    const int64_t after = before_word[stop >> 3] + before_flag[stop];
    counts[list] = after - before;
    before = after;
  }
}

Partial count_piece(const Run& run) {
  const int words = run.count / 8;
  const uint64_t inside_last = (uint64_t{1} << 8 * (run.count % 8)) - 1;
  uint64_t total = (flags_at(run, words) & inside_last) * kEachByte >> 56;
  // So many words have too few flags to overflow a byte.
  constexpr int kWordsAtOnce = 16;
  int word = 0;
  for (; word + kWordsAtOnce <= words; word += kWordsAtOnce) {
    uint64_t sums = 0;
#pragma GCC unroll 16
    for (int k = 0; k < kWordsAtOnce; ++k) sums += flags_at(run, word + k);
    total += sums * kEachByte >> 56;
  }
  for (; word < words; ++word) total += flags_at(run, word) * kEachByte >> 56;
  return {total, 0};
}

}  // namespace

std::optional<serrate_program> counted_flags(const serrate_reduce_args& args) {
  static constexpr auto kEachValue = [] {
    std::array<std::int32_t, SERRATE_MAX_INSTRUCTIONS> values{};
    std::iota(values.begin(), values.end(), 0);
    return values;
  }();
  serrate_program program = *args.program;
  const int result = program.results[0];
  const serrate_instruction& cast = program.instructions[result];
  if (args.reducer != SERRATE_REDUCE_SUM || cast.op != SERRATE_OP_CAST || cast.type != SERRATE_INT64 ||
      cast.operand_type != SERRATE_BOOL || result != program.instruction_count - 1) {
    return std::nullopt;
  }
  program.results = &kEachValue[cast.a];
  --program.instruction_count;
  return program;
}

constinit const Reducer kFlagCounter = {count_lists, count_piece};

}  // namespace serrate::cpu
