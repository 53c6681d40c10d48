// What behaviors need of the engine: the names in a type, and traversals that call a Python function.
#include <algorithm>

#include "layout/logical/decimal.hpp"
#include "layout/packing/deferred_fields.hpp"
#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "ops/grouping.hpp"
#include "python/convert.hpp"
#include "runtime/device/device.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate::python {
namespace {

std::string own_name(const Content& content) {
  if (content.parameters().empty() || decimal_type(content)) return {};
  const std::string record = content.parameters().text("__record__");
  return record.empty() ? content.parameters().text("__list__") : record;
}

bool has_names(const Content& content) {
  return !own_name(content).empty() || (!is_record(content) && std::ranges::any_of(content.children(), has_names));
}

bool is_special(nb::handle object) {
  const Array* array = held_array(object);
  return array != nullptr && (has_context(object) || has_names(array->state().content));
}

// What an overload is looked up by: a name, a dtype, "string", "bytes" or "unknown". Empty for the other nodes.
std::string kind_of(const Content& content) {
  if (content.primitive() != nullptr) return content.primitive()->dtype.name();
  if (decimal_type(content)) return type_of(content);
  if (content.is_string()) return content.parameters().text("__array__") == "string" ? "string" : "bytes";
  return content.unknown() != nullptr ? "unknown" : "";
}

// Gives no results if the function returns None.
Contents results_of(const Call& call, nb::handle function, const Contents& inputs) {
  std::vector<Array> arrays, results;
  for (const Content& input : inputs) arrays.push_back(wrap(input));
  call_back([&] {
    nb::list arguments;
    for (const Array& array : arrays) arguments.append(from_array(array));
    const nb::object returned = call_patiently(nb::module_::import_("functools").attr("partial")(function, *arguments));
    if (returned.is_none()) return;
    for (const nb::handle result : returned) results.push_back(to_array(result));
  });
  Contents contents;
  for (const Array& result : results) {
    contents.push_back(transfer(Call(call.name(), result).array(), call.device()));
    if (contents.back().length().get() != inputs[0].length().get()) {
      call.fail(ErrorKind::value, "the function must give one item for each that it gets");
    }
  }
  return contents;
}

// The function sees only live items, since the others hold arbitrary values.
Contents results_where(const Call& call, nb::handle function, Contents inputs, const Buffer& live) {
  if (!live) return results_of(call, function, inputs);
  for (Content& input : inputs) input = keep_where(input, live);
  Contents results = results_of(call, function, inputs);
  const Buffer index = prefix_sums(convert(live, SERRATE_INT64), {}) - 1;
  for (Content& result : results) result = take_live(result, index, live);
  return results;
}

// Broadcasts, and calls the function on the innermost items, and at each level above where some input has a name.
// With `depth`, the first operand keeps that many dimensions below its items.
std::vector<Array> broadcast_with(nb::handle function, const std::vector<Array>& operands, bool enters_records,
                                  int depth) {
  const Call call("broadcast", operands);
  const auto action = [&](const Contents& inputs, const Place& place) {
    const auto is_leaf = [](const Content& input) { return !kind_of(input).empty(); };
    const auto is_named = [](const Content& input) { return !own_name(input).empty(); };
    const bool applies = depth != 0 ? inputs[0].dimension() != nullptr && inputs[0].most_depth() == depth + 1
                                    : std::ranges::all_of(inputs, is_leaf) || std::ranges::any_of(inputs, is_named);
    return applies ? results_where(call, function, inputs, place.live) : Contents();
  };
  std::vector<Array> results;
  for (const Content& result : Broadcast{.action = action, .enters_records = enters_records}.run(call)) {
    results.push_back(call.result(result));
  }
  return results;
}

// The function gets an array with a list for each group, and gives a value or, if `gives_positions`, a rank for each.
Array reduce_with(nb::handle function, const Array& x, const Reduction& how) {
  const Call call("reduce", x);
  return reduce_along(call, call.array(), how, [&](const Groups& groups, const Content& items) {
    const Lists& lists = *groups.lists;
    const Lists::Packing kept = groups.present ? lists.filter(groups.present) : lists.pack();
    Content result = results_of(call, function, {make_list(kept.lists->irregular(), take(items, kept.items))}).at(0);
    if (!how.gives_positions) return result;
    const Buffer rank = convert(require_numbers(call, result).data, SERRATE_INT64);
    const Buffer among_all = gather(kept.items.from(lists.ranks()), kept.lists->starts() + rank);
    return make_numbers(groups.position_of(choose(kept.lists->counts() > 0, among_all, -1)));
  });
}

// What lies under the lists, options and unions of an array.
struct Outline {
  std::vector<std::string> items;
  bool is_ragged = false;
  bool has_option = false;

  void add(const Content& content) {
    if (content.record() != nullptr || !kind_of(content).empty()) {
      return items.push_back(content.record() != nullptr ? "record" : kind_of(content));
    }
    is_ragged |= content.as_union() != nullptr || (content.list() != nullptr && !content.list()->lists->size());
    has_option |= content.option() != nullptr;
    for (const Content& child : content.children()) add(child);
  }
};

bool has_missing(const Content& content, const Place& place) {
  bool found = content.option() != nullptr && place.first(~content.option()->valid);
  if (!kind_of(content).empty()) return false;
  map_children(content, place, [&found](const Content& child, const Place& below) {
    found = found || has_missing(child, below);
    return child;
  });
  return found;
}

const Content& content_of(nb::handle array) {
  const Array* held = held_array(array);
  if (held == nullptr) throw Error(ErrorKind::type, "an Array or a Record is needed");
  return held->state().content;
}

}  // namespace

bool has_context(nb::handle object) {
  const nb::dict dict = nb::inst_dict(object);
  return dict.is_valid() && !dict.empty();
}

std::string name_within(const Content& content) {
  std::string name = own_name(content);
  if (!name.empty() || is_record(content) || content.children().empty()) return name;
  name = name_within(content.children()[0]);
  const auto agrees = [&name](const Content& branch) { return name_within(branch) == name; };
  return std::ranges::all_of(content.children().subspan(1), agrees) ? name : "";
}

bool needs_dispatch(nb::handle object) {
  PyObject* const given = object.ptr();
  for (Py_ssize_t k = 0; (PyList_Check(given) || PyTuple_Check(given)) && k < Py_SIZE(given); ++k) {
    if (is_special(item_of(given, k))) return true;
  }
  PyObject* item = nullptr;
  for (Py_ssize_t position = 0; PyDict_Check(given) && PyDict_Next(given, &position, nullptr, &item) != 0;) {
    if (is_special(item)) return true;
  }
  return is_special(object);
}

nb::object dispatch(const char* function) {
  static const nb::handle module = nb::module_::import_("serrate._behaviors._dispatch").release();
  return module.attr(function);
}

void define_behaviors(nb::module_& module) {
  module.def("has_names", [](nb::handle x) { return has_names(content_of(x)); });
  module.def("names_of", [](nb::handle x) {
    const Content& content = content_of(x);
    return nb::make_tuple(from_text(own_name(content)), from_text(name_within(content)), kind_of(content));
  });
  module.def("outline_of", [](nb::handle x) {
    Outline outline;
    work([&, array = to_array(x)] { outline.add(Call("type", array)[0]); });
    return nb::make_tuple(outline.items, outline.is_ragged, outline.has_option);
  });
  module.def("has_missing",
             [](nb::handle x) { return work([content = content_of(x)] { return has_missing(content, {}); }); });
  module.def("depth_of", [](nb::handle x) { return content_of(x).most_depth(); });
  module.def("is_on_host", [](nb::handle x) { return content_of(x).device().is_host(); });
  module.def("nbytes", [](nb::handle x) {
    return work([content = content_of(x)] {
      std::int64_t bytes = 0;
      for (const Buffer& buffer : buffers_of(content)) bytes += buffer.length().get() * Dtype(buffer.dtype()).bytes();
      return bytes;
    });
  });
  module.def("broadcast_with", [](nb::handle function, const nb::list& inputs, bool enters_records, int depth) {
    std::vector<Array> operands;
    for (const nb::handle input : inputs) operands.push_back(to_array(input));
    return from_object(work([&] { return sequence_of(broadcast_with(function, operands, enters_records, depth)); }));
  });
  module.def("reduce_with",
             [](nb::handle function, nb::handle x, Axis axis, bool keepdims, bool masks, bool gives_positions) {
               return from_array(work([&, array = to_array(x)] {
                 return reduce_with(function, array, {axis, keepdims, masks, gives_positions});
               }));
             });
}

}  // namespace serrate::python
