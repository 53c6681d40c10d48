// Subscripts. Each entry acts on one dimension's lists, and the rest on the items that it picked.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "layout/logical/decimal.hpp"
#include "layout/stored/rows.hpp"
#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "ops/records.hpp"
#include "ops/subscript.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;
using Entries = std::span<const Entry>;

// `step` holds, for each item, how far into the subscript's arrays of positions it is. It is null before the first.
Content apply(const Content& content, Entries entries, const Buffer& step, const Place& place);

[[noreturn]] void refuse_depth(const Content& content) {
  require_supported(content);
  throw Error(ErrorKind::index, "the subscript has too many dimensions: it reaches items of type " + type_of(content));
}

// Ranks from the front, checked against `counts`. `list_of` says which list an item that fails was sought in. `memory`
// may name lists that are to remember a passed check.
Buffer checked_ranks(const Buffer& given, const Buffer& counts, const Buffer& live, const Place& place,
                     const Buffer& list_of, const Lists* memory = nullptr) {
  Buffer ranks = select(given < 0, given + counts, given);
  const Buffer outside = both((ranks < 0) | (ranks >= counts), live);
  if (memory != nullptr && memory->has_passed(outside)) return ranks;
  if (const auto bad = first_true(outside)) {
    throw Error(ErrorKind::index,
                fmt::format("index {} is out of range: {} has {}", item(given, *bad).get(),
                            place.describe(item(list_of, *bad).get()), counted(item(counts, *bad).get(), "item")));
  }
  if (memory != nullptr) memory->mark_passed(outside);
  return ranks;
}

std::string mask_mismatch(const std::string& where, const std::string& items, int64_t count) {
  return fmt::format("the index does not fit: {} has {} and the index has {} there", where, items, count);
}

void require_count(const Lists& lists, int64_t count, const Place& place) {
  if (lists.size() && lists.size() != count) {
    const std::string where = place.depth == 0 ? "the array" : "each list";
    throw Error(ErrorKind::index, mask_mismatch(where, counted(lists.size().value_or(0), "item"), count));
  }
  if (const auto bad = lists.size() ? std::nullopt : place.first(differs(lists.counts(), count))) {
    throw Error(ErrorKind::index,
                mask_mismatch(place.describe(*bad), counted(item(lists.counts(), *bad).get(), "item"), count));
  }
}

Content apply_integer(const List& list, int64_t position, Entries rest, const Buffer& step, const Place& place) {
  const Lists& lists = *list.lists;
  Device& device = lists.device();
  Buffer ranks;
  if (const auto size = lists.size()) {
    if (position < -*size || position >= *size) {
      throw Error(ErrorKind::index, fmt::format("index {} is out of range: {} has {}", position,
                                                place.depth == 0 ? "the array" : "each list", counted(*size, "item")));
    }
    const int64_t rank = position < 0 ? position + *size : position;
    if (lists.count().known() == 1)
      return apply(take_rows(list.content, Selection::range(rank, 1), true), rest, step, place);
    ranks = filled(device, rank, lists.count());
  } else {
    const Buffer rows = iota(device, lists.count());
    ranks = checked_ranks(filled_like(rows, Length(position)), lists.counts(), place.live, place, rows, &lists);
  }
  return apply(take_live(list.content, lists.starts() + ranks, place.live), rest, step, place);
}

Content apply_range(const Content& content, const Range& range, Entries rest, const Buffer& step, const Place& place) {
  // Far beyond any length, and safe to add.
  constexpr int64_t kFar = int64_t{1} << 61;
  const List& given = *content.list();
  const Lists& lists = *given.lists;
  const int64_t stride = std::clamp(range.step.value_or(1), -kFar, kFar);
  const Buffer counts = lists.size() ? filled(lists.device(), lists.size().value_or(0), 1) : lists.counts();
  // Python's rule: a negative bound counts from the end, and either is cut to the list.
  const auto bound = [&](const std::optional<int64_t>& value, bool is_start) {
    const int64_t lowest = stride > 0 ? 0 : -1;
    const int64_t at = std::clamp(value.value_or(is_start == (stride > 0) ? -kFar : kFar), -kFar, kFar);
    return at < 0 ? greater(counts + at, lowest) : lesser(counts + lowest, at);
  };
  const Buffer first = bound(range.start, true);
  const Buffer sizes = greater((bound(range.stop, false) - first + (stride - (stride > 0 ? 1 : -1))) / stride, 0);

  List list = given;
  if (stride == 1 && range.start.value_or(0) == 0 && !range.stop) {
    if (rest.empty()) return content;
  } else if (lists.size()) {
    const int64_t size = item(sizes, 0).get();
    const int64_t start = item(first, 0).get();
    list.lists = Lists::regular(lists.device(), size, lists.count());
    const Selection items = stride == 1 && lists.count().known() == 1
                                ? Selection::range(start, size)
                                : list.lists->spread(lists.starts()) + start + list.lists->ranks() * stride;
    list.content = take_rows(given.content, items, stride > 0);
  } else if (stride == 1) {
    list.lists = Lists::scattered(lists.starts() + first, lists.starts() + first + sizes);
    list.lists->inherit_blanks(lists);
  } else {
    list.lists = Lists::from_counts(sizes);
    list.content = take(given.content, list.lists->spread(lists.starts() + first) + list.lists->ranks() * stride);
  }
  if (!rest.empty()) list = packed(list);
  const Content items =
      rest.empty() ? list.content : apply(list.content, rest, list.lists->spread(step), place.inside(list.lists));
  return make_list(list.lists, items, content.parameters());
}

Content apply_positions(const List& list, const Positions& positions, Entries rest, const Buffer& step,
                        const Place& place) {
  const Lists& lists = *list.lists;
  if (positions.mask_length) require_count(lists, *positions.mask_length, place);
  // The first array of positions makes new dimensions; later ones follow it.
  const ListsPtr picks = Lists::regular(lists.device(), step ? 1 : positions.index.length().get(), lists.count());
  const Buffer next_step = step ? step : picks->ranks();
  const Buffer valid = Selection(next_step).from(positions.valid);
  const Place below = (step ? place : place.inside(picks)).only(valid);
  Buffer ranks = gather(positions.index, next_step);
  if (!positions.mask_length) {
    ranks = checked_ranks(ranks, picks->spread(lists.counts()), below.live, place, picks->parents());
  }
  const Buffer index = picks->spread(lists.starts()) + ranks;
  const Content items =
      blank(place.depth == 0 ? take_rows(list.content, index, positions.mask_length && positions.shape.size() == 1)
                             : take(list.content, index),
            below.live);
  Content result = make_option(valid, apply(items, rest, next_step, below));
  for (std::size_t axis = step ? 0 : positions.shape.size(); axis-- > 0;) {
    Length count = lists.count();
    for (std::size_t outer = 0; outer < axis; ++outer) count = count * positions.shape[outer];
    result = make_regular(result, positions.shape[axis], count);
  }
  return result;
}

// The content's and the index's items pair off, and the index's innermost lists pick from the content's.
Content apply_ragged(const Content& content, const Content& index, Entries rest, const Place& place) {
  if (const Option* option = index.option()) {
    const Buffer& valid = option->valid;
    return make_option(valid, apply_ragged(blank(content, valid), option->content, rest, place.only(valid)));
  }
  if (decimal_type(content)) refuse_depth(content);
  if (content.list() == nullptr) {
    if (content.children().empty() && content.record() == nullptr) refuse_depth(content);
    return map_children(content, place, [&](const Content& child, const Place& below) {
      return apply_ragged(child, index, rest, below);
    });
  }
  // Regular lists of positions, as from argmax, are cheaper to mask than to empty and pack.
  const List* given = index.list();
  const Primitive* positions = given != nullptr ? without_option(given->content).primitive() : nullptr;
  const bool keeps_dead = positions != nullptr && !positions->dtype.is_bool() && given->lists->size();
  const List wanted = keeps_dead ? *given : as_lists(index, place.live).value_or(List{});
  const Buffer valid = validity(wanted.content);
  const auto numbers = as_numbers(without_option(wanted.content), SERRATE_INT64);
  ListsPtr lists = wanted.lists->irregular();

  if (numbers && !numbers->dtype.is_bool()) {
    const List& source = *content.list();
    const Buffer parents = lists->parents();
    const Place below = place.inside(wanted.lists).only(valid);
    Buffer ranks = as_positions(numbers->data);
    const Fit& fit = numbers->fit;
    if (fit.lists_id != wanted.lists->id() || !fit.target->matches(*source.lists)) {
      ranks = checked_ranks(ranks, gather(source.lists->counts(), parents), below.live, place, parents);
    }
    const Content items = take_live(source.content, source.lists->positions(parents, ranks), below.live);
    const Content picked = make_list(lists, make_option(valid, apply(items, rest, {}, below)));
    return keeps_dead ? blank(picked, place.live) : picked;
  }

  const List source = as_lists(content, place.live).value_or(List{});
  require_matching(*source.lists, *wanted.lists, place, ErrorKind::index, mask_mismatch);
  lists = source.lists->irregular();
  if (!numbers) {
    return make_list(lists, apply_ragged(source.content, wanted.content, rest, place.inside(lists)),
                     content.parameters());
  }
  const Lists::Packing kept = lists->filter(valid ? numbers->data | ~valid : numbers->data);
  const Buffer kept_valid = kept.items.from(valid);
  const Content items = blank(take(source.content, kept.items), kept_valid);
  return make_list(kept.lists,
                   make_option(kept_valid, apply(items, rest, {}, place.inside(kept.lists).only(kept_valid))));
}

// The index's structure, with the table's items in the place of its positions.
Content look_up(const Content& table, const Content& index, const Place& place) {
  const auto numbers = as_numbers(index, SERRATE_INT64);
  if (!numbers) {
    return map_children(index, place,
                        [&table](const Content& child, const Place& below) { return look_up(table, child, below); });
  }
  const Buffer given = as_positions(numbers->data);
  const Buffer positions = checked_ranks(given, filled_like(given, table.length()), place.live, {.depth = 0}, given);
  return take_live(table, positions, place.live);
}

Content apply_ellipsis(const Content& content, Entries entries, const Buffer& step, const Place& place) {
  int dimensions = 0;
  for (const Entry& entry : entries.subspan(1)) {
    const auto* ragged = std::get_if<Ragged>(&entry);
    dimensions += ragged != nullptr ? ragged->index.most_depth() : std::holds_alternative<NewAxis>(entry) ? 0 : 1;
  }
  if (entries.size() == 1 || content.most_depth() - 1 <= dimensions) {
    return apply(content, entries.subspan(1), step, place);
  }
  if (content.least_depth() - 1 <= dimensions) {
    throw Error(ErrorKind::index, "an ellipsis is ambiguous where fields or branches differ in depth");
  }
  std::vector<Entry> longer{Range{}};
  longer.insert(longer.end(), entries.begin(), entries.end());
  return apply(content, longer, step, place);
}

Content apply(const Content& content, Entries entries, const Buffer& step, const Place& place) {
  if (entries.empty()) return content;
  const Entry& entry = entries[0];
  const Entries rest = entries.subspan(1);
  if (std::holds_alternative<Ellipsis>(entry)) return apply_ellipsis(content, entries, step, place);
  if (std::holds_alternative<NewAxis>(entry))
    return make_regular(apply(content, rest, step, place), 1, content.length());

  if (decimal_type(content)) refuse_depth(content);
  const List* list = content.list();
  if (list == nullptr) {
    if (content.children().empty() && content.record() == nullptr) refuse_depth(content);
    return map_children(content, place,
                        [&](const Content& child, const Place& below) { return apply(child, entries, step, below); });
  }
  if (const auto* position = std::get_if<int64_t>(&entry)) return apply_integer(*list, *position, rest, step, place);
  if (const auto* range = std::get_if<Range>(&entry)) return apply_range(content, *range, rest, step, place);
  if (const auto* positions = std::get_if<Positions>(&entry))
    return apply_positions(*list, *positions, rest, step, place);

  // A ragged index has a row for each item of each list.
  const Content& index = std::get<Ragged>(entry).index;
  const int64_t rows = index.length().get();
  require_count(*list->lists, rows, place);
  const ListsPtr lists = Lists::regular(content.device(), rows, content.length());
  const Place below = place.inside(lists);
  const Content items =
      list->lists->size() ? list->content
                          : take_live(list->content, lists->spread(list->lists->starts()) + lists->ranks(), below.live);
  const Content tiled = content.length().known() == 1 ? index : take(index, lists->ranks());
  return make_list(lists, apply_ragged(items, tiled, rest, below), content.parameters());
}

}  // namespace

Array Array::operator[](const Index& index) const {
  const auto* field = std::get_if<std::string>(&index.entry);
  return field != nullptr && state_->content && !is_scalar() ? wrap(project_field(state_->content, *field))
                                                             : at({index});
}

Array Array::at(const std::vector<Index>& indexes) const {
  if (std::ssize(indexes) > kMostNesting) throw Error(ErrorKind::index, "the subscript has too many dimensions");
  std::vector<Array> operands{*this};
  for (const Index& index : indexes) {
    if (const auto* array = std::get_if<Array>(&index.entry)) operands.push_back(*array);
  }
  const Call call("subscript", std::move(operands));
  const auto [content, entries] = read_subscript(call, indexes);
  if (!is_scalar() && entries.empty()) return wrap(content);
  if (const auto* ragged = entries.size() == 1 && !is_scalar() ? std::get_if<Ragged>(entries.data()) : nullptr) {
    if (is_lookup(content, ragged->index)) return wrap(look_up(content, ragged->index, {}));
  }
  const Content whole = is_scalar() ? content : make_regular(content, content.length().get(), 1);
  return unwrap_item(apply(whole, entries, {}, {.depth = 0}));
}

}  // namespace serrate
