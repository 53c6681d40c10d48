#include "ops/subscript.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "layout/host_content.hpp"
#include "layout/take.hpp"
#include "ops/records.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;
using FieldEntry = std::variant<std::string, Fields>;

[[noreturn]] void refuse(const std::string& message) { throw Error(ErrorKind::index, message); }

// Entries after a list of fields apply within each of them.
Content pick_fields(Content content, std::span<const FieldEntry> entries) {
  for (std::size_t k = 0; k < entries.size(); ++k) {
    if (const auto* several = std::get_if<Fields>(&entries[k])) {
      return project_fields(content, several->names,
                            [&](const Content& field) { return pick_fields(field, entries.subspan(k + 1)); });
    }
    content = project_field(content, std::get<std::string>(entries[k]));
  }
  return content;
}

void require_index_type(const Content& index) {
  Content leaf = without_option(index);
  while (leaf.dimension() != nullptr) leaf = without_option(leaf.list()->content);
  const auto numbers = as_numbers(leaf, SERRATE_INT64);
  if (!numbers || !(numbers->dtype.is_integer() || numbers->dtype.is_bool())) {
    throw Error(ErrorKind::type, "an index must hold integers or booleans, not " + type_of(index));
  }
}

// A mask of several dimensions stands for one array of positions in each.
void add_mask(const Buffer& mask, const Buffer& valid, const std::vector<int64_t>& shape, std::vector<Entry>& entries) {
  const Buffer kept = true_positions(valid ? mask | ~valid : mask);
  int64_t stride = mask.length().get();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    stride = shape[axis] == 0 ? 1 : stride / shape[axis];
    const Buffer index = axis == 0 ? kept / stride : kept / stride % shape[axis];
    entries.emplace_back(Positions{index, Selection(kept).from(valid), {kept.length().get()}, shape[axis]});
  }
}

void add_array(const Content& index, std::vector<Entry>& entries) {
  require_index_type(index);
  std::vector<int64_t> shape{index.length().get()};
  Content leaf = index;
  while (leaf.list() != nullptr && leaf.list()->lists->size()) {
    shape.push_back(leaf.list()->lists->size().value_or(0));
    leaf = Content(leaf.list()->content);
  }
  const auto numbers = as_numbers(without_option(leaf), SERRATE_INT64);
  if (!numbers || (shape.size() > 1 && leaf.option() != nullptr)) {
    entries.emplace_back(Ragged{index});
  } else if (numbers->dtype.is_bool()) {
    add_mask(numbers->data, validity(leaf), shape, entries);
  } else {
    entries.emplace_back(Positions{as_positions(numbers->data), validity(leaf), shape});
  }
}

// Gives all arrays of positions one shape, by NumPy's rule.
void broadcast_positions(const std::vector<Positions*>& arrays) {
  std::vector<int64_t> shape;
  for (const Positions* array : arrays) {
    if (array->shape.size() > shape.size()) shape.insert(shape.begin(), array->shape.size() - shape.size(), 1);
    for (std::size_t k = 1; k <= array->shape.size(); ++k) {
      int64_t& common = shape[shape.size() - k];
      const int64_t size = array->shape[array->shape.size() - k];
      if (size != 1 && common != 1 && size != common) {
        refuse(fmt::format("index arrays of {} and {} items cannot be read in step", common, size));
      }
      if (size != 1) common = size;
    }
  }
  Length total = 1;
  for (const int64_t size : shape) total = total * size;
  for (Positions* array : arrays) {
    if (array->shape == shape) continue;
    Buffer rest = iota(array->index.device(), total);
    Buffer source = filled_like(rest, 0.0);
    int64_t stride = 1;
    for (std::size_t k = 1; k <= array->shape.size(); ++k) {
      const int64_t size = array->shape[array->shape.size() - k];
      if (size != 1) source = source + rest % size * stride;
      rest = rest / shape[shape.size() - k];
      stride *= size;
    }
    array->index = gather(array->index, source);
    array->shape = shape;
  }
}

void check_together(std::vector<Entry>& entries) {
  std::vector<Positions*> arrays;
  int alone = 0;
  int ellipses = 0;
  // Runs of integers and arrays that follow each other directly.
  int runs = 0;
  bool in_run = false;
  for (Entry& entry : entries) {
    auto* array = std::get_if<Positions>(&entry);
    if (array != nullptr) arrays.push_back(array);
    if (const auto* range = std::get_if<Range>(&entry); range != nullptr && range->step == 0) {
      throw Error(ErrorKind::value, "a slice step cannot be zero");
    }
    alone += std::holds_alternative<Ragged>(entry) || (array != nullptr && array->valid) ? 1 : 0;
    ellipses += std::holds_alternative<Ellipsis>(entry) ? 1 : 0;
    const bool picks = array != nullptr || std::holds_alternative<int64_t>(entry);
    runs += picks && !in_run ? 1 : 0;
    in_run = picks;
  }
  if (ellipses > 1) refuse("a subscript can have only one ellipsis");
  const auto has_missing = [](const Positions* array) { return static_cast<bool>(array->valid); };
  if (alone > 1 || (alone == 1 && !std::all_of(arrays.begin(), arrays.end(), has_missing))) {
    refuse("an index with lists or missing values cannot be combined with another index array");
  }
  if (!arrays.empty() && alone == 0 && runs > 1) {
    refuse("index arrays and integers cannot be separated by a range, an ellipsis or a new axis; slice twice instead");
  }
  if (arrays.size() > 1) broadcast_positions(arrays);
}

// Whether every item is a list or a string, in each field and branch.
bool is_all_lists(const Content& content) {
  const auto children = content.children();
  return content.list() != nullptr ||
         (!children.empty() && std::all_of(children.begin(), children.end(), is_all_lists));
}

}  // namespace

bool is_lookup(const Content& content, const Content& index) {
  Content leaf = without_option(index);
  while (leaf.dimension() != nullptr) leaf = without_option(leaf.list()->content);
  return content.most_depth() == 1 && !is_all_lists(content) &&
         !(leaf.primitive() != nullptr && leaf.primitive()->dtype.is_bool());
}

Buffer as_positions(const Buffer& integers) {
  return convert(integers.dtype() == SERRATE_UINT64 ? lesser(integers, INT64_MAX) : integers, SERRATE_INT64);
}

Subscript read_subscript(const Call& call, const std::vector<Index>& indexes) {
  std::vector<FieldEntry> fields;
  std::vector<Entry> entries;
  std::size_t operand = 0;
  const auto add_operand = [&] {
    const Content& index = call[++operand];
    if (index.is_string()) {
      Fields names;
      for (const Value& name : to_values(to_host(index))) {
        const auto* text = name.get_if<std::string>();
        names.names.push_back(text != nullptr ? *text : name.get<Value::Bytes>().data);
      }
      fields.push_back(call.is_scalar(operand) ? FieldEntry(names.names[0]) : FieldEntry(names));
    } else if (!call.is_scalar(operand)) {
      add_array(index, entries);
    } else if (index.primitive() != nullptr && index.primitive()->dtype.is_integer()) {
      entries.emplace_back(item(as_positions(index.primitive()->data), 0).get());
    } else {
      throw Error(ErrorKind::type, "an index cannot be a scalar of type " + type_of(index));
    }
  };
  for (const Index& index : indexes) {
    std::visit(
        [&]<class T>(const T& entry) {
          if constexpr (std::is_same_v<T, Array>) {
            add_operand();
          } else if constexpr (std::is_constructible_v<FieldEntry, T>) {
            fields.emplace_back(entry);
          } else {
            entries.emplace_back(entry);
          }
        },
        index.entry);
  }
  check_together(entries);
  return {pick_fields(call[0], fields), std::move(entries)};
}

}  // namespace serrate
