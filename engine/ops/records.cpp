// Making records, taking them apart and changing their fields.
#include "ops/records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "layout/packing/deferred_fields.hpp"
#include "layout/stored/rows.hpp"
#include "ops/broadcast.hpp"
#include "ops/table/options.hpp"

namespace serrate {
namespace {

// Replaces the outermost records. The nodes above lose their parameters, which described the records.
Content at_records(const Content& content, const std::string& wanted,
                   const std::function<Content(const Content&)>& replace) {
  if (is_record(content)) return replace(content);
  require_supported(content);
  if (content.children().empty() || content.is_string()) {
    throw Error(ErrorKind::index,
                fmt::format("no field {} in {}, which is not a record", quote(wanted), type_of(content)));
  }
  Contents children;
  for (const Content& child : content.children()) children.push_back(at_records(child, wanted, replace));
  return with_children(content.with_parameters({}), children);
}

std::optional<std::vector<std::string>> names_of(const Record& record) {
  return record.is_tuple ? std::nullopt : std::optional(record.names);
}

Content set_field(const Content& base, const Content& value, const std::optional<std::string>& name) {
  Record record = *base.record();
  if (const auto index = name ? record.find(*name) : std::nullopt) {
    record.fields[*index] = value;
  } else {
    const std::string number = std::to_string(record.fields.size());
    if (!name && record.find(number)) throw Error(ErrorKind::value, "with_field: the new field needs a name");
    record.names.push_back(name.value_or(number));
    record.fields.push_back(value);
  }
  record.is_tuple = record.is_tuple && !name;
  return make_record(base.device(), base.length(), record.fields, names_of(record), base.parameters());
}

Content remove_field(const Content& content, const std::vector<std::string>& path) {
  const auto remove = [path](const Content& node) {
    if (node.record() == nullptr) return Content();
    Record record = *node.record();
    const auto index = static_cast<std::ptrdiff_t>(record.index(path[0]));
    if (path.size() > 1) {
      record.fields[index] = remove_field(record.fields[index], {path.begin() + 1, path.end()});
    } else {
      record.fields.erase(record.fields.begin() + index);
      record.names.erase(record.names.begin() + index);
    }
    return make_record(node.device(), node.length(), record.fields, names_of(record), node.parameters());
  };
  return change_stored(content, [remove](const Content& rows) { return rewrite(rows, remove); });
}

bool holds_records(const Content& content) {
  const auto children = content.children();
  return content.record() != nullptr ||
         (!children.empty() && std::all_of(children.begin(), children.end(), holds_records));
}

}  // namespace

Content project_field(const Content& content, const std::string& name) {
  return change_stored(content, [name](const Content& rows) {
    return at_records(rows, name, [&name](const Content& node) {
      DeferredFields* deferred = deferred_fields(node);
      Content field = deferred != nullptr ? deferred->field(name) : node.record()->fields[node.record()->index(name)];
      require_supported(field);
      return field;
    });
  });
}

Content project_fields(const Content& content, const std::vector<std::string>& names,
                       const std::function<Content(const Content&)>& then) {
  if (std::set(names.begin(), names.end()).size() != names.size()) {
    throw Error(ErrorKind::index, "a list of fields names one twice");
  }
  return at_records(content, names.empty() ? "" : names[0], [&](const Content& node) {
    const Record& record = *node.record();
    Contents fields;
    for (const std::string& name : names) fields.push_back(then(record.fields[record.index(name)]));
    return make_record(node.device(), node.length(), fields, record.is_tuple ? std::nullopt : std::optional(names));
  });
}

Array zip(const std::vector<Array>& arrays, const ZipOptions& options) {
  const Call call("zip", arrays);
  if (arrays.empty()) call.fail(ErrorKind::value, "it needs at least one array");
  if (options.depth_limit.value_or(1) < 1) call.fail(ErrorKind::value, "depth_limit must be at least 1");
  const Parameters parameters = record_parameters(call, options.record, arrays.size());
  const auto action = [&](const Contents& inputs, const Place& place) -> Contents {
    const auto is_item = [](const Content& input) { return list_depth(input) == 1; };
    if (place.depth != options.depth_limit && !std::all_of(inputs.begin(), inputs.end(), is_item)) return {};
    for (std::size_t k = 0; options.optiontype_outside_record && k < inputs.size(); ++k) {
      if (inputs[k].option() != nullptr && !call.is_none(k)) return {};
    }
    return {make_record(call.device(), inputs[0].length(), inputs, options.record.fields, parameters)};
  };
  return call.result(Broadcast{.action = action, .right = options.right_broadcast}.run(call)[0]);
}

Array zip_no_broadcast(const std::vector<Array>& arrays, const RecordOptions& record) {
  const Call call("zip_no_broadcast", arrays);
  if (arrays.empty()) call.fail(ErrorKind::value, "it requires at least one array");
  const Parameters parameters = record_parameters(call, record, arrays.size());
  for (std::size_t k = 0; k < call.size(); ++k) {
    if (call.is_scalar(k) || list_depth(call[k]) != list_depth(call[0])) {
      call.fail(ErrorKind::value, "all arrays must have the same depth; zip broadcasts");
    }
    if (call[k].length().get() != call[0].length().get()) {
      call.fail(ErrorKind::value, "all arrays must have the same length; zip broadcasts");
    }
  }
  const auto action = [&](const Contents& inputs, const Place& place) -> Contents {
    if (list_depth(inputs[0]) == 1) {
      return {make_record(call.device(), inputs[0].length(), inputs, record.fields, parameters)};
    }
    const auto is_list = std::mem_fn(&Content::dimension);
    if (!std::all_of(inputs.begin(), inputs.end(), is_list)) return {};
    const ListsPtr first = as_lists(inputs[0], place.live).value_or(List{}).lists;
    for (const Content& input : inputs) {
      require_matching(*first, *as_lists(input, place.live).value_or(List{}).lists, place, ErrorKind::value,
                       [](const std::string& where, const std::string& items, std::int64_t count) {
                         return fmt::format(
                             "zip_no_broadcast: the arrays must have the same offsets, but {} has {} "
                             "in one and {} in another",
                             where, items, count);
                       });
    }
    return {};
  };
  return wrap(Broadcast{.action = action, .right = false}.run(call)[0]);
}

std::vector<Array> unzip(const Array& x) {
  const Call call("unzip", x);
  const std::vector<std::string> names = field_names(call[0]);
  rewrite(call[0], [&](const Content& node) {
    if (node.record() != nullptr && node.record()->names.size() != names.size()) {
      call.fail(ErrorKind::value, "the union's records have different fields");
    }
    return node.record() != nullptr ? node : Content();
  });
  std::vector<Array> fields;
  fields.reserve(names.size());
  for (const std::string& name : names) fields.push_back(call.result(project_field(call[0], name)));
  return fields.empty() ? std::vector{x} : fields;
}

Array with_field(const Array& x, const Array& what, const std::vector<std::string>& where) {
  if (where.size() > 1) {
    return with_field(x, with_field(x[where[0]], what, {where.begin() + 1, where.end()}), {where[0]});
  }
  // An array given to a single record becomes a list in it.
  const bool as_list = x.is_scalar() && !what.is_scalar();
  const Call call("with_field", {x, what});
  if (!holds_records(call[0])) call.fail(ErrorKind::type, "it needs records, not " + type_of(call[0]));
  const std::optional<std::string> name = where.empty() ? std::nullopt : std::optional(where[0]);
  if (as_list) return unwrap_item(set_field(call[0], as_one_list(call[1]), name));
  const auto action = [&name](const Contents& inputs, const Place&) {
    return inputs[0].record() != nullptr ? Contents{set_field(inputs[0], inputs[1], name)} : Contents();
  };
  return call.result(Broadcast{.action = action, .right = false}.run(call)[0]);
}

Array without_field(const Array& x, const std::vector<std::string>& where) {
  const Call call("without_field", x);
  if (where.empty()) call.fail(ErrorKind::value, "it needs a field's name");
  return call.result(remove_field(call[0], where));
}

Array with_name(const Array& x, const std::optional<std::string>& name) {
  const Call call("with_name", x);
  const auto rename = [name](const Content& node) {
    if (node.record() == nullptr) return Content();
    Parameters parameters = node.parameters();
    parameters.set("__record__", name ? ascii_json(*name) : "null");
    return node.with_parameters(parameters);
  };
  return call.result(change_stored(call[0], [rename](const Content& rows) { return rewrite(rows, rename); }));
}

namespace {

Object call_zip(const Arguments& a) {
  auto [arrays, record] = named_arrays(a);
  return {zip(arrays, {record, a.get<std::optional<std::int64_t>>("depth_limit"), a.get<bool>("right_broadcast"),
                       a.get<bool>("optiontype_outside_record")})};
}

Object call_zip_no_broadcast(const Arguments& a) {
  const auto [arrays, record] = named_arrays(a);
  return {zip_no_broadcast(arrays, record)};
}

Object call_unzip(const Arguments& a) {
  const auto array = a.get<Array>("array");
  const Value* how = a["how"].literal();
  Object fields = sequence_of(unzip(array));
  if (how != nullptr && *how == "tuple") return fields;
  if (how == nullptr || *how != "dict") throw Error(ErrorKind::value, "unzip: how must be tuple or dict");
  if (array.fields().empty()) throw Error(ErrorKind::value, "unzip: a dict needs an array with fields");
  return {Object::Dict{array.fields(), fields.to_items()}};
}

Object call_fields(const Arguments& a) {
  std::vector<Array> names;
  for (const std::string& name : a.get<Array>("array").fields()) names.emplace_back(Value(name));
  return sequence_of(names, false);
}

Object call_with_field(const Arguments& a) {
  using Path = std::vector<std::string>;
  return {
      with_field(a.get<Array>("array"), a.get<Array>("what"), a.get<std::optional<Path>>("where").value_or(Path()))};
}

const Declare kOperations{
    "Records",
    {
        {.name = "zip",
         .parameters = {{"arrays", kRowsList}, {"depth_limit", kInteger, kNone}},
         .keywords = {kParameters,
                      {"with_name", kText, kNone},
                      {"right_broadcast", kFlag, false},
                      {"optiontype_outside_record", kFlag, false}},
         .summary = "Records from a dict of arrays, or tuples from a list, as deep as the arrays broadcast.",
         .example = {"sr.zip({'n': [[1, 2], []], 'row': [7, 8]})", "[[{'n': 1, 'row': 7}, {'n': 2, 'row': 7}], []]"},
         .rows = kEachRow,
         .call = call_zip},
        {.name = "zip_no_broadcast",
         .parameters = {{"arrays", kRowsList}},
         .keywords = {kParameters, {"with_name", kText, kNone}},
         .summary = "As `zip`, but arrays whose lists differ in depth or in length are an error.",
         .example = {"sr.zip_no_broadcast([[[1, 2], []], [[7, 8], []]])", "[[(1, 7), (2, 8)], []]"},
         .rows = kEachRow,
         .call = call_zip_no_broadcast},
        {.name = "unzip",
         .parameters = {{"array", kRows}},
         .keywords = {{"how", kOther, "tuple", "type[tuple[Any, ...]] | Literal['tuple']"}},
         .returns = {"tuple[Array, ...]", {{"how: type[dict[Any, Any]] | Literal['dict']", "dict[str, Array]"}}},
         .summary = "A tuple with an array for each field. With `how=dict`, which a query writes `how='dict'`, a dict.",
         .example = {"sr.unzip([{'n': 1, 's': 'a'}, {'n': 2, 's': 'b'}])", "([1, 2], ['a', 'b'])"},
         .rows = kEachRow,
         .call = call_unzip},
        {.name = "fields",
         .parameters = {{"array", kRows}},
         .returns = {"list[str]"},
         .summary = "The names of the outermost records' fields.",
         .example = {"sr.fields([{'n': 1, 's': 'a'}, {'n': 2, 's': 'b'}])", "['n', 's']"},
         .rows = {.share = Share::whole},
         .call = call_fields},
        {.name = "with_field",
         .parameters = {{"array", kRows}, {"what", kRows}, {"where", kTexts, kNone}},
         .returns = kLikeItsRecords,
         .summary = "The records with a field added or replaced. A list of names reaches nested records.",
         .example = {"sr.with_field([{'n': 1}], [2.5], 'x')", "[{'n': 1, 'x': 2.5}]"},
         .rows = kEachRow,
         .call = call_with_field},
        {.name = "without_field",
         .parameters = {{"array", kRows}, {"where", kTexts}},
         .returns = kLikeItsRecords,
         .summary = "The records without a field. A list of names reaches nested records.",
         .example = {"sr.without_field([{'n': 1, 's': 'a'}, {'n': 2, 's': 'b'}], 's')", "[{'n': 1}, {'n': 2}]"},
         .rows = kEachRow,
         .call = calls(without_field)},
        {.name = "with_name",
         .parameters = {{"array", kRows}, {"name", kText, std::nullopt, "str | None"}},
         .returns = kLikeItsRecords,
         .summary = "The records under a name, which shows in the type.",
         .example = {"sr.with_name([{'n': 1}], 'Hit')", "[{'n': 1}]"},
         .rows = kEachRow,
         .call = calls(with_name)},
    }};

}  // namespace
}  // namespace serrate
