// Histograms. All sums are integers, so workers may fill tables of their own and add them up in any order.
#include <array>
#include <bit>
#include <forward_list>
#include <serrate/sdk/histogram.hpp>

#include "interpreter/machine.hpp"
#include "kernels.hpp"

namespace serrate::cpu {
namespace {

// Consecutive items often share a slot. Counting them in separate copies keeps each from waiting for the last.
constexpr int64_t kCopies = 4;
// Up to here the copies fit the first-level cache.
constexpr int64_t kMostCopiedSlots = 512;
// Beyond 8 MiB for each worker, collisions are rare enough to add atomically to the output instead.
constexpr int64_t kLargestTable = 1 << 20;

// The output, which other workers may be adding to.
struct Output {
  int64_t* words;
  bool contended;

  void add(int64_t at, int64_t amount) const {
    if (contended) {
      std::atomic_ref(words[at]).fetch_add(amount, std::memory_order_relaxed);
    } else {
      words[at] += amount;
    }
  }
};

// One worker's share of sdk::add_weight(). The weights of one sign and 16 exponents reach the same eight limbs, which
// fill a cache line. Most histograms meet few such classes, and each gets a table of lines when it is first met.
class WeightTables {
 public:
  WeightTables(Pool& pool, Output output, int64_t slot_count, int64_t length)
      : pool_(pool), output_(output), slot_count_(slot_count), room_(std::min(kLargestTable, length * kLimbs)) {}

  // The slot after the last takes the items that have none.
  void add(const int64_t* slots, const double* weights, int count) {
    int i = 0;
    for (; i + kLoadsAhead <= count; i += kLoadsAhead) {
      uint64_t* lines[kLoadsAhead];
#pragma GCC unroll 8
      for (int k = 0; k < kLoadsAhead; ++k) lines[k] = line_for(slots[i + k], weights[i + k]);
#pragma GCC unroll 8
      for (int k = 0; k < kLoadsAhead; ++k) add_digits(std::bit_cast<uint64_t>(weights[i + k]), lines[k]);
    }
    for (; i < count; ++i) add_digits(std::bit_cast<uint64_t>(weights[i]), line_for(slots[i], weights[i]));
  }

  void flush() const {
    for (int kind = 0; kind < kClasses; ++kind) {
      const int group = kind % (kClasses / 2);
      const int64_t sign = kind == group ? 1 : -1;
      for (int64_t slot = 0; tables_[kind] != nullptr && slot < slot_count_; ++slot) {
        for (int k = 0; k < kLimbs; ++k) {
          const auto sum = static_cast<int64_t>(tables_[kind][slot * kLimbs + k]);
          const int limb = k < kSumLimbs ? sdk::kSumLimb + group / 2 + k : sdk::kSquareLimb + group + k - kSumLimbs;
          if (sum != 0) output_.add(slot * SERRATE_WEIGHT_LIMBS + limb, k < kSumLimbs ? sign * sum : sum);
        }
      }
    }
  }

 private:
  static constexpr int kClasses = 256;
  static constexpr int kSumLimbs = 3;
  static constexpr int kLimbs = 8;
  static constexpr int kFractionBits = 52;
  static constexpr uint64_t kOne = uint64_t{1} << kFractionBits;
  static constexpr auto kPowers = [] {
    std::array<uint64_t, 32> powers{};
    for (std::size_t k = 0; k < powers.size(); ++k) powers[k] = uint64_t{1} << k;
    return powers;
  }();

  // Adds at once a weight that has no table, and then gives a line that nobody reads.
  uint64_t* line_for(int64_t slot, double weight) {
    const uint64_t sign_and_shift = (std::bit_cast<uint64_t>(weight) - kOne) >> kFractionBits;
    const bool is_normal = (sign_and_shift & 0x7ff) < 0x7fe;
    uint64_t*& table = tables_[sign_and_shift >> 4];
    if (is_normal && (table != nullptr || make(table))) return table + slot * kLimbs;
    if (weight != 0 && slot != slot_count_) add_directly(slot, weight);
    return unread_;
  }

  [[gnu::noinline]] void add_directly(int64_t slot, double weight) const {
    sdk::add_weight(weight, [&](int limb, int64_t amount) { output_.add(slot * SERRATE_WEIGHT_LIMBS + limb, amount); });
  }

  [[gnu::noinline]] bool make(uint64_t*& table) {
    const int64_t words = (slot_count_ + 1) * kLimbs;
    if (words > room_) return false;
    room_ -= words;
    table = memory_.emplace_front(pool_, words).data();
    std::fill_n(table, words, 0);
    return true;
  }

  // Multiplying by a power of two shifts across words faster than the instructions for that.
  static void add_digits(uint64_t bits, uint64_t* line) {
    __extension__ using Wide = unsigned __int128;
    const auto shift = static_cast<unsigned>((bits - kOne) >> kFractionBits);
    const uint64_t mantissa = (bits & (kOne - 1)) | kOne;
    const Wide sum = Wide{mantissa} * kPowers[shift % 32];
    // The square of the mantissa shifted by up to 15 has up to 136 bits, so it is taken in two parts.
    const Wide square = Wide{mantissa} * mantissa;
    const uint64_t factor = kPowers[2 * shift % 32];
    const Wide low = Wide{static_cast<uint64_t>(square)} * factor;
    const Wide high = (square >> 64) * factor;
    add_halves(line, static_cast<uint64_t>(sum));
    line[2] += static_cast<uint64_t>(sum >> 64);
    add_halves(line + 3, static_cast<uint64_t>(low));
    add_halves(line + 5, static_cast<uint64_t>(low >> 64) | static_cast<uint64_t>(high));
    line[7] += static_cast<uint64_t>(high >> 64);
  }

  static void add_halves(uint64_t* limbs, uint64_t word) {
    using Words [[gnu::vector_size(16), gnu::may_alias, gnu::aligned(8)]] = uint64_t;
    using Halves [[gnu::vector_size(16)]] = std::uint32_t;
    const auto halves = reinterpret_cast<Halves>(Words{word, 0});
    *reinterpret_cast<Words*>(limbs) += reinterpret_cast<Words>(__builtin_shufflevector(halves, Halves{}, 0, 4, 1, 5));
  }

  Pool& pool_;
  Output output_;
  int64_t slot_count_;
  int64_t room_;  // The words that more tables may take.
  uint64_t* tables_[kClasses] = {};
  uint64_t unread_[kLimbs] = {};
  std::forward_list<Scratch<uint64_t>> memory_;
};

// Each copy of a table has one more slot, which takes the items that have none.
void count_in_copies(const int64_t* slots, int count, int64_t* table, int64_t stride) {
  int i = 0;
  for (; i + kLoadsAhead <= count; i += kLoadsAhead) {
    int64_t places[kLoadsAhead];
#pragma GCC unroll 8
    for (int k = 0; k < kLoadsAhead; ++k) places[k] = k % kCopies * stride + slots[i + k];
#pragma GCC unroll 8
    for (const int64_t place : places) ++table[place];
  }
  for (; i < count; ++i) ++table[slots[i]];
}

}  // namespace

void histogram(Context& context, const serrate_histogram_args& args) {
  const serrate_program& program = *args.program;
  const bool weighted = program.result_count == 2;
  const int64_t slot_count = args.bins + 2;
  std::fill_n(args.output, slot_count * (weighted ? SERRATE_WEIGHT_LIMBS : 1), 0);

  const Code code(context.loops, program);
  const Output output{args.output, context.splits(program.length, code.grain())};
  const bool has_counts = !weighted && slot_count <= std::min(kLargestTable, program.length);
  const int64_t copies = !has_counts ? 0 : slot_count <= kMostCopiedSlots ? kCopies : 1;
  const int64_t stride = slot_count + 1;
  context.share(program.length, code.grain(), [&](Tasks& tasks) {
    Machine machine(code, context.pool);
    WeightTables sums(context.pool, output, slot_count, program.length);
    const Scratch<int64_t> counts(context.pool, copies * stride);
    std::fill_n(counts.data(), copies * stride, 0);
    while (const auto task = tasks.next()) {
      machine.for_each_piece(*task, [&](int64_t begin, int count) {
        machine.run(begin, count);
        const Run run = machine.values(count);
        auto* slots = static_cast<int64_t*>(run.scratch);
        context.loops.find_slots(args, result_type(program), run, slots);
        if (weighted) return sums.add(slots, static_cast<const double*>(machine.result(1)), count);
        if (has_counts) return count_in_copies(slots, count, counts.data(), copies > 1 ? stride : 0);
        for (int i = 0; i < count; ++i) {
          if (slots[i] != slot_count) output.add(slots[i], 1);
        }
      });
    }
    if (weighted) sums.flush();
    for (int64_t copy = 0; copy < copies; ++copy) {
      for (int64_t slot = 0; slot < slot_count; ++slot) {
        if (const int64_t count = counts[copy * stride + slot]; count != 0) output.add(slot, count);
      }
    }
  });
}

}  // namespace serrate::cpu
