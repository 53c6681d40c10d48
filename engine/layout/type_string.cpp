// Awkward's type strings.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "layout/content.hpp"
#include "layout/logical/decimal.hpp"
#include "layout/logical/labels.hpp"

namespace serrate {
namespace {

bool is_identifier(const std::string& name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; };
  return !name.empty() && is_letter(name[0]) &&
         std::all_of(name.begin(), name.end(), [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); });
}

// Whether a record's name could be mistaken for part of the type language.
bool is_reserved(const std::string& name) {
  static constexpr std::array kWords = {"unknown", "string",      "bytes",     "option",     "tuple",
                                        "struct",  "categorical", "complex64", "complex128", "union"};
  bool reserved = std::find(kWords.begin(), kWords.end(), name) != kWords.end();
  for (int code = SERRATE_BOOL; code <= SERRATE_FLOAT16; ++code) {
    reserved |= name == dtype_name(static_cast<serrate_dtype>(code));
  }
  return reserved;
}

// `parameters={...}`, or nothing.
std::string describe(const Parameters& parameters) {
  return parameters == Parameters() ? "" : "parameters=" + parameters.to_json();
}

std::string with_comma(const std::string& a, const std::string& b) {
  return a.empty() || b.empty() ? a + b : a + ", " + b;
}

std::string record_type(const Content& content) {
  const Record& record = *content.record();
  std::string fields;
  for (std::size_t k = 0; k < record.fields.size(); ++k) {
    const std::string& name = record.names[k];
    if (k != 0) fields += ", ";
    if (!record.is_tuple) fields += (is_identifier(name) ? name : ascii_json(name)) + ": ";
    fields += type_of(record.fields[k]);
  }
  Parameters others = without_labels(content.parameters());
  if (const std::string name = others.text("__record__"); is_identifier(name) && !is_reserved(name)) {
    others.set("__record__", "null");
    return fmt::format("{}[{}]", name, with_comma(fields, describe(others)));
  }
  if (others.empty()) return record.is_tuple ? "(" + fields + ")" : "{" + fields + "}";
  return record.is_tuple ? fmt::format("tuple[[{}], {}]", fields, describe(others))
                         : fmt::format("struct[{{{}}}, {}]", fields, describe(others));
}

std::string list_type(const Content& content, const std::string& parameters) {
  const List& list = *content.list();
  const auto& size = list.lists->size();
  if (const auto decimal = decimal_type(content)) return decimal->name();
  if (content.is_string()) {
    const std::string name = content.parameters().text("__array__") == "string" ? "string" : "bytes";
    return size ? fmt::format("{}[{}]", name, *size) : name;
  }
  const std::string plain = (size ? std::to_string(*size) : "var") + " * " + type_of(list.content);
  return parameters.empty() ? plain : fmt::format("[{}, {}]", plain, parameters);
}

std::string categorical_type(const Content& content) {
  Parameters others = content.parameters();
  others.set("__categorical__", "null");
  return fmt::format("categorical[type={}]", type_of(content.with_parameters(others)));
}

}  // namespace

std::string type_of(const Content& content) {
  if (!content.parameters().json("__categorical__").empty()) return categorical_type(content);
  if (content.record() != nullptr) return record_type(content);
  const std::string parameters = describe(content.parameters());
  if (content.list() != nullptr) return list_type(content, parameters);
  if (const Option* option = content.option()) {
    const std::string inner = type_of(option->content);
    if (parameters.empty() && option->content.dimension() == nullptr) return "?" + inner;
    return fmt::format("option[{}]", with_comma(inner, parameters));
  }
  if (const Union* node = content.as_union()) {
    std::string branches;
    for (const Content& branch : node->branches) branches = with_comma(branches, type_of(branch));
    return fmt::format("union[{}]", with_comma(branches, parameters));
  }
  if (std::string kind = content.parameters().text("__array__"); kind == "char" || kind == "byte") return kind;
  const std::string name = content.primitive() != nullptr ? content.primitive()->dtype.name() : "unknown";
  return parameters.empty() ? name : fmt::format("{}[{}]", name, parameters);
}

}  // namespace serrate
