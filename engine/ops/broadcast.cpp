#include "ops/broadcast.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/table/options.hpp"
#include "ops/types/exact.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

using std::int64_t;

template <class Test>
bool any(const Contents& inputs, const Test& test) {
  return std::any_of(inputs.begin(), inputs.end(), std::mem_fn(test));
}

std::string ordinal(std::size_t index) {
  static constexpr std::array kWords = {"first", "second", "third", "fourth", "fifth"};
  return index < kWords.size() ? kWords[index] : fmt::format("no. {}", index + 1);
}

std::string mismatch(const std::string& where, const std::string& items, std::size_t a, int64_t other, std::size_t b) {
  return fmt::format("cannot broadcast: {} has {} in the {} array and {} in the {}", where, items, ordinal(a), other,
                     ordinal(b));
}

// The size that all of them have, or 1. Inputs without a size do not count.
int64_t common_size(const std::vector<std::optional<int64_t>>& sizes, int axis) {
  int64_t size = 1;
  std::size_t owner = 0;
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    const int64_t here = sizes[k].value_or(1);
    if (here == 1 || here == size) continue;
    if (size != 1) {
      throw Error(ErrorKind::value, mismatch(fmt::format("axis {}", axis), counted(size, "item"), owner, here, k));
    }
    size = here;
    owner = k;
  }
  return size;
}

bool is_regular(const Content& content) {
  if (const List* list = content.list()) return list->lists->size() && is_regular(list->content);
  if (content.record() != nullptr) return true;
  return std::all_of(content.children().begin(), content.children().end(), is_regular);
}

// One step of a broadcast: each function opens one kind of node in all inputs that are of that kind.
struct Step {
  const Broadcast& rules;
  const Call& call;
  const Contents& inputs;
  const Place& place;

  // The parameters for a result's node, from the inputs that are of its kind.
  Parameters inherited(std::size_t result, const std::function<bool(const Content&)>& is_kind) const {
    using enum Broadcast::Inherit;
    if (rules.inherit == own) return is_kind(inputs[result]) ? inputs[result].parameters() : Parameters();
    std::optional<Parameters> common;
    for (const Content& input : inputs) {
      if (!is_kind(input)) continue;
      if (rules.inherit == none || (rules.inherit == alike && common && *common != input.parameters())) return {};
      common = common ? common->shared_with(input.parameters()) : input.parameters();
    }
    return common.value_or(Parameters());
  }

  // A scalar None goes down to the innermost items like any scalar, so that it makes no list or record missing.
  bool opens_option(std::size_t k) const {
    const auto has_items = [](const Content& input) {
      return without_option(input).dimension() != nullptr || without_option(input).record() != nullptr;
    };
    return inputs[k].option() != nullptr && (!call.is_none(k) || std::none_of(inputs.begin(), inputs.end(), has_items));
  }

  Contents through_options() const {
    std::vector<Buffer> masks;
    Buffer valid;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      const Buffer mask = opens_option(k) ? validity(inputs[k]) : Buffer();
      const auto same = [&mask](const Buffer& other) { return other.is(mask); };
      if (!mask || std::any_of(masks.begin(), masks.end(), same)) continue;
      masks.push_back(mask);
      valid = both(valid, mask);
    }
    Contents next;
    for (const Content& input : inputs) {
      next.push_back(opens_option(next.size()) ? without_option(input) : input);
      for (const Buffer& mask : masks) next.back() = blank(next.back(), mask);
      assume_blank(next.back(), valid);
    }
    Contents results = rules.step(call, next, place.only(valid));
    for (std::size_t r = 0; r < results.size(); ++r)
      results[r] = make_option(valid, results[r], inherited(r, &Content::option));
    return results;
  }

  // Every combination of branches, whether or not it occurs, so that the type does not depend on the data.
  Contents through_unions() const {
    Buffer tags = filled(call.device(), 0, inputs[0].length());
    int64_t combinations = 1;
    for (const Content& input : inputs) {
      const Union* node = input.as_union();
      if (node == nullptr) continue;
      tags = tags * std::ssize(node->branches) + node->tags;
      combinations *= std::ssize(node->branches);
      if (combinations > 4096) call.fail(ErrorKind::type, "the unions have too many combinations of types");
    }
    std::vector<Contents> outcomes;
    for (int64_t combination = 0; combination < combinations; ++combination) {
      const Buffer here = equal(tags, combination);
      Contents next = inputs;
      int64_t rest = combination;
      for (auto input = next.rbegin(); input != next.rend(); ++input) {
        const Union* node = input->as_union();
        const int64_t count = node == nullptr ? 1 : std::ssize(node->branches);
        *input = blank(node == nullptr ? *input : node->branches[rest % count], here);
        rest /= count;
      }
      const Contents results = rules.step(call, next, place.only(here));
      outcomes.resize(results.size());
      for (std::size_t r = 0; r < results.size(); ++r) outcomes[r].push_back(results[r]);
    }
    Contents results;
    for (const Contents& branches : outcomes)
      results.push_back(unite_exactly(tags, branches, false, inherited(results.size(), &Content::as_union)));
    return results;
  }

  Contents through_lists() const {
    std::vector<std::optional<int64_t>> sizes;
    ListsPtr lists;
    std::size_t owner = 0;
    for (const Content& input : inputs) {
      const List* list = input.dimension();
      sizes.push_back(list == nullptr ? std::nullopt : list->lists->size());
      if (list == nullptr || sizes.back() || lists) continue;
      lists = list->lists->pack().lists;
      owner = sizes.size() - 1;
    }
    if (!lists) lists = Lists::regular(call.device(), common_size(sizes, place.depth), inputs[0].length());

    Contents next;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      const List* list = inputs[k].dimension();
      if (list == nullptr && !rules.left && !call.is_scalar(k)) {
        throw Error(ErrorKind::value,
                    fmt::format("cannot broadcast: the {} array has no axis {}", ordinal(k), place.depth));
      }
      if (list == nullptr || (sizes[k] == 1 && lists->size() != 1)) {
        next.push_back(take(list == nullptr ? inputs[k] : list->content, lists->parents()));
      } else if (lists->size()) {
        next.push_back(list->content);
      } else {
        const List other = sizes[k] ? as_lists(inputs[k], place.live).value_or(List{}) : packed(*list);
        require_matching(*lists, *other.lists, place, ErrorKind::value,
                         [&](const std::string& where, const std::string& items, int64_t count) {
                           return mismatch(where, items, owner, count, k);
                         });
        next.push_back(other.content);
      }
    }
    Contents results = rules.step(call, next, place.inside(lists));
    for (std::size_t r = 0; r < results.size(); ++r)
      results[r] = make_list(lists, results[r], inherited(r, &Content::dimension));
    return results;
  }

  Contents through_records() const {
    const Content& first = *std::find_if(inputs.begin(), inputs.end(), std::mem_fn(&Content::record));
    const Record& shape = *first.record();
    if (!rules.enters_records) {
      call.fail(ErrorKind::type, fmt::format("it does not apply to records of {}; pick a field", type_of(first)));
    }
    for (const Content& input : inputs) {
      const Record* record = input.record();
      if (record != nullptr && (record->is_tuple != shape.is_tuple || record->names.size() != shape.names.size() ||
                                !std::is_permutation(shape.names.begin(), shape.names.end(), record->names.begin()))) {
        call.fail(ErrorKind::value, fmt::format("cannot broadcast {} with {}", type_of(first), type_of(input)));
      }
    }
    std::vector<Contents> columns(1);
    for (const std::string& name : shape.names) {
      Contents next = inputs;
      for (Content& input : next) {
        if (const Record* record = input.record()) input = Content(record->fields[record->index(name)]);
      }
      const Contents results = rules.step(call, next, place);
      columns.resize(results.size());
      for (std::size_t r = 0; r < results.size(); ++r) columns[r].push_back(results[r]);
    }
    Contents results;
    for (const Contents& fields : columns) {
      results.push_back(
          with_fields(first, first.length(), fields).with_parameters(inherited(results.size(), &Content::record)));
    }
    return results;
  }
};

}  // namespace

int numpy_depth(const Contents& inputs) {
  int depth = 0;
  for (const Content& input : inputs) {
    if (!is_regular(input) || list_depth(input) < 0) return 0;
    depth = std::max(depth, list_depth(input));
  }
  return depth;
}

void require_matching(const Lists& a, const Lists& b, const Place& place, ErrorKind kind,
                      const std::function<std::string(std::string, std::string, int64_t)>& message) {
  if (a.matches(b)) return;
  if (const auto bad = Place().first(differs(a.counts(), b.counts()))) {
    throw Error(kind, message(place.describe(*bad), counted(item(a.counts(), *bad).get(), "item"),
                              item(b.counts(), *bad).get()));
  }
  a.mark_matching(b);
}

Contents Broadcast::run(const Call& call) const {
  Contents inputs = call.contents();
  const int depth = right ? numpy_depth(inputs) : 0;
  std::vector<std::optional<int64_t>> lengths;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    Content& input = inputs[k];
    while (!call.is_scalar(k) && depth > 1 && list_depth(input) < depth) {
      input = make_regular(input, input.length().get(), 1);
    }
    lengths.emplace_back(input.length().get());
  }
  const int64_t length = common_size(lengths, 0);
  for (Content& input : inputs) {
    if (input.length().get() != length) input = repeat_item(input, length);
  }
  return step(call, inputs, {});
}

Contents Broadcast::step(const Call& call, const Contents& given, const Place& place) const {
  Contents inputs = given;
  if (const int depth = right && any(inputs, &Content::dimension) ? numpy_depth(inputs) : 0; depth > 1) {
    for (Content& input : inputs) {
      while (list_depth(input) < depth) input = make_regular(input, 1, input.length());
    }
  }
  if (Contents results = action(inputs, place); !results.empty()) return results;

  const Step next{*this, call, inputs, place};
  if (any(inputs, &Content::unknown)) {
    for (Content& input : inputs) {
      if (input.unknown() != nullptr) input = make_primitive(as_numbers(input).value_or(Primitive{}));
    }
    return step(call, inputs, place);
  }
  if (any(inputs, &Content::as_union)) return next.through_unions();
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (next.opens_option(k)) return next.through_options();
  }
  if (any(inputs, &Content::dimension)) return next.through_lists();
  if (any(inputs, &Content::record)) return next.through_records();
  std::vector<std::string> types;
  for (const Content& input : inputs) types.push_back(type_of(input));
  call.fail(ErrorKind::type, fmt::format("it does not apply to {}", fmt::join(types, " and ")));
}

std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays, const BroadcastOptions& options) {
  if (arrays.empty()) return {};
  const Call call("broadcast_arrays", arrays);
  const auto action = [&](const Contents& inputs, const Place& place) {
    for (std::size_t k = 0; k < inputs.size() && place.depth != options.depth_limit; ++k) {
      if (list_depth(inputs[k]) != 1 || (inputs[k].option() != nullptr && !call.is_none(k))) return Contents();
    }
    return inputs;
  };
  // In the order of Broadcast::Inherit.
  const std::vector<std::string> names{"intersect", "one_to_one", "all_or_nothing", "none"};
  const auto rule = std::find(names.begin(), names.end(), options.broadcast_parameters_rule);
  if (rule == names.end())
    call.fail(ErrorKind::value, "no rule " + not_among(options.broadcast_parameters_rule, names));
  const Broadcast rules{action, options.left_broadcast, options.right_broadcast, true,
                        static_cast<Broadcast::Inherit>(rule - names.begin())};
  std::vector<Array> results;
  for (const Content& result : rules.run(call)) {
    results.push_back(wrap(result));
  }
  return results;
}

namespace {

Object call_broadcast_arrays(const Arguments& a) {
  const BroadcastOptions options{a.get<std::optional<std::int64_t>>("depth_limit"), a.get<bool>("left_broadcast"),
                                 a.get<bool>("right_broadcast"), a.get<std::string>("broadcast_parameters_rule")};
  return sequence_of(broadcast_arrays(to_arrays(a.rest()), options), false);
}

const Declare kOperations{
    "Elementwise",
    {
        {.name = "broadcast_arrays",
         .parameters = {{"arrays", kRowsRest}},
         .keywords = {{"depth_limit", kInteger, kNone},
                      {"broadcast_parameters_rule", kText, "one_to_one"},
                      {"left_broadcast", kFlag, true},
                      {"right_broadcast", kFlag, true}},
         .returns = {"list[Array]"},
         .summary = "A list of the arrays, each repeated into the structure that they have in common.",
         .example = {"sr.broadcast_arrays([[1, 2], [3]], [7, 8])", "[[[1, 2], [3]], [[7, 7], [8]]]"},
         .rows = kEachItem,
         .call = call_broadcast_arrays},
    }};

}  // namespace
}  // namespace serrate
