#include <fmt/format.h>

#include <algorithm>

#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "ops/table/options.hpp"
#include "ops/types/exact.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/node.hpp"

namespace serrate {
namespace {

using std::int64_t;

// Up to here each item finds its source by comparing positions, in the program that reads it.
constexpr std::size_t kFewPieces = 4;

// Where the items of joined lists are in one piece. Those of other pieces get positions close to their neighbours'.
struct Source {
  Buffer positions;
  Length length;
  /// Whether an item is from this piece or an earlier one. Null for the last.
  Buffer is_reached;
};

std::vector<Source> find_sources(const std::vector<List>& pieces, const Lists& joined) {
  std::vector<Source> sources;
  for (std::size_t k = 0; k < pieces.size(); ++k) {
    const Lists& own = *pieces[k].lists;
    Buffer positions = iota(joined.device(), joined.total());
    for (std::size_t other = 0; other < pieces.size(); ++other) {
      const Lists& lists = *pieces[other].lists;
      if (other != k) positions = positions - joined.spread(other < k ? lists.stops() : lists.starts());
    }
    const Buffer is_reached = k + 1 < pieces.size() ? positions < joined.spread(own.stops()) : Buffer();
    if (!own.buffers().empty()) positions = within(positions, own.offsets(), joined.parents());
    sources.push_back({positions, pieces[k].content.length(), is_reached});
  }
  return sources;
}

// For each item, value(k) of the piece k that it is from.
Buffer from_own_piece(const std::vector<Source>& sources, const std::function<Buffer(std::size_t)>& value) {
  Buffer chosen = value(sources.size() - 1);
  for (std::size_t k = sources.size() - 1; k-- > 0;) chosen = select(sources[k].is_reached, value(k), chosen);
  return chosen;
}

// What join() made a buffer of, if that is a part for each piece.
std::vector<Buffer> parts_of(const NodePtr& whole, const std::vector<Source>& sources) {
  const auto recipe = whole->recipe();
  if (const auto* task = recipe ? recipe->task_as<task::Join>() : nullptr) {
    const auto is_piece = [](const Buffer& part, const Source& source) { return part.length().same_as(source.length); };
    return std::ranges::equal(task->parts, sources, is_piece) ? task->parts : std::vector<Buffer>();
  }
  // Two constants join without a task.
  std::vector<Buffer> constants;
  for (std::size_t k = 0; k < 2 && recipe && recipe->op == SERRATE_OP_SELECT && sources.size() == 2; ++k) {
    const auto word = recipe->inputs[k]->word;
    if (word) constants.push_back(filled(*whole->device, whole->dtype, *word, sources[k].length));
  }
  return constants.size() == 2 && join(constants).node() == whole ? constants : std::vector<Buffer>();
}

// `merged` is the pieces' items end to end. Numbers are read from the pieces, so that no column has to be copied first.
Content interleave(const Content& merged, const std::vector<Source>& sources) {
  std::vector<Length> starts(1);
  for (const Source& source : sources) starts.push_back(starts.back() + source.length);
  const Buffer index = from_own_piece(sources, [&](std::size_t k) { return sources[k].positions + starts[k]; });
  const auto without_copy = [&](const Buffer& taken) {
    const auto read = taken ? taken.node()->recipe() : nullptr;
    if (!read || read->op != SERRATE_OP_GATHER || read->inputs[1] != index.node()) return taken;
    const std::vector<Buffer> parts = parts_of(read->inputs[0], sources);
    if (parts.empty()) return taken;
    return from_own_piece(sources, [&](std::size_t k) { return gather(parts[k], sources[k].positions); });
  };
  return rewrite(take(merged, index), [&](const Content& content) {
    const Primitive* numbers = content.primitive();
    if (numbers == nullptr) return Content();
    return make_primitive({numbers->dtype, without_copy(numbers->data), without_copy(numbers->imaginary)},
                          content.parameters());
  });
}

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
    return make_list(lists, interleave(items, find_sources(pieces, *lists)));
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
