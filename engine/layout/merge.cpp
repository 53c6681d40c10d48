#include "layout/merge.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "layout/logical/decimal.hpp"
#include "layout/packing/branches.hpp"
#include "layout/take.hpp"
#include "layout/time.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/running_total.hpp"

namespace serrate {
namespace {

using Contents = std::vector<Content>;
using std::int64_t;
// What puts together the contents of lists, or the field of records that has this name.
using Below = std::function<Content(const Contents&, const std::string&)>;

using Fits = std::function<bool(const Content&, const Content&)>;

Fits mergeable(bool merge_bool) {
  return [merge_bool](const Content& a, const Content& b) { return are_mergeable(a, b, merge_bool); };
}

Below merging(bool merge_bool) {
  return [merge_bool](const Contents& parts, const std::string&) { return merge(parts, merge_bool); };
}

// Sorts contents into groups whose members are all mergeable with each other.
class Groups {
 public:
  explicit Groups(Fits fits) : fits_(std::move(fits)) {}

  int64_t add(const Content& content) {
    const auto fits = [&](const Contents& group) {
      return std::all_of(group.begin(), group.end(), [&](const Content& member) { return fits_(member, content); });
    };
    const int64_t index = std::find_if(groups_.begin(), groups_.end(), fits) - groups_.begin();
    if (index == count()) groups_.emplace_back();
    // One member of each type is enough to compare with, which keeps many parts linear.
    if (std::string type = type_of(content); std::find(types_.begin(), types_.end(), type) == types_.end()) {
      types_.push_back(std::move(type));
      groups_[index].push_back(content);
    }
    return index;
  }

  int64_t count() const { return std::ssize(groups_); }

 private:
  Fits fits_;
  std::vector<Contents> groups_;
  std::vector<std::string> types_;
};

Length total_length(const Contents& parts) {
  RunningTotal total;
  for (const Content& part : parts) total.add(part.length());
  return total.get();
}

// What the parts that pass the test agree on.
template <class Test>
Parameters shared_parameters(const Contents& parts, const Test& counts) {
  std::optional<Parameters> shared;
  for (const Content& part : parts) {
    if (counts(part)) shared = shared ? shared->shared_with(part.parameters()) : part.parameters();
  }
  return shared.value_or(Parameters{});
}

Dtype common_dtype(const Contents& parts) {
  std::optional<Dtype> dtype;
  for (const Content& part : parts) {
    if (const Primitive* numbers = part.primitive()) dtype = dtype ? promote(*dtype, numbers->dtype) : numbers->dtype;
  }
  return dtype.value_or(Dtype());
}

Primitive numbers_as(const Content& part, const Dtype& dtype) {
  return convert(as_numbers(part, dtype).value_or(Primitive{}), dtype);
}

Content merge_numbers(const Contents& parts) {
  const Dtype dtype = common_dtype(parts);
  std::vector<Buffer> data;
  std::vector<Buffer> imaginary;
  for (const Content& part : parts) {
    const Primitive numbers = numbers_as(part, dtype);
    data.push_back(numbers.data);
    imaginary.push_back(numbers.imaginary);
  }
  return make_primitive({dtype, join(data), dtype.is_complex() ? join(imaginary) : Buffer()});
}

Content merge_lists(const Contents& parts, const Content& first, const Below& below) {
  Device& device = first.device();
  const std::optional<int64_t>& given = first.list()->lists->size();
  const bool is_regular = given && std::all_of(parts.begin(), parts.end(), [&given](const Content& part) {
                            return part.list() == nullptr || part.list()->lists->size() == given;
                          });
  const int64_t size = is_regular ? *given : 0;
  Contents contents;
  std::vector<Buffer> starts;
  std::vector<Buffer> stops;
  RunningTotal before;
  for (const Content& part : parts) {
    if (part.list() == nullptr) {
      contents.push_back(make_unknown(device, part.length() * size));
      starts.push_back(filled(device, 0, part.length()));
      stops.push_back(starts.back());
      continue;
    }
    const List list = packed(*part.list());
    contents.push_back(list.content);
    starts.push_back(list.lists->starts() + before.get());
    stops.push_back(list.lists->stops() + before.get());
    before.add(list.lists->total());
  }
  const Content content = below(contents, {});
  if (is_regular) return make_regular(content, size, total_length(parts));
  return make_list(Lists::scattered(join(starts), join(stops)), content);
}

// Takes time in proportion to the fields that the parts have, since the parts between two with a field count as one.
Content merge_records(const Contents& parts, const Content& first, const Below& below) {
  Device& device = first.device();
  std::vector<std::string> names;
  std::map<std::string_view, std::size_t> numbers;
  struct Column {
    Contents pieces;
    std::size_t next_part = 0;
  };
  std::vector<Column> columns;
  std::vector<RunningTotal> starts(1);
  std::vector<std::size_t> records_before{0};
  const auto fill_up_to = [&](Column& column, std::size_t part) {
    const std::size_t from = std::exchange(column.next_part, part + 1);
    if (from == part) return;
    const Length length = from + 1 == part ? parts[from].length() : starts[part].get() - starts[from].get();
    const bool is_lacking = records_before[part] > records_before[from];
    column.pieces.push_back(
        make_option(is_lacking ? bools(device, false, length) : Buffer(), make_unknown(device, length)));
  };
  for (std::size_t p = 0; p < parts.size(); ++p) {
    const Record* record = parts[p].record();
    for (std::size_t k = 0; record != nullptr && k < record->names.size(); ++k) {
      const std::string& name = record->names[k];
      const std::size_t number =
          k < names.size() && names[k] == name ? k : numbers.emplace(name, names.size()).first->second;
      if (number == names.size()) names.push_back(name), columns.emplace_back();
      fill_up_to(columns[number], p);
      columns[number].pieces.push_back(record->fields[k]);
    }
    starts.emplace_back(starts.back()).add(parts[p].length());
    records_before.push_back(records_before.back() + (record != nullptr ? 1 : 0));
  }
  Contents fields;
  for (Column& column : columns) {
    fill_up_to(column, parts.size());
    fields.push_back(below(column.pieces, names[fields.size()]));
  }
  return make_record(device, starts.back().get(), std::move(fields),
                     first.record()->is_tuple ? std::nullopt : std::optional(names));
}

// The parts are mergeable and none is a union. Unknown ones are filler.
Content merge_alike(const Contents& parts, const Below& below) {
  Device& device = parts[0].device();
  const auto is_option = [](const Content& part) { return part.option() != nullptr; };
  if (std::any_of(parts.begin(), parts.end(), is_option)) {
    std::vector<Buffer> masks;
    Contents contents;
    for (const Content& part : parts) {
      masks.push_back(is_option(part) ? part.option()->valid : bools(device, true, part.length()));
      contents.push_back(without_option(part));
    }
    return make_option(join(masks), merge_alike(contents, below), shared_parameters(parts, is_option));
  }
  const auto is_typed = [](const Content& part) { return part.unknown() == nullptr; };
  const auto first = std::find_if(parts.begin(), parts.end(), is_typed);
  for (const Content& part : parts) {
    // A column that cannot be read stays so, and fails only when it is used.
    if (!is_typed(part) && !part.unknown()->refusal.empty()) {
      return make_unknown(device, total_length(parts), part.unknown()->refusal);
    }
  }
  if (first == parts.end()) return make_unknown(device, total_length(parts));
  const Content merged = first->primitive() != nullptr ? merge_numbers(parts)
                         : first->list() != nullptr    ? merge_lists(parts, *first, below)
                                                       : merge_records(parts, *first, below);
  return merged.with_parameters(shared_parameters(parts, is_typed));
}

bool is_flat(const Content& part) { return part.primitive() != nullptr && !part.primitive()->imaginary; }

// Items of `chosen` where the mask is true and of `otherwise` elsewhere. The two are mergeable.
Content interleave(const Buffer& mask, const Content& chosen, const Content& otherwise, bool merge_bool) {
  const Contents parts{otherwise, chosen};
  if (is_flat(chosen) && is_flat(otherwise)) {
    const Dtype dtype = common_dtype(parts);
    return make_primitive({dtype, select(mask, numbers_as(chosen, dtype).data, numbers_as(otherwise, dtype).data)},
                          shared_parameters(parts, is_flat));
  }
  const Buffer index = iota(mask.device(), mask.length());
  return take(merge_alike(parts, merging(merge_bool)), select(mask, index + otherwise.length(), index));
}

// One of the arrays that are put end to end.
struct Part {
  /// Null unless it is a union.
  Buffer tags;
  Contents types;
  /// The branch of the result that each type goes to.
  std::vector<int64_t> groups;
};

using MergeGroup = std::function<Content(Contents)>;

// Each branch has filler where the parts have other types.
Contents filled_branches(const std::vector<Part>& parts, int64_t count, const MergeGroup& merge_group) {
  Contents branches;
  for (int64_t group = 0; group < count; ++group) {
    Contents pieces;
    for (const Part& part : parts) {
      pieces.push_back(make_unknown(part.types[0].device(), part.types[0].length()));
      for (std::size_t k = 0; k < part.types.size(); ++k) {
        if (part.groups[k] == group) pieces.back() = part.types[k];
      }
    }
    branches.push_back(merge_group(std::move(pieces)));
  }
  return branches;
}

// Each branch is a take() from its own items.
Contents taken_branches(const std::vector<Part>& parts, int64_t count, const MergeGroup& merge_group) {
  Device& device = parts[0].types[0].device();
  std::vector<Contents> pieces(count);
  std::vector<RunningTotal> totals(count);
  const auto append = [&](int64_t group, const Content& items) {
    Length before = totals[group].get();
    pieces[group].push_back(items);
    totals[group].add(items.length());
    return before;
  };
  std::vector<Buffer> ranks;
  for (const Part& part : parts) {
    if (!part.tags) {
      ranks.push_back(iota(device, part.types[0].length()) + append(part.groups[0], part.types[0]));
      continue;
    }
    const RowsByTag rows(part.tags, part.types.size());
    std::vector<Buffer> befores;
    for (std::size_t k = 0; k < part.types.size(); ++k) {
      befores.push_back(filled(device, append(part.groups[k], rows.items_of(k, part.types[k])), 1));
    }
    ranks.push_back(rows.ranks() + gather(join(befores), convert(part.tags, SERRATE_INT64)));
  }
  const Buffer index = join(ranks);
  Contents branches;
  for (Contents& own : pieces) branches.push_back(take(merge_group(std::move(own)), index));
  return branches;
}

Content merge_groups(const Contents& contents, bool merge_bool, const Fits& fits, const MergeGroup& merge_group) {
  if (contents.size() == 1) return contents[0];
  Groups groups(fits);
  std::vector<Part> parts;
  std::vector<Buffer> tags;
  for (const Content& content : contents) {
    const Union* given = content.as_union();
    const Content united = given == nullptr ? content : unite(given->tags, given->branches, merge_bool);
    const Union* node = united.as_union();
    Part& part = parts.emplace_back(node == nullptr ? Part{{}, {united}} : Part{node->tags, node->branches});
    for (const Content& type : part.types) part.groups.push_back(type.unknown() != nullptr ? 0 : groups.add(type));
    tags.push_back(part.tags ? renumbered(part.tags, part.groups)
                             : filled(united.device(), SERRATE_INT8, part.groups[0], united.length()));
  }
  const int64_t count = std::max<int64_t>(groups.count(), 1);
  Contents branches =
      (std::cmp_greater(count, kMostWholeBranches) ? taken_branches : filled_branches)(parts, count, merge_group);
  if (branches.size() == 1) return branches[0];
  return make_union(join(tags), std::move(branches),
                    shared_parameters(contents, [](const Content& part) { return part.as_union() != nullptr; }));
}

// The branches of a union, with those of the unions among them in their place.
struct Members {
  Members(const Buffer& outer, const Contents& branches) {
    std::vector<int64_t> firsts;
    for (const Content& branch : branches) {
      firsts.push_back(std::ssize(types));
      const std::span<const Content> own = branch.as_union() == nullptr ? std::span(&branch, 1) : branch.children();
      types.insert(types.end(), own.begin(), own.end());
    }
    tags = types.size() == branches.size() ? outer : renumbered(outer, firsts, SERRATE_INT16);
    for (std::size_t k = 0; k < branches.size(); ++k) {
      const Union* inner = branches[k].as_union();
      if (inner == nullptr) continue;
      parameters = parameters.updated(branches[k].parameters());
      std::vector<int64_t> own(inner->branches.size());
      std::iota(own.begin(), own.end(), firsts[k]);
      tags = choose(equal(outer, static_cast<int64_t>(k)), renumbered(inner->tags, own, SERRATE_INT16), tags);
    }
  }

  // Choosing among those takes no memory, and less time than a sort.
  bool are_few_numbers(const std::vector<int64_t>& which) const {
    constexpr int kMostChoices = 16;
    int choices = 0;
    for (const int64_t k : which) {
      if (!is_flat(types[k])) return false;
      const auto word = types[k].primitive()->data.constant();
      if (!word || word != types[which[0]].primitive()->data.constant()) ++choices;
    }
    return choices <= kMostChoices;
  }

  // These members as one type, which is dead in the rows of others.
  Content merged(const std::vector<int64_t>& which, bool merge_bool) const {
    if (which.size() <= kMostWholeBranches || are_few_numbers(which)) {
      Content result = types[which[0]];
      for (const int64_t k : std::span(which).subspan(1))
        result = interleave(equal(tags, k), types[k], result, merge_bool);
      return result;
    }
    // The rows of other members come last, beyond the items.
    std::vector<int64_t> numbers(types.size(), std::ssize(which));
    for (int64_t k = 0; k < std::ssize(which); ++k) numbers[which[k]] = k;
    const RowsByTag rows(renumbered(tags, numbers, which.size() < INT8_MAX ? SERRATE_INT8 : SERRATE_INT16),
                         which.size());
    Contents pieces;
    for (const int64_t k : which) pieces.push_back(rows.items_of(pieces.size(), types[k]));
    return take(merge_alike(pieces, merging(merge_bool)), rows.places());
  }

  Contents types;
  Buffer tags;
  /// Of the inner unions.
  Parameters parameters;
};

bool are_of_one_kind(const Content& a, const Content& b) {
  const Content x = without_option(a), y = without_option(b);
  if (x.dimension() != nullptr && y.dimension() != nullptr) return true;
  if (decimal_type(x) && decimal_type(y)) return true;
  if (!x.parameters().same_kind(y.parameters())) return are_mergeable(x, y, false);
  if (x.record() != nullptr && y.record() != nullptr) {
    return x.record()->is_tuple == y.record()->is_tuple &&
           (!x.record()->is_tuple || x.record()->names == y.record()->names);
  }
  if (x.primitive() != nullptr && y.primitive() != nullptr && x.primitive()->dtype.is_time()) {
    const Dtype &one = x.primitive()->dtype, &other = y.primitive()->dtype;
    return one == other || (one.family == other.family && unit_for_both(one, other));
  }
  return are_mergeable(x, y, false);
}

}  // namespace

bool are_mergeable(const Content& a, const Content& b, bool merge_bool) {
  if (a.option() != nullptr) return are_mergeable(a.option()->content, b, merge_bool);
  if (b.option() != nullptr) return are_mergeable(a, b.option()->content, merge_bool);
  if (a.unknown() != nullptr || b.unknown() != nullptr || a.as_union() != nullptr || b.as_union() != nullptr) {
    return true;
  }
  if (!a.parameters().same_kind(b.parameters())) return false;
  if (a.primitive() != nullptr && b.primitive() != nullptr) {
    const Dtype& x = a.primitive()->dtype;
    const Dtype& y = b.primitive()->dtype;
    return x == y || (!x.is_time() && !y.is_time() && (merge_bool || x.is_bool() == y.is_bool()));
  }
  if (a.list() != nullptr && b.list() != nullptr)
    return are_mergeable(a.list()->content, b.list()->content, merge_bool);
  const Record* x = a.record();
  const Record* y = b.record();
  if (x == nullptr || y == nullptr || x->is_tuple != y->is_tuple || x->names.size() != y->names.size()) return false;
  for (std::size_t k = 0; k < x->names.size(); ++k) {
    const auto other = x->names[k] == y->names[k] ? k : y->find(x->names[k]);
    if (!other || !are_mergeable(x->fields[k], y->fields[*other], merge_bool)) return false;
  }
  return true;
}

Content merge(const Contents& parts, bool merge_bool) {
  return merge_groups(parts, merge_bool, mergeable(merge_bool),
                      [merge_bool](const Contents& group) { return merge_alike(group, merging(merge_bool)); });
}

Content merge_by_kind(const Contents& parts, const Widen& widen, const std::string& field) {
  const Below below = [&](const Contents& inner, const std::string& name) {
    return merge_by_kind(inner, widen, field.empty() || name.empty() ? field + name : field + '.' + name);
  };
  return merge_groups(parts, false, are_of_one_kind, [&](Contents group) {
    widen(group, field);
    return merge_alike(group, below);
  });
}

Content join_of_one_type(const Contents& parts) {
  if (parts.size() == 1) return parts[0];
  if (parts[0].as_union() == nullptr) {
    return merge_alike(parts, [](const Contents& inner, const std::string&) { return join_of_one_type(inner); });
  }
  std::vector<Buffer> tags;
  for (const Content& part : parts) tags.push_back(part.as_union()->tags);
  Contents branches;
  for (std::size_t k = 0; k < parts[0].children().size(); ++k) {
    Contents pieces;
    for (const Content& part : parts) pieces.push_back(part.as_union()->branches[k]);
    branches.push_back(join_of_one_type(pieces));
  }
  return make_union(join(tags), std::move(branches), parts[0].parameters());
}

Content unite(const Buffer& tags, const Contents& branches, bool merge_bool, const Parameters& parameters) {
  const Members members(tags, branches);
  Groups groups(mergeable(merge_bool));
  std::vector<int64_t> group_of;
  std::vector<std::vector<int64_t>> members_of;
  for (const Content& type : members.types) {
    const int64_t group = groups.add(type);
    members_of.resize(groups.count());
    members_of[group].push_back(std::ssize(group_of));
    group_of.push_back(group);
  }
  Contents merged;
  for (const std::vector<int64_t>& which : members_of) merged.push_back(members.merged(which, merge_bool));
  const Parameters all_parameters = members.parameters.updated(parameters);
  if (merged.size() == 1) return merged[0].with_parameters(merged[0].parameters().updated(all_parameters));
  return make_union(renumbered(members.tags, group_of), std::move(merged), all_parameters);
}

}  // namespace serrate
