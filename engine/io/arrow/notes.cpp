#include "io/arrow/notes.hpp"

#include <cstring>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include "layout/form.hpp"

namespace serrate {
namespace {

// Our keys are Awkward's, so that one reader serves both.
using Json = nlohmann::ordered_json;

constexpr std::string_view kOurKey = "serrate";

constexpr std::array<std::string_view, 4> kNatNames = {"", "null", "optional", "marked"};

Json parse(std::string_view text) {
  return Json::parse(text, [](int depth, Json::parse_event_t, const Json&) { return depth <= 4 * kMostNesting; });
}

Notes from_json(const Json& node) {
  Notes notes{parse_parameters(node.value("node_parameters", Json()).dump()),
              parse_parameters(node.value("mask_parameters", Json()).dump()),
              node.value("record_is_tuple", Json()) == true,
              node.value("is_nonnullable_nulltype", Json()) == true,
              node.value("dtype", ""),
              node.value("size", std::int64_t{-1})};
  notes.has_optional_rows = node.value("has_optional_rows", Json()) == true;
  if (node.contains("row_witnesses")) {
    notes.row_witnesses = node["row_witnesses"].get<std::vector<std::string>>();
    notes.optional_fields = node.value("optiontype_fields", std::vector<std::string>());
    notes.has_row_marker = node.value("has_row_marker", Json()) == true;
  }
  const auto nat = std::ranges::find(kNatNames, node.value("nat", ""));
  if (nat != kNatNames.end()) notes.nat = static_cast<Notes::Nat>(nat - kNatNames.begin());
  if (const auto children = node.find("subfield_metadata"); children != node.end()) {
    for (const Json& child : *children) notes.children.push_back(from_json(child));
  }
  return notes;
}

Json to_json(const Notes& notes) {
  Json node = Json::object();
  if (!notes.parameters.empty()) node["node_parameters"] = Json::parse(notes.parameters.to_json());
  if (!notes.option_parameters.empty()) node["mask_parameters"] = Json::parse(notes.option_parameters.to_json());
  if (notes.is_tuple) node["record_is_tuple"] = true;
  if (notes.is_plain_unknown) node["is_nonnullable_nulltype"] = true;
  if (notes.has_optional_rows) node["has_optional_rows"] = true;
  if (notes.row_witnesses && notes.optional_fields) {
    node["row_witnesses"] = *notes.row_witnesses;
    node["optiontype_fields"] = *notes.optional_fields;
  }
  if (notes.has_row_marker) node["has_row_marker"] = true;
  if (notes.nat != Notes::Nat::none) node["nat"] = kNatNames[static_cast<std::size_t>(notes.nat)];
  if (!notes.dtype.empty()) node["dtype"] = notes.dtype;
  if (notes.size >= 0) node["size"] = notes.size;
  for (const Notes& child : notes.children) node["subfield_metadata"].push_back(to_json(child));
  return node;
}

// Outside Parquet, Awkward describes each field in that field's own metadata.
Notes from_extensions(const ArrowSchema& schema) {
  auto entries = metadata_of(schema);
  Notes notes =
      entries["ARROW:extension:name"] == "awkward" ? from_json(parse(entries["ARROW:extension:metadata"])) : Notes();
  for (std::int64_t k = 0; k < schema.n_children; ++k) notes.children.push_back(from_extensions(*schema.children[k]));
  return notes;
}

Notes from_awkward(const ArrowSchema& schema, std::string_view columns, std::string_view table) {
  Notes notes = columns.empty() ? from_extensions(schema) : Notes();
  const Json by_name = parse(columns.empty() ? "{}" : columns);
  for (std::int64_t k = std::ssize(notes.children); k < schema.n_children; ++k) {
    const char* name = schema.children[k]->name;
    notes.children.push_back(from_json(by_name.value(name == nullptr ? "" : name, Json::object())));
  }
  std::vector<std::string> optional_fields;
  for (const Json& entry : table.empty() ? Json::array() : parse(table)) {
    optional_fields = entry.value("optiontype_fields", optional_fields);
    for (const char* option : {"IndexedOptionArray", "ByteMaskedArray", "BitMaskedArray", "UnmaskedArray"}) {
      if (entry.contains(option)) notes.optional_fields = optional_fields;
    }
    if (entry.contains("RecordArray")) notes.parameters = parse_parameters(entry["RecordArray"].dump());
  }
  return notes;
}

// Other programs keep a table's metadata when they change its columns.
bool describes(const Notes& notes, const ArrowSchema& schema) {
  return notes.children.empty() || std::ssize(notes.children) == (schema.dictionary != nullptr ? 1 : schema.n_children);
}

}  // namespace

std::map<std::string_view, std::string_view> metadata_of(const ArrowSchema& schema) {
  std::map<std::string_view, std::string_view> entries;
  const char* next = schema.metadata;
  const auto number = [&next] {
    std::int32_t value = 0;
    std::memcpy(&value, next, sizeof value);
    next += sizeof value;
    return value;
  };
  const auto text = [&] {
    const std::int32_t size = number();
    next += size;
    return std::string_view(next - size, size);
  };
  for (std::int32_t left = next == nullptr ? 0 : number(); left > 0; --left) {
    const std::string_view key = text();
    entries[key] = text();
  }
  return entries;
}

const Notes& Notes::child(std::size_t index) const {
  static const Notes blank;
  return index < children.size() ? children[index] : blank;
}

Notes read_notes(const ArrowSchema& schema) {
  auto entries = metadata_of(schema);
  try {
    Notes notes;
    if (entries.contains(kOurKey)) {
      notes = from_json(parse(entries[kOurKey]));
    } else {
      notes = from_awkward(schema, entries["awkward_array_metadata"], entries["ak:parameters"]);
    }
    return describes(notes, schema) ? notes : Notes();
  } catch (const Json::exception&) {
    return {};
  } catch (const Error&) {
    return {};
  }
}

std::pair<std::string, std::string> write_notes(const Notes& notes) {
  return {std::string(kOurKey), to_json(notes).dump(-1, ' ', false, Json::error_handler_t::replace)};
}

std::string write_metadata(const std::vector<std::pair<std::string, std::string>>& entries) {
  const auto number = [](std::size_t size) {
    const auto value = static_cast<std::int32_t>(size);
    return std::string(reinterpret_cast<const char*>(&value), sizeof value);
  };
  const auto text = [&number](std::string_view bytes) { return number(bytes.size()).append(bytes); };
  std::string metadata = entries.empty() ? "" : number(entries.size());
  for (const auto& [key, value] : entries) metadata += text(key) + text(value);
  return metadata;
}

}  // namespace serrate
