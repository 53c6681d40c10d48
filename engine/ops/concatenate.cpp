#include <fmt/format.h>

#include <algorithm>

#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "ops/table/options.hpp"
#include "ops/types/exact.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

using std::int64_t;

// Up to here each item finds its source by comparing ranks, in the program that reads it.
constexpr std::size_t kFewPieces = 4;

// Each row's lists, end to end. The pieces are packed.
Content join_rows(const std::vector<List>& pieces, bool merge_bool) {
  Device& device = pieces[0].lists->device();
  const Length rows = pieces[0].lists->count();
  Contents contents;
  std::vector<Buffer> starts;
  std::vector<Buffer> counts;
  Length total;
  std::optional<int64_t> size = 0;
  for (const List& piece : pieces) {
    contents.push_back(piece.content);
    starts.push_back(piece.lists->starts() + total);
    counts.push_back(piece.lists->counts());
    total = total + piece.lists->total();
    size = size && piece.lists->size() ? std::optional((Length(*size) + *piece.lists->size()).get()) : std::nullopt;
  }
  const Content items = merge(contents, merge_bool);

  if (pieces.size() <= kFewPieces) {
    Buffer offsets = pieces[0].lists->offsets();
    for (std::size_t k = 1; k < pieces.size(); ++k) offsets = offsets + pieces[k].lists->offsets();
    const ListsPtr lists = size ? Lists::regular(device, *size, rows) : Lists::packed(offsets, total);
    Buffer rank = lists->ranks();
    Buffer index = lists->spread(starts[0]) + rank;
    for (std::size_t k = 1; k < pieces.size(); ++k) {
      rank = rank - lists->spread(counts[k - 1]);
      index = select(rank >= 0, lists->spread(starts[k]) + rank, index);
    }
    return make_list(lists, take(items, index));
  }
  // Otherwise all pieces of all rows are lists in their own right, put in order and packed.
  const ListsPtr slots = Lists::regular(device, std::ssize(pieces), rows);
  const Buffer order = slots->ranks() * rows + slots->parents();
  const Buffer first = gather(join(starts), order);
  const List joined = packed({Lists::scattered(first, first + gather(join(counts), order)), items});
  return make_list(size ? Lists::regular(device, *size, rows)
                        : Lists::packed(gather(joined.lists->offsets(), slots->offsets()), total),
                   joined.content);
}

}  // namespace

Array concatenate(const std::vector<Array>& arrays, int64_t axis, bool mergebool) {
  const Call call("concatenate", arrays);
  std::optional<int64_t> along;
  int depth = 0;
  for (std::size_t k = 0; k < call.size(); ++k) {
    if (call.is_scalar(k)) continue;
    const auto here = resolve_axis(call[k], axis);
    if (!here || *here < 0) fail_axis(call, call[k], axis);
    if (along && along != here) call.fail(ErrorKind::value, fmt::format("axis {} is not the same in all arrays", axis));
    along = here;
    depth = std::max(depth, call[k].most_depth());
  }
  if (!along) call.fail(ErrorKind::value, "it needs at least one array");
  if (*along >= depth) call.fail(ErrorKind::value, fmt::format("no array has an axis {}", axis));
  if (along == 0) {
    std::vector<MergePart> parts;
    for (const Content& content : call.contents()) parts.push_back({content, {}, call.literal_number(parts.size())});
    return wrap(merge(exact_parts(parts), mergebool));
  }

  const auto action = [&](const Contents& inputs, const Place& place) -> Contents {
    std::vector<List> pieces;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      const Content& input = inputs[k];
      if (call.is_scalar(k)) {
        pieces.push_back({Lists::regular(call.device(), 1, input.length()), input});
      } else if (input.most_depth() == 1) {
        fail_axis(call, call[k], axis);
      } else if (const auto list = place.depth == along ? as_lists(input) : std::nullopt) {
        // A missing list adds nothing, and its row is not missing.
        pieces.push_back({input.option() != nullptr ? list->lists->irregular() : list->lists, list->content});
      }
    }
    if (pieces.size() != inputs.size()) return {};
    std::vector<MergePart> parts;
    parts.reserve(pieces.size());
    for (const List& piece : pieces) {
      parts.push_back({piece.content, place.inside(piece.lists), call.literal_number(parts.size())});
    }
    const Contents items = exact_parts(parts);
    for (std::size_t k = 0; k < pieces.size(); ++k) pieces[k].content = items[k];
    return {join_rows(pieces, mergebool)};
  };
  return wrap(Broadcast{.action = action, .right = false}.run(call)[0]);
}

namespace {

Object call_concatenate(const Arguments& a) {
  const auto axis = a.get<std::int64_t>("axis");
  if (const auto* whole = a["arrays"].get_if<Array>(); whole != nullptr && axis == 0) return {flatten(*whole)};
  return {concatenate(to_arrays(a.get<std::vector<Object>>("arrays")), axis, a.get<bool>("mergebool"))};
}

const Declare kOperations{"Lists",
                          {
                              {.name = "concatenate",
                               .parameters = {{"arrays", kRowsList}, {"axis", kInteger, 0}},
                               .keywords = {{"mergebool", kFlag, true}},
                               .summary = "Joins arrays end to end, or their lists row by row.",
                               .example = {"sr.concatenate([[[1, 2], []], [[3], [4]]], axis=1)", "[[1, 2, 3], [4]]"},
                               .rows = kAlongAxis,
                               .call = call_concatenate},
                          }};

}  // namespace
}  // namespace serrate
