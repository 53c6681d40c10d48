// Maps Awkward's twelve forms onto the layout nodes.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.hpp"
#include "layout/form.hpp"
#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "layout/validate.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/generator.hpp"

namespace serrate {
namespace {

using Json = nlohmann::ordered_json;
using std::int64_t;

[[noreturn]] void refuse(const std::string& problem) {
  throw Error(ErrorKind::value, "the form is not valid: " + problem);
}

Json parse(const std::string& text) {
  // A node takes at most two levels of JSON; deeper text is refused before anything recurses over it.
  const auto shallow = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > 2 * kMostNesting) refuse(fmt::format("it is nested more than {} deep", kMostNesting));
    return true;
  };
  return Json::parse(text, shallow);
}

// With Python's spacing, because parameters show in type strings.
std::string python_json(const Json& value) {
  if (!value.is_structured()) return value.dump(-1, ' ', true);
  std::string text;
  for (const auto& entry : value.items()) {
    if (!text.empty()) text += ", ";
    text += (value.is_object() ? ascii_json(entry.key()) + ": " : "") + python_json(entry.value());
  }
  return value.is_object() ? "{" + text + "}" : "[" + text + "]";
}

Parameters parameters_from(const Json& object) {
  Parameters parameters;
  if (!object.is_null() && !object.is_object()) refuse("parameters must be an object");
  for (const auto& entry : object.items()) parameters.set(entry.key(), python_json(entry.value()));
  return parameters;
}

// Memory of the right width passes for a bool mask or a time, and a complex number is two floats.
HostItems items_of(const HostBuffer& buffer, const Dtype& expected, const std::string& name) {
  const Dtype given = Dtype::named(buffer.dtype);
  const bool passes = given == expected || (expected.is_time() && given == SERRATE_INT64) ||
                      (expected == SERRATE_INT8 && given.is_bool());
  if (!passes) {
    throw Error(ErrorKind::type,
                fmt::format("buffer {} holds {} where {} is expected", quote(name), given.name(), expected.name()));
  }
  if (buffer.length < 0 || buffer.length > INT64_MAX / 16 || (buffer.length > 0 && !buffer.data)) {
    throw Error(ErrorKind::value, fmt::format("buffer {} has no memory for its {} items", quote(name), buffer.length));
  }
  return {buffer.data, expected.storage, buffer.length * (expected.is_complex() ? 2 : 1)};
}

Content numbers_from(const Dtype& dtype, const Buffer& data, const Length& length) {
  if (!dtype.is_complex()) return make_primitive({dtype, data});
  const Buffer even = iota(data.device(), length) * 2;
  return make_primitive({dtype, gather(data, even), gather(data, even + 1)});
}

// An EmptyArray has no buffer to be found too short, so whatever refers to its items is checked instead.
bool can_have_items(const Json& form) {
  if (!form.is_object()) return true;
  const auto kind = form.at("class").get<std::string>();
  if (kind == "RecordArray" || kind.starts_with("UnionArray")) {
    const Json& contents = form.at("contents");
    return kind == "RecordArray" ? std::all_of(contents.begin(), contents.end(), can_have_items)
                                 : contents.empty() || std::any_of(contents.begin(), contents.end(), can_have_items);
  }
  const bool needs_content =
      kind == "RegularArray" ? form.at("size") != 0 : kind.starts_with("IndexedArray") || kind.ends_with("askedArray");
  return needs_content ? can_have_items(form.at("content")) : kind != "EmptyArray";
}

// There is no indexed node, so the values carry the mark.
Content as_categorical(const Content& content) {
  if (const Option* option = content.option()) {
    return make_option(option->valid, as_categorical(option->content), content.parameters());
  }
  Parameters parameters = content.parameters();
  if (content.unknown() == nullptr) parameters.set("__categorical__", "true");
  return content.with_parameters(parameters);
}

class FormReader {
 public:
  FormReader(const BufferMap& buffers, Device& device) : buffers_(buffers), device_(device) {}

  Content read(const Json& form, const Length& length) {
    if (form.is_string()) refuse("a node has no form_key");
    Parameters parameters =
        parameters_from(form.value("parameters", Json())).updated(parameters_from(form.value("arrow", Json())));
    if (length.known().value_or(0) != 0 && !can_have_items(form)) {
      refuse(fmt::format("an EmptyArray would need items for a length of {}", length.get()));
    }
    Content content = read_node(form, length);
    if (parameters.text("__array__") == "categorical") {
      parameters.set("__array__", "null");
      content = as_categorical(content);
    }
    if (form.at("class") == "EmptyArray" && !parameters.empty()) refuse("an EmptyArray cannot have parameters");
    return content.with_parameters(content.parameters().updated(parameters));
  }

 private:
  Content read_node(const Json& form, const Length& length) {
    const auto kind = form.at("class").get<std::string>();
    if (kind == "NumpyArray") return read_numbers(form, length);
    if (kind == "RecordArray") return read_record(form, length);
    if (kind.starts_with("UnionArray")) return read_union(form, length);
    if (kind == "EmptyArray") return make_unknown(device_, length);
    if (kind == "RegularArray") {
      const int64_t size = size_from(form.at("size"));
      return make_regular(read(form.at("content"), length * size), size, length);
    }
    if (kind.starts_with("ListOffsetArray")) {
      Buffer offsets = index(form, "offsets", length + 1);
      if (!can_have_items(form.at("content"))) {
        offsets =
            check_unused(offsets, differs(slice(offsets, 0, length), slice(offsets, 1, length)), name(form, "offsets"));
      }
      return read_lists(form, check_offsets(offsets, name(form, "offsets")));
    }
    if (kind.starts_with("ListArray")) {
      const Buffer starts = index(form, "starts", length);
      Buffer stops = index(form, "stops", length);
      if (!can_have_items(form.at("content"))) stops = check_unused(stops, differs(starts, stops), name(form, "stops"));
      return read_lists(form, check_ranges(starts, stops, name(form, "stops")));
    }
    if (kind.starts_with("IndexedArray")) {
      const Buffer positions = check_index(index(form, "index", length), {}, name(form, "index"));
      return take(read(form.at("content"), reach_of(positions, {})), positions);
    }
    if (kind.starts_with("IndexedOptionArray")) {
      Buffer positions = index(form, "index", length);
      if (!can_have_items(form.at("content"))) positions = check_unused(positions, positions >= 0, name(form, "index"));
      return take_optional(read(form.at("content"), reach_of(positions, {})), positions, positions >= 0);
    }
    const Buffer valid = read_mask(kind, form, length);
    return make_option(valid, read(form.at("content"), length));
  }

  Buffer read_mask(const std::string& kind, const Json& form, const Length& length) {
    if (kind == "UnmaskedArray") return bools(device_, true, length);
    if (kind != "ByteMaskedArray" && kind != "BitMaskedArray") refuse("there is no class " + quote(kind));
    const Buffer set = kind == "ByteMaskedArray" ? differs(index(form, "mask", length), 0)
                                                 : unpack_bits(index(form, "mask", bytes_for(length)), length,
                                                               form.at("lsb_order").get<bool>());
    return form.at("valid_when").get<bool>() ? set : ~set;
  }

  Content read_numbers(const Json& form, const Length& length) {
    const Dtype dtype = Dtype::named(form.at("primitive").get<std::string>());
    std::vector<std::pair<int64_t, Length>> dimensions;
    Length items = length;
    for (const Json& size : form.value("inner_shape", Json::array())) {
      dimensions.emplace_back(size_from(size), items);
      items = items * size_from(size);
    }
    Content content =
        numbers_from(dtype, buffer(name(form, "data"), dtype, items * (dtype.is_complex() ? 2 : 1)), items);
    for (auto outer = dimensions.rbegin(); outer != dimensions.rend(); ++outer) {
      content = make_regular(content, outer->first, outer->second);
    }
    return content;
  }

  Content read_lists(const Json& form, const CheckedLists& checked) {
    return make_list(checked.lists, take(read(form.at("content"), checked.content_length), checked.items));
  }

  Content read_record(const Json& form, const Length& length) {
    const Json& contents = form.at("contents");
    std::optional<std::vector<std::string>> names;
    std::vector<Content> fields;
    if (contents.is_object()) names.emplace();
    for (const auto& entry : contents.items()) {
      if (contents.is_object()) names->push_back(entry.key());
      fields.push_back(read(entry.value(), length));
    }
    if (const Json given = form.value("fields", Json()); !given.is_null()) {
      names = given.get<std::vector<std::string>>();
      if (names->size() != fields.size()) refuse("a record's fields and contents differ in number");
      if (std::set(names->begin(), names->end()).size() != fields.size()) refuse("a record repeats a field");
    }
    return make_record(device_, length, std::move(fields), std::move(names));
  }

  Content read_union(const Json& form, const Length& length) {
    const Json& contents = form.at("contents");
    if (contents.empty() || contents.size() > kMostBranches) refuse("a union needs 1 to 128 contents");
    Union shape{check_tags(index(form, "tags", length), contents.size(), name(form, "tags")), {}};
    std::size_t number = 0;
    for (const Json& branch : contents) {
      if (!can_have_items(branch)) shape.tags = check_unused(shape.tags, shape.is_branch(number), name(form, "tags"));
      ++number;
    }
    const Buffer positions = check_index(index(form, "index", length), {}, name(form, "index"));
    std::vector<Content> branches;
    bool plain = contents.size() > 1;
    for (const Json& branch : contents) {
      branches.push_back(take(read(branch, reach_of(positions, shape.is_branch(branches.size()))), positions));
      branches.back() = blank(branches.back(), shape.is_branch(branches.size() - 1));
      plain = plain && branches.back().as_union() == nullptr;
    }
    return plain ? make_union(shape.tags, std::move(branches)) : unite(shape.tags, branches);
  }

  static int64_t size_from(const Json& size) {
    if (!size.is_number_integer() || size.get<int64_t>() < 0) refuse("a size is " + size.dump());
    return size.get<int64_t>();
  }

  static std::string name(const Json& form, const std::string& attribute) {
    const Json key = form.value("form_key", Json());
    return (key.is_null() ? "None" : key.get<std::string>()) + "-" + attribute;
  }

  Buffer index(const Json& form, const std::string& attribute, const Length& length) {
    static const std::map<std::string, serrate_dtype> dtypes = {{"i8", SERRATE_INT8},
                                                                {"u8", SERRATE_UINT8},
                                                                {"i32", SERRATE_INT32},
                                                                {"u32", SERRATE_UINT32},
                                                                {"i64", SERRATE_INT64}};
    const auto found = dtypes.find(form.at(attribute).get<std::string>());
    if (found == dtypes.end()) refuse(fmt::format("{} is {}", attribute, form.at(attribute).dump()));
    return buffer(name(form, attribute), found->second, length);
  }

  // Nodes that name one buffer share one run of its generator.
  Buffer buffer(const std::string& key, const Dtype& dtype, const Length& length) {
    const auto found = buffers_.find(key);
    if (found == buffers_.end()) throw Error(ErrorKind::value, fmt::format("buffer {} is missing", quote(key)));
    std::shared_ptr<Supply>& supply = supplies_[key];
    if (!supply) supply = std::make_shared<Supply>(found->second);
    Buffer result = generated(
        device_, {key, dtype.storage, [=](const Demand&) { return items_of(supply->get(), dtype, key); }}, length);
    if (std::holds_alternative<HostBuffer>(found->second) && length.known()) materialize({&result, 1});
    return result;
  }

  class Supply {
   public:
    explicit Supply(BufferMap::mapped_type source) : source_(std::move(source)) {}
    HostBuffer get() {
      const std::scoped_lock lock(mutex_);
      if (const auto* generate = std::get_if<Generator>(&source_)) source_ = (*generate)();
      return std::get<HostBuffer>(source_);
    }

   private:
    std::mutex mutex_;
    BufferMap::mapped_type source_;
  };

  const BufferMap& buffers_;
  Device& device_;
  std::map<std::string, std::shared_ptr<Supply>> supplies_;
};

}  // namespace

Content read_form(const std::string& form, int64_t length, const BufferMap& buffers, Device& device) {
  if (length < 0) throw Error(ErrorKind::value, fmt::format("an array cannot have length {}", length));
  try {
    return FormReader(buffers, device).read(parse(form), length);
  } catch (const Json::exception& failure) {
    const std::string_view reason = failure.what();
    refuse(printable(reason.substr(reason.find(']') + 2)));
  }
}

Content read_host_buffer(const HostBuffer& items, Device& device) {
  const Dtype dtype = Dtype::named(items.dtype);
  return numbers_from(dtype, upload(device, items_of(items, dtype, "data")), items.length);
}

Parameters parse_parameters(const std::string& json) {
  try {
    return parameters_from(parse(json));
  } catch (const Json::exception&) {
    throw Error(ErrorKind::value, "parameters must be a JSON object, not " + quote(json));
  }
}

}  // namespace serrate
