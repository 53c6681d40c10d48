// Combinations within lists and products across them. Both are arithmetic on each result's list and rank, so they need
// no index array and fuse into whatever reads them.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "ops/table/options.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

// Leaves room for the rounding of an estimate in float64.
constexpr double kMostResults = 0x1p63 - 0x1p40;
// Each is a field.
constexpr int64_t kMostChosen = 10000;

[[noreturn]] void fail_overflow(const Call& call) {
  call.fail(ErrorKind::value, "there would be more than 2^63 results");
}

// `estimates` are the counts in float64, and `bound` is at least their sum.
void require_countable(const Call& call, const Buffer& estimates, double bound) {
  if (bound >= kMostResults && first_true(reduce(SERRATE_REDUCE_SUM, estimates) >= kMostResults)) fail_overflow(call);
}

// How many non-decreasing sequences of `chosen` numbers below `width` there are.
double count_sequences(int64_t width, int64_t chosen) {
  double count = width > 0 ? 1 : 0;
  for (int64_t k = 1; k <= chosen; ++k) count = count * static_cast<double>(width - 1 + k) / static_cast<double>(k);
  return count;
}

// The same exactly, where that is below 2^63.
int64_t count_exactly(int64_t width, int64_t chosen) {
  __extension__ __int128 count = width > 0 ? 1 : 0;
  for (int64_t k = 1; k <= chosen; ++k) count = count * (width - 1 + k) / k;
  return static_cast<int64_t>(count);
}

// A combination, counted back from its list's end, is a non-decreasing sequence. In colexicographic order, the
// sequences of small numbers come first, so one table for the widest list serves all lists.
class Sequences {
 public:
  Sequences(Device& device, int64_t width, int64_t chosen, bool replacement)
      : offsets_{iota(device, width + 1)},
        replacement_(replacement),
        bits_(std::bit_width<std::uint64_t>(width + chosen)) {
    while (std::ssize(offsets_) < chosen) offsets_.push_back(prefix_sums(offsets_.back(), {}));
    if (chosen == 2 && width > kWidestPairTable) return;
    const auto keep = [](const Buffer& table) {
      return defined_later(
          SERRATE_INT64, table.length(), {table}, [table] { return table; }, "keep");
    };
    // Sequences that end in t are a run that starts at offsets[t]; the rank in that run names the shorter sequence.
    Buffer rest = iota(device, count_exactly(width, chosen));
    // As many distances as fit share a word, and so a look-up.
    Buffer word;
    for (int64_t level = chosen - 1, used = 0; level >= 0; --level) {
      const Length total = count_exactly(width, level + 1);
      const Buffer distance = level == 0 ? rest + 1 : to_distance(gather(list_of(offsets_[level], total), rest), level);
      word = used == 0 ? distance : word | distance << used;
      used += bits_;
      if (level == 0 || used + bits_ > kWordBits) {
        tables_.push_back(chosen == 1 ? word : keep(word));
        used = 0;
      }
      if (level > 0) rest = gather(rank_of(offsets_[level], total), rest);
      if (level > 1) rest = keep(rest);
    }
  }

  /// For each width, how many sequences there are.
  const Buffer& counts() const { return offsets_.back(); }

  /// For each item of the combinations with these numbers, how far before its list's end it is.
  std::vector<Buffer> distances(const Buffer& sequence) const {
    std::vector<Buffer> found;
    for (const Buffer& table : tables_) {
      const Buffer word = gather(table, sequence);
      for (int64_t used = 0; used + bits_ <= kWordBits && found.size() < offsets_.size(); used += bits_) {
        const bool is_highest = used + 2 * bits_ > kWordBits || found.size() + 1 == offsets_.size();
        const Buffer shifted = used == 0 ? word : word >> used;
        found.push_back(is_highest ? shifted : shifted & ((int64_t{1} << bits_) - 1));
      }
    }
    if (!found.empty()) return found;
    // Run t of the pairs starts at t (t + 1) / 2. The root is at most one out.
    const auto start_of = [](const Buffer& run) { return ((run + 1) >> 1) * (run | 1); };
    const Buffer root = compute(SERRATE_OP_SQRT, convert(sequence, SERRATE_FLOAT64) * 2.0);
    const Buffer estimate = convert(root, SERRATE_INT64);
    const Buffer run = estimate - convert(start_of(estimate) > sequence, SERRATE_INT64);
    return {to_distance(run, 1), sequence - start_of(run) + 1};
  }

 private:
  // Beyond this the tables would leave the caches, and soon the memory.
  static constexpr int64_t kWidestPairTable = 512;
  static constexpr int64_t kWordBits = 63;

  Buffer to_distance(const Buffer& numbers, int64_t level) const { return numbers + (replacement_ ? 1 : level + 1); }

  std::vector<Buffer> offsets_;
  bool replacement_;
  int64_t bits_;
  std::vector<Buffer> tables_;
};

// Tuples repeat their members. So the items of scattered lists get positions of their own, at which the compiler can
// keep a value for the selected items alone.
List gathered(const List& list) { return list.lists->is_scattered() ? packed(list) : list; }

Array combine(std::string_view name, const Array& x, int64_t n, const CombinationOptions& options, bool as_ranks) {
  const Call call(name, x);
  if (n < 1 || n > kMostChosen)
    call.fail(ErrorKind::value, fmt::format("n must be from 1 to {}, not {}", kMostChosen, n));
  const Parameters parameters = record_parameters(call, options.record, n);
  return at_lists(call, call.array(), options.axis, [&](const Content& content, const Place&) {
    if (content.is_string()) call.fail(ErrorKind::type, "it does not apply to the bytes of strings");
    const List list = as_ranks ? *content.list() : gathered(*content.list());
    const Lists& source = *list.lists;
    const int64_t reserved = options.replacement ? 0 : n - 1;
    const int64_t longest = source.size() ? *source.size() : item(reduce(SERRATE_REDUCE_MAX, source.counts()), 0).get();
    const int64_t width = std::max(longest, reserved) - reserved;
    const double most = count_sequences(width, n);
    if (most >= kMostResults) fail_overflow(call);

    const Sequences sequences(call.device(), width, n, options.replacement);
    const Buffer counts = gather(sequences.counts(), greater(source.counts() - reserved, 0));
    require_countable(call, convert(counts, SERRATE_FLOAT64), most * static_cast<double>(source.count().get()));
    const ListsPtr lists = source.size() ? Lists::regular(call.device(), count_exactly(width, n), source.count())
                                         : Lists::from_counts(counts);
    lists->inherit_blanks(source);

    const Buffer sequence = lists->spread(lists->stops()) - 1 - iota(call.device(), lists->total());
    const Buffer end = lists->spread(as_ranks ? source.counts() : source.stops());
    Contents fields;
    for (const Buffer& distance : sequences.distances(sequence)) {
      const Buffer index = end - distance;
      fields.push_back(as_ranks ? fitted(make_numbers(index), lists, list.lists) : take(list.content, index));
    }
    return make_list(lists, make_record(call.device(), lists->total(), fields, options.record.fields, parameters),
                     content.parameters());
  });
}

// At least the sum of the lists' counts.
double most_items(const List& list) {
  if (list.lists->is_packed()) return static_cast<double>(list.lists->total().get());
  return static_cast<double>(list.lists->count().get()) *
         static_cast<double>(list.content.length().known().value_or(INT64_MAX));
}

// The product of lists with equal counts of rows. A new level of lists begins after each input in `nested`.
// As in Awkward, a missing list is missing in the level that its input begins, and otherwise has no items.
Content multiply_lists(const Call& call, const Contents& given, const CartesianOptions& options, bool as_ranks,
                       bool is_whole) {
  Contents inputs;
  std::vector<Buffer> valid;
  std::vector<Buffer> counts;
  std::vector<Buffer> index;
  Buffer row = iota(call.device(), given[0].length());
  for (const Content& input : given) {
    inputs.push_back(without_option(input));
    valid.push_back(validity(input));
    const Lists& lists = *inputs.back().list()->lists;
    // Only a regular list has items where it is missing.
    const bool has_dead = valid.back() && lists.size();
    counts.push_back(has_dead ? lists.irregular()->blank(valid.back())->counts() : lists.counts());
    index.push_back(as_ranks ? filled_like(counts.back(), 0.0) : lists.starts());
  }
  std::vector<ListsPtr> levels;
  std::vector<Buffer> level_masks;
  // A sum of products is at most the product of the sums.
  double bound = 1;
  for (std::size_t first = 0, last = 0; first < inputs.size(); first = ++last) {
    while (last + 1 < inputs.size() && std::count(options.nested.begin(), options.nested.end(), last) == 0) ++last;
    Buffer product = filled_like(counts[first], 1.0);
    Buffer estimate = convert(product, SERRATE_FLOAT64);
    Length size = 1;
    bool is_regular = is_whole || first == last;
    for (std::size_t k = first; k <= last; ++k) {
      const List& list = *inputs[k].list();
      product = product * counts[k];
      estimate = estimate * convert(counts[k], SERRATE_FLOAT64);
      bound *= most_items(list);
      is_regular = is_regular && list.lists->size();
      if (is_regular) size = size * list.lists->size().value_or(0);
    }
    // A level of the first input alone is that input's own lists.
    const ListsPtr& leading = inputs[0].list()->lists;
    const bool is_leading = last == 0 && !is_regular && leading->is_packed();
    if (!is_leading) require_countable(call, estimate, bound);
    const ListsPtr lists = is_leading   ? leading
                           : is_regular ? Lists::regular(call.device(), size.get(), product.length())
                                        : Lists::from_counts(product);
    level_masks.push_back(valid[first]);
    for (Buffer& buffer : valid) buffer = buffer ? lists->spread(buffer) : buffer;
    for (Buffer& buffer : counts) buffer = lists->spread(buffer);
    for (Buffer& buffer : index) buffer = lists->spread(buffer);
    row = lists->spread(row);
    Buffer rest = lists->ranks();
    for (std::size_t k = last; k > first; --k) {
      const Buffer quotient = rest / counts[k];
      index[k] = index[k] + (rest - quotient * counts[k]);
      rest = quotient;
    }
    index[first] = is_leading && !as_ranks ? iota(call.device(), lists->total()) : index[first] + rest;
    levels.push_back(lists);
  }
  Contents fields;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const List& list = *inputs[k].list();
    if (as_ranks) {
      const Content ranks = make_numbers(index[k]);
      fields.push_back(levels.size() == 1 ? fitted(ranks, levels[0], list.lists) : ranks);
    } else {
      const bool has_offsets = list.lists->is_packed() && !list.lists->buffers().empty();
      fields.push_back(take(list.content, has_offsets ? within(index[k], list.lists->offsets(), row) : index[k]));
    }
  }
  Content result = make_record(call.device(), levels.back()->total(), fields, options.record.fields,
                               record_parameters(call, options.record, inputs.size()));
  for (std::size_t level = levels.size(); level-- > 0;) {
    const Buffer& mask = level_masks[level];
    result = make_list(levels[level], result);
    result = make_option(mask, mask && !levels[level]->size() ? assume_blank(result, mask) : result);
  }
  return result;
}

Array multiply(std::string_view name, const std::vector<Array>& arrays, const CartesianOptions& options,
               bool as_ranks) {
  const Call call(name, arrays);
  if (arrays.empty()) call.fail(ErrorKind::value, "it needs at least one array");
  const auto axis = resolve_axis(call.array(), options.axis);
  for (std::size_t k = 0; k < call.size(); ++k) {
    if (!axis || *axis < 0 || resolve_axis(call.array(k), options.axis) != axis) fail_axis(call, call[k], options.axis);
  }
  const auto lacks_axis = [&](const Content& content) { return content.most_depth() <= *axis; };
  if (std::all_of(call.contents().begin(), call.contents().end(), lacks_axis)) fail_axis(call, call[0], options.axis);
  for (const int64_t after : options.nested) {
    if (after < 0 || after + 1 >= std::ssize(arrays))
      call.fail(ErrorKind::value, "nested can name any array but the last");
  }
  if (axis == 0) {
    Contents wholes;
    for (const Content& content : call.contents()) wholes.push_back(make_regular(content, content.length().get(), 1));
    return unwrap_item(multiply_lists(call, wholes, options, as_ranks, true));
  }
  const auto action = [&](Contents inputs, const Place& place) -> Contents {
    const auto is_item = [](const Content& input) { return input.most_depth() == 1; };
    if (std::all_of(inputs.begin(), inputs.end(), is_item)) fail_axis(call, call[0], options.axis);
    // An array that lacks the axis has one item in each list.
    for (Content& input : inputs) {
      if (place.depth != axis || !is_item(input)) continue;
      input = make_option(validity(input), make_regular(without_option(input), 1, input.length()));
    }
    const auto is_list = [](const Content& input) { return without_option(input).list() != nullptr; };
    if (place.depth != axis || !std::all_of(inputs.begin(), inputs.end(), is_list)) return {};
    return {multiply_lists(call, inputs, options, as_ranks, false)};
  };
  return wrap(Broadcast{.action = action, .right = false}.run(call)[0]);
}

}  // namespace

Array combinations(const Array& x, int64_t n, const CombinationOptions& options) {
  return combine("combinations", x, n, options, false);
}

Array argcombinations(const Array& x, int64_t n, const CombinationOptions& options) {
  return combine("argcombinations", x, n, options, true);
}

Array cartesian(const std::vector<Array>& arrays, const CartesianOptions& options) {
  return multiply("cartesian", arrays, options, false);
}

Array argcartesian(const std::vector<Array>& arrays, const CartesianOptions& options) {
  return multiply("argcartesian", arrays, options, true);
}

namespace {

Operation choosing(std::string_view name, Array (*function)(const Array&, std::int64_t, const CombinationOptions&),
                   std::string summary, Example example) {
  const auto call = [function](const Arguments& a) {
    const RecordOptions record = record_options(a, a.get<std::optional<std::vector<std::string>>>("fields"));
    return Object{function(a.get<Array>("array"), a.get<std::int64_t>("n"),
                           {record, a.get<bool>("replacement"), a.get<std::int64_t>("axis")})};
  };
  return {.name = name,
          .parameters = {{"array", kRows}, {"n", kInteger}},
          .keywords = {{"replacement", kFlag, false},
                       {"axis", kInteger, 1},
                       {"fields", kTexts, kNone},
                       kParameters,
                       {"with_name", kText, kNone}},
          .summary = std::move(summary),
          .example = std::move(example),
          .rows = kAlongAxis,
          .call = call};
}

// The argument `nested` lists positions or field names. True stands for all but the last.
std::vector<std::int64_t> nested_after(const Arguments& a, const RecordOptions& record, std::size_t arrays) {
  std::vector<std::int64_t> nested;
  if (const auto* listed = a["nested"].get_if<Object::Sequence>()) {
    const auto& names = record.fields;
    for (const Object& entry : listed->items) {
      nested.push_back(names ? std::ranges::find(*names, entry.to_text()) - names->begin() : entry.to_integer());
    }
  } else if (a.get<std::optional<bool>>("nested").value_or(false)) {
    for (std::size_t k = 1; k < arrays; ++k) nested.push_back(std::ssize(nested));
  }
  return nested;
}

Operation multiplying(std::string_view name, Array (*function)(const std::vector<Array>&, const CartesianOptions&),
                      std::string summary, Example example) {
  const auto call = [function](const Arguments& a) {
    auto [arrays, record] = named_arrays(a);
    return Object{function(arrays, {record, a.get<std::int64_t>("axis"), nested_after(a, record, arrays.size())})};
  };
  return {.name = name,
          .parameters = {{"arrays", kRowsList}, {"axis", kInteger, 1}},
          .keywords = {{"nested", kOther, kNone, "bool | Sequence[int] | Sequence[str]"},
                       kParameters,
                       {"with_name", kText, kNone}},
          .summary = std::move(summary),
          .example = std::move(example),
          .rows = kAlongAxis,
          .call = call};
}

const Declare kOperations{
    "Combinatorics",
    {
        choosing("combinations", combinations,
                 "Each choice of `n` items from each list, as tuples or, with `fields`, records.",
                 {"sr.combinations([[3, 1, 2], [], [5, 4]], 2)", "[[(3, 1), (3, 2), (1, 2)], [], [(5, 4)]]"}),
        choosing("argcombinations", argcombinations, "As `combinations`, giving the items' positions.",
                 {"sr.argcombinations([[3, 1, 2], [], [5, 4]], 3)", "[[(0, 1, 2)], [], []]"}),
        multiplying("cartesian", cartesian,
                    "Each way to take one item from each array's list, as tuples or, from a dict, records.",
                    {"sr.cartesian([[[5, 4]], [[0, 1]]], nested=True)", "[[[(5, 0), (5, 1)], [(4, 0), (4, 1)]]]"}),
        multiplying("argcartesian", argcartesian, "As `cartesian`, giving the items' positions.",
                    {"sr.argcartesian({'a': [[5, 4]], 'b': [[7]]})", "[[{'a': 0, 'b': 0}, {'a': 1, 'b': 0}]]"}),
    }};

}  // namespace
}  // namespace serrate
