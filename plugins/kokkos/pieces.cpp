#include "pieces.hpp"

namespace serrate::kokkos {
namespace {

int64_t longest_list(const Lists& lists) {
  if (lists.lists.offsets == nullptr) return lists.length;
  int64_t longest = 0;
  Kokkos::parallel_reduce(
      "serrate::pieces::longest", Policy(0, lists.lists.count),
      KOKKOS_LAMBDA(int64_t list, int64_t & most) { most = lists.size(list) > most ? lists.size(list) : most; },
      Kokkos::Max<int64_t>(longest));
  return longest;
}

void number_pieces(const Lists& lists, int64_t longest_whole, int64_t size, int64_t* offsets) {
  Kokkos::parallel_scan(
      "serrate::pieces::number", Policy(0, lists.lists.count + 1),
      KOKKOS_LAMBDA(int64_t list, int64_t & before, bool is_final) {
        if (is_final) offsets[list] = before;
        if (list < lists.lists.count && lists.size(list) > longest_whole) before += divide_up(lists.size(list), size);
      });
}

void describe_pieces(Context& context, const Lists& lists, const Lists& by_list, int64_t size, Piece* pieces) {
  for_spans(
      context, "serrate::pieces::describe", by_list.length, kPiecesPerSpan, KOKKOS_LAMBDA(int64_t first, int64_t last) {
        int64_t list = 0;
        for (int64_t piece = first; piece < last; ++piece) {
          if (piece >= by_list.start(list + 1)) list = sdk::list_of(by_list.lists, piece);
          const int64_t number = piece - by_list.start(list);
          pieces[piece] = {list, number, by_list.size(list), lists.start(list) + number * size,
                           lesser(size, lists.size(list) - number * size)};
        }
      });
}

}  // namespace

Pieces::Pieces(Context& context, const Lists& lists, int64_t longest_whole, int64_t size)
    : list_count_(lists.lists.count) {
  const int64_t longest = lists.length > longest_whole ? longest_list(lists) : 0;
  if (longest <= longest_whole) return;
  most_ = divide_up(longest, size);
  int64_t* offsets = offsets_.emplace(context, list_count_ + 1).data();
  number_pieces(lists, longest_whole, size, offsets);
  count_ = read_value(offsets + list_count_);
  describe_pieces(context, lists, by_list(), size, pieces_.emplace(context, count_).data());
}

}  // namespace serrate::kokkos
