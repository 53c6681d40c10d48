// Converting an array to a type that is given as text.
#include <fmt/format.h>

#include <algorithm>
#include <serrate/types.hpp>

#include "base/text.hpp"
#include "layout/datashape.hpp"
#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/table/operation.hpp"
#include "ops/traverse.hpp"
#include "ops/types/decimal.hpp"
#include "ops/types/exact.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

using std::int64_t;

// An array of no items, which puts the type into the layout's own form.
Content empty_array(const Call& call, const Datashape& type) {
  using Kind = Datashape::Kind;
  Device& device = call.device();
  const Length length = 0;
  Contents children;
  for (const Datashape& child : type.children) children.push_back(empty_array(call, child));
  switch (type.kind) {
    case Kind::unknown:
      return make_unknown(device, length);
    case Kind::numbers:
      return make_primitive(as_numbers(make_unknown(device, length), type.dtype).value_or(Primitive{}),
                            type.parameters);
    case Kind::list: {
      const ListsPtr lists = Lists::regular(device, type.size.value_or(0), length);
      return make_list(type.size ? lists : lists->irregular(), children[0], type.parameters);
    }
    case Kind::record:
      return make_record(device, length, std::move(children), type.names, type.parameters);
    case Kind::option:
      return make_option(bools(device, false, length), children[0], type.parameters);
    case Kind::choice:
      break;
  }
  if (children.size() < 2 || std::ranges::any_of(children, &Content::as_union)) {
    call.fail(ErrorKind::type, "a union needs two or more types, none of which is a union");
  }
  return make_union(filled(device, 0, length), std::move(children), type.parameters);
}

// Items of the type that are missing if it is an option, and otherwise dead.
Content dead_items(const Content& type, const Length& length) {
  Content items = make_unknown(type.device(), length);
  if (type.unknown() != nullptr) return items;
  if (const Primitive* numbers = type.primitive()) {
    return make_primitive(as_numbers(items, numbers->dtype).value_or(Primitive{}), type.parameters());
  }
  if (const List* list = type.list()) {
    const ListsPtr lists = Lists::regular(type.device(), list->lists->size().value_or(0), length);
    return make_list(list->lists->size() ? lists : lists->irregular(), dead_items(list->content, lists->total()),
                     type.parameters());
  }
  Contents children;
  for (const Content& child : type.children()) children.push_back(dead_items(child, length));
  if (type.record() != nullptr) return with_fields(type, length, std::move(children));
  if (type.option() != nullptr) return make_option(bools(type.device(), false, length), children[0], type.parameters());
  return make_union(filled(type.device(), 0, length), std::move(children), type.parameters());
}

// Whatever the order of fields and branches, and the parameters that make no different type.
bool is_same_type(const Content& a, const Content& b) {
  if (!a.parameters().same_kind(b.parameters()) || a.children().size() != b.children().size()) return false;
  if (a.primitive() != nullptr && b.primitive() != nullptr) return a.primitive()->dtype == b.primitive()->dtype;
  if (a.record() != nullptr && b.record() != nullptr) {
    const Record &x = *a.record(), &y = *b.record();
    return x.is_tuple == y.is_tuple && std::ranges::all_of(x.names, [&](const std::string& name) {
             return y.find(name) && is_same_type(x.fields[x.index(name)], y.fields[y.index(name)]);
           });
  }
  const bool are_lists = a.list() != nullptr && b.list() != nullptr;
  const bool are_alike = are_lists ? a.list()->lists->size() == b.list()->lists->size()
                                   : (a.option() != nullptr && b.option() != nullptr) ||
                                         (a.as_union() != nullptr && b.as_union() != nullptr) ||
                                         (a.unknown() != nullptr && b.unknown() != nullptr);
  return are_alike && std::ranges::all_of(a.children(), [&b](const Content& x) {
           return std::ranges::any_of(b.children(), [&x](const Content& y) { return is_same_type(x, y); });
         });
}

// In each function, `type` is an array of no items in the wanted type.
class Enforcer {
 public:
  explicit Enforcer(const Call& call) : call_(call) {}

  Content enforce(const Content& content, const Content& type, const Place& place) const {
    require_supported(content);
    if (content.unknown() != nullptr) return dead_items(type, content.length());
    const Buffer valid = validity(content);
    if (validity(type)) return to_option(content, type, place);
    if (valid) {
      // A type that cannot fit is reported before the data.
      Content result = enforce(without_option(content), type, place.only(valid));
      if (const auto bad = place.first(~valid)) {
        call_.fail(ErrorKind::value,
                   fmt::format("{} is missing, which {} does not allow", place.describe(*bad), type_of(type)));
      }
      return result;
    }
    if (type.as_union() != nullptr) return to_union(content, type, place);
    if (content.as_union() != nullptr) return from_union(content, type, place);
    if (const auto wanted = decimal_type(type)) {
      if (!exact_type(content)) refuse(content, type);
      return convert_decimals(content, *wanted, place);
    }
    if (decimal_type(content)) {
      if (type.primitive() == nullptr) refuse(content, type);
      return make_primitive(decimals_as(content, type.primitive()->dtype), type.parameters());
    }
    if (content.list() != nullptr && type.list() != nullptr) return to_list(content, type, place);
    if (content.record() != nullptr && type.record() != nullptr) return to_record(content, type, place);
    if (content.primitive() == nullptr || type.primitive() == nullptr) refuse(content, type);
    const Primitive& numbers = *content.primitive();
    const Dtype& dtype = type.primitive()->dtype;
    const bool changes_unit = dtype.is_time() && dtype.family == numbers.dtype.family && dtype != numbers.dtype;
    return make_primitive(changes_unit ? convert_exactly(numbers, dtype, place) : convert(numbers, dtype),
                          type.parameters());
  }

 private:
  Content to_option(const Content& content, const Content& type, const Place& place) const {
    const Content wanted = without_option(type);
    if (wanted.unknown() != nullptr) return dead_items(type, content.length());
    const Buffer given = validity(content);
    const Buffer valid = given ? given : bools(call_.device(), true, content.length());
    const Content items = enforce(without_option(content), wanted, place.only(given));
    if (type.option() != nullptr) return make_option(valid, items, type.parameters());
    Contents branches;
    for (const Content& branch : type.children()) {
      branches.push_back(make_option(valid, items.children()[branches.size()], branch.parameters()));
    }
    return make_union(choose(valid, items.as_union()->tags, 0), std::move(branches), type.parameters());
  }

  Content to_list(const Content& content, const Content& type, const Place& place) const {
    const std::optional<int64_t>&given = content.list()->lists->size(), &wanted = type.list()->lists->size();
    if (given && wanted && given != wanted) refuse(content, type);
    const List list = wanted && !given ? as_regular(*content.list(), *wanted, place) : packed(*content.list());
    const Content items = enforce(list.content, type.list()->content, place.inside(list.lists));
    return make_list(wanted ? list.lists : list.lists->irregular(), items, type.parameters());
  }

  List as_regular(const List& list, int64_t size, const Place& place) const {
    const Buffer counts = list.lists->counts();
    if (const auto bad = place.first(differs(counts, size))) {
      call_.fail(ErrorKind::value, fmt::format("{} has {}, not {}", place.describe(*bad),
                                               counted(item(counts, *bad).get(), "item"), size));
    }
    const ListsPtr lists = Lists::regular(call_.device(), size, list.lists->count());
    return {lists,
            take_live(list.content, lists->spread(list.lists->starts()) + lists->ranks(), lists->spread(place.live))};
  }

  Content to_record(const Content& content, const Content& type, const Place& place) const {
    const Record &given = *content.record(), &wanted = *type.record();
    if (given.is_tuple != wanted.is_tuple) refuse(content, type);
    Contents fields;
    for (const std::string& name : wanted.names) {
      const Content& field = wanted.fields[fields.size()];
      const auto found = given.find(name);
      if (!found && !validity(field)) {
        call_.fail(ErrorKind::type,
                   "a new field must have an option type, and there is no field " + not_among(name, given.names));
      }
      fields.push_back(found ? enforce(given.fields[*found], field, place) : dead_items(field, content.length()));
    }
    return with_fields(type, content.length(), std::move(fields));
  }

  // Branches are paired by type. If one of each is left over, that one is converted.
  Content to_union(const Content& content, const Content& type, const Place& place) const {
    const Union* node = content.as_union();
    const Union given = node != nullptr ? *node : Union{filled(call_.device(), 0, content.length()), {content}};
    const std::span<const Content> wanted = type.children();
    std::vector<std::optional<std::size_t>> sources(wanted.size());
    std::vector<std::size_t> unpaired;
    for (std::size_t k = 0; k < given.branches.size(); ++k) {
      std::size_t j = 0;
      while (j < wanted.size() && (sources[j] || !is_same_type(given.branches[k], wanted[j]))) ++j;
      if (j < wanted.size()) {
        sources[j] = k;
      } else {
        unpaired.push_back(k);
      }
    }
    const auto vacant = std::ranges::find_if(sources, std::logical_not());
    if (!unpaired.empty() && vacant != sources.end()) {
      if (unpaired.size() > 1 || given.branches.size() != wanted.size()) refuse(content, type);
      *vacant = unpaired[0];
      unpaired.clear();
    }
    for (const std::size_t k : unpaired) require_unused(given, k, type, place);

    Buffer tags = filled(call_.device(), 0, content.length());
    Contents branches;
    for (const std::optional<std::size_t>& source : sources) {
      const Content& branch = wanted[branches.size()];
      if (source) tags = choose(given.is_branch(*source), std::ssize(branches), tags);
      branches.push_back(source ? enforce(given.branches[*source], branch, place.only(given.is_branch(*source)))
                                : dead_items(branch, content.length()));
    }
    return make_union(tags, std::move(branches), type.parameters());
  }

  // A branch that cannot be converted must have no items.
  Content from_union(const Content& content, const Content& type, const Place& place) const {
    const Union& node = *content.as_union();
    const Buffer rows = iota(call_.device(), content.length());
    Buffer index = rows;
    Contents parts;
    std::vector<std::size_t> unfit;
    for (std::size_t k = 0; k < node.branches.size(); ++k) {
      try {
        parts.push_back(enforce(node.branches[k], type, place.only(node.is_branch(k))));
        index = select(node.is_branch(k), rows + content.length() * (std::ssize(parts) - 1), index);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::type) throw;
        unfit.push_back(k);
      }
    }
    if (parts.empty()) refuse(content, type);
    for (const std::size_t k : unfit) require_unused(node, k, type, place);
    return parts.size() == 1 ? parts[0] : take(join_of_one_type(parts), index);
  }

  void require_unused(const Union& node, std::size_t branch, const Content& type, const Place& place) const {
    if (const auto bad = place.first(node.is_branch(branch))) {
      call_.fail(ErrorKind::value, fmt::format("{} is of type {}, which cannot become {}", place.describe(*bad),
                                               type_of(node.branches[branch]), type_of(type)));
    }
  }

  [[noreturn]] void refuse(const Content& content, const Content& type) const {
    call_.fail(ErrorKind::type, fmt::format("{} cannot become {}", type_of(content), type_of(type)));
  }

  const Call& call_;
};

}  // namespace

Array enforce_type(const Array& x, const std::string& type) {
  const Call call("enforce_type", x);
  return call.result(Enforcer(call).enforce(call[0], empty_array(call, parse_datashape(type)), {}));
}

namespace {

const Declare kOperations{
    "Types and parameters",
    {{.name = "enforce_type",
      .parameters = {{"array", kRows}, {"type", kText}},
      .returns = kLikeItsInput,
      .summary = "Converts the items to a type, which is written without the array's length.",
      .example = {"sr.enforce_type([{'n': 1}], '{n: float32, s: ?string}')", "[{'n': 1.0, 's': None}]"},
      .rows = kEachRow,
      .call = calls(enforce_type)}}};

}  // namespace
}  // namespace serrate
