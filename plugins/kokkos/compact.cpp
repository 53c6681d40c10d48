// Compaction: every item is computed into temporaries, its flag becomes a bit, and a scan over the words of bits gives
// each kept item its place.
#include "columns.hpp"
#include "kernels.hpp"

namespace serrate::kokkos {
namespace {

constexpr int kGroup = 32;
constexpr int64_t kGroupsPerSpan = kOnHost ? kItemsPerSpan / kGroup : 1;

struct Group {
  std::uint32_t bits;
  int64_t kept_before;
};

// No one intrinsic serves every Kokkos version and space.
KOKKOS_INLINE_FUNCTION int count_bits(std::uint32_t bits) {
  bits -= bits >> 1 & 0x55555555U;
  bits = (bits & 0x33333333U) + (bits >> 2 & 0x33333333U);
  return static_cast<int>(((bits + (bits >> 4)) & 0x0f0f0f0fU) * 0x01010101U >> 24);
}

// Fills length / kGroup + 1 groups, so that the end has one too.
void count_groups(Context& context, const sdk::Bool* flags, int64_t length, Group* groups) {
  const int64_t count = length / kGroup + 1;
  for_each(
      context, "serrate::compact::pack", count, kGroupsPerSpan, KOKKOS_LAMBDA(int64_t group) {
        const auto size = static_cast<int>(lesser(kGroup, length - group * kGroup));
        std::uint32_t bits = 0;
        for (int k = 0; k < size; ++k) bits |= (flags == nullptr ? 1U : flags[group * kGroup + k]) << k;
        groups[group].bits = bits;
      });
  Kokkos::parallel_scan(
      "serrate::compact::count", Policy(0, count), KOKKOS_LAMBDA(int64_t group, int64_t & kept, bool is_final) {
        if (is_final) groups[group].kept_before = kept;
        kept += count_bits(groups[group].bits);
      });
}

template <class Word>
void move_kept(Context& context, const Group* groups, int64_t length, const void* all, void* kept) {
  // A device's threads take an item each, and a host's a whole group without a branch on each item.
  for_each(
      context, "serrate::compact::move", kOnHost ? 0 : length, 1, KOKKOS_LAMBDA(int64_t item) {
        const Group group = groups[item / kGroup];
        const std::uint32_t bit = 1U << item % kGroup;
        if ((group.bits & bit) == 0) return;
        static_cast<Word*>(kept)[group.kept_before + count_bits(group.bits & (bit - 1))] =
            static_cast<const Word*>(all)[item];
      });
  for_each(
      context, "serrate::compact::move", kOnHost ? divide_up(length, kGroup) : 0, kGroupsPerSpan,
      KOKKOS_LAMBDA(int64_t group) {
        const Word* from = static_cast<const Word*>(all) + group * kGroup;
        Word* to = static_cast<Word*>(kept) + groups[group].kept_before;
        for (std::uint32_t bits = groups[group].bits; bits != 0; bits &= bits - 1)
          *to++ = from[count_bits(~bits & (bits - 1))];
      });
}

}  // namespace

void compact(Context& context, const serrate_compact_args& args) {
  const serrate_program& program = *args.program;
  const int64_t length = program.length;
  const Columns columns(context, program, {0, length}, args.outputs);
  const Temporary<Group> storage(context, length / kGroup + 1);
  const Group* groups = storage.data();
  count_groups(context, columns.present(), length, storage.data());
  for (int r = 0; r < program.result_count; ++r) {
    const int size = sdk::item_size(args.outputs[r].dtype);
    const auto move = size == 8   ? move_kept<uint64_t>
                      : size == 4 ? move_kept<std::uint32_t>
                      : size == 2 ? move_kept<std::uint16_t>
                                  : move_kept<std::uint8_t>;
    move(context, groups, length, columns.result(r), args.outputs[r].data);
  }
  for_each(
      context, "serrate::compact::offsets", args.new_offsets == nullptr ? 0 : args.lists.count + 1, kListsPerSpan,
      KOKKOS_LAMBDA(int64_t k) {
        const auto offset = static_cast<uint64_t>(args.lists.offsets[k]);
        const Group group = groups[offset / kGroup];
        args.new_offsets[k] = group.kept_before + count_bits(group.bits & ((1U << offset % kGroup) - 1));
      });
  const Group last = read_value(groups + length / kGroup);
  *args.kept = last.kept_before + count_bits(last.bits);
}

}  // namespace serrate::kokkos
