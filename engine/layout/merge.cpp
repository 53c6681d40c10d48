#include "layout/merge.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "layout/logical/decimal.hpp"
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

// Items of `chosen` where the mask is true and of `otherwise` elsewhere. The two are mergeable.
Content interleave(const Buffer& mask, const Content& chosen, const Content& otherwise, bool merge_bool) {
  const Contents parts{otherwise, chosen};
  const auto is_flat = [](const Content& part) { return part.primitive() != nullptr && !part.primitive()->imaginary; };
  if (is_flat(chosen) && is_flat(otherwise)) {
    const Dtype dtype = common_dtype(parts);
    return make_primitive({dtype, select(mask, numbers_as(chosen, dtype).data, numbers_as(otherwise, dtype).data)},
                          shared_parameters(parts, is_flat));
  }
  const Buffer index = iota(mask.device(), mask.length());
  return take(merge_alike(parts, merging(merge_bool)), select(mask, index + otherwise.length(), index));
}

Content merge_groups(const Contents& parts, bool merge_bool, const Fits& fits,
                     const std::function<Content(Contents)>& merge_group) {
  if (parts.size() == 1) return parts[0];
  Device& device = parts[0].device();
  Groups groups(fits);
  std::vector<Buffer> tags;
  // For each part, the group and content of each of its types.
  std::vector<std::vector<std::pair<int64_t, Content>>> members(parts.size());
  for (std::size_t p = 0; p < parts.size(); ++p) {
    const Union* given = parts[p].as_union();
    const Content part = given == nullptr ? parts[p] : unite(given->tags, given->branches, merge_bool);
    const Union* node = part.as_union();
    const std::span<const Content> types = node == nullptr ? std::span(&part, 1) : node->branches;
    for (std::size_t k = 0; k < types.size(); ++k) {
      const int64_t group = types[k].unknown() != nullptr ? 0 : groups.add(types[k]);
      members[p].emplace_back(group, types[k]);
      if (k == 0) {
        tags.push_back(filled(device, SERRATE_INT8, group, part.length()));
      } else {
        tags.back() = choose(node->is_branch(k), group, tags.back());
      }
    }
  }
  Contents branches;
  for (int64_t group = 0; group < std::max<int64_t>(groups.count(), 1); ++group) {
    Contents pieces;
    for (std::size_t p = 0; p < parts.size(); ++p) {
      pieces.push_back(make_unknown(device, parts[p].length()));
      for (const auto& [owner, content] : members[p]) {
        if (owner == group) pieces.back() = content;
      }
    }
    branches.push_back(merge_group(std::move(pieces)));
  }
  if (branches.size() == 1) return branches[0];
  return make_union(join(tags), std::move(branches),
                    shared_parameters(parts, [](const Content& part) { return part.as_union() != nullptr; }));
}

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
  Groups groups(mergeable(merge_bool));
  Contents merged;
  Buffer new_tags = filled(tags.device(), SERRATE_INT8, 0, tags.length());
  Parameters all_parameters;
  const auto add = [&](const Buffer& here, const Content& content) {
    const int64_t group = groups.add(content);
    if (group == std::ssize(merged)) {
      merged.push_back(content);
    } else {
      merged[group] = interleave(here, content, merged[group], merge_bool);
    }
    new_tags = choose(here, group, new_tags);
  };
  for (std::size_t k = 0; k < branches.size(); ++k) {
    const Buffer here = equal(tags, static_cast<int64_t>(k));
    const Union* inner = branches[k].as_union();
    if (inner == nullptr) {
      add(here, branches[k]);
      continue;
    }
    all_parameters = all_parameters.updated(branches[k].parameters());
    for (std::size_t j = 0; j < inner->branches.size(); ++j) add(here & inner->is_branch(j), inner->branches[j]);
  }
  all_parameters = all_parameters.updated(parameters);
  if (merged.size() == 1) return merged[0].with_parameters(merged[0].parameters().updated(all_parameters));
  return make_union(new_tags, std::move(merged), std::move(all_parameters));
}

}  // namespace serrate
