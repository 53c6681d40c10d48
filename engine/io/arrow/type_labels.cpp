#include "io/arrow/type_labels.hpp"

#include <fmt/format.h>

#include <charconv>

#include "io/arrow/notes.hpp"

namespace serrate {
namespace {

constexpr const char* kNameKey = "ARROW:extension:name";
constexpr const char* kMetadataKey = "ARROW:extension:metadata";

}  // namespace

std::optional<DecimalType> arrow_decimal(std::string_view format) {
  if (!format.starts_with("d:")) return std::nullopt;
  DecimalType type{128, 0, 0};
  const char* next = format.data() + 1;
  const char* last = format.data() + format.size();
  for (int* number : {&type.precision, &type.scale, &type.bits}) {
    if (next != last) next = std::from_chars(next + 1, last, *number).ptr;
  }
  return DecimalType::named(type.name());
}

std::string arrow_format(const DecimalType& type) {
  return fmt::format("d:{},{}{}", type.precision, type.scale, type.bits == 128 ? "" : fmt::format(",{}", type.bits));
}

bool is_extension(const ArrowSchema& schema) {
  const std::string_view name = metadata_of(schema)[kNameKey];
  return !name.empty() && name != "awkward";
}

Parameters labels_of(const ArrowSchema& schema, bool keeps_offsets) {
  Parameters labels;
  const auto add = [&labels](const char* key, const std::string& text) { labels.set(key, ascii_json(text)); };
  const std::string format = schema.format;
  if (format.starts_with("ts") && format.size() > 4) add(kZoneLabel, format.substr(4));
  if (format.starts_with("tt")) add(kFormatLabel, "tt");
  if (format == "tdm" || format == "+m" || (keeps_offsets && (format == "+l" || format == "u" || format == "z"))) {
    add(kFormatLabel, format);
  }
  // One node cannot say both that its dictionary and that its values have an extension type.
  if (schema.dictionary != nullptr && schema.dictionary->n_children == 0 && !is_extension(*schema.dictionary)) {
    add(kDictionaryLabel, (schema.flags & ARROW_FLAG_DICTIONARY_ORDERED) != 0 ? "ordered" : "unordered");
    add(kIndexLabel, format);
  }
  auto entries = metadata_of(schema);
  for (const auto& [key, text] : entries) {
    if (key.starts_with(kLabelPrefix)) add(std::string(key).c_str(), std::string(text));
  }
  if (is_extension(schema)) {
    add(kExtensionLabel,
        pack_texts({std::string(entries[kNameKey]), std::string(entries[kMetadataKey]), signature_of(schema)}));
  }
  return labels;
}

std::vector<std::pair<std::string, std::string>> extension_metadata(const std::string& label,
                                                                    const ArrowSchema& storage) {
  const std::vector<std::string> parts = unpack_texts(label);
  if (parts.size() != 3 || parts[2] != signature_of(storage)) return {};
  return {{kNameKey, parts[0]}, {kMetadataKey, parts[1]}};
}

std::string signature_of(const ArrowSchema& schema) {
  const std::string_view format = schema.format;
  // Views of strings are written as strings.
  std::string text(format == "vu" ? "U" : format == "vz" ? "Z" : format);
  if (schema.dictionary != nullptr) text += "<" + signature_of(*schema.dictionary) + ">";
  for (const ArrowSchema* child : std::span(schema.children, schema.n_children)) {
    const char* name = format == "+s" && child->name != nullptr ? child->name : "";
    text += fmt::format("({} {} {})", name, child->flags, signature_of(*child));
  }
  return text;
}

std::string pack_texts(const std::vector<std::string>& texts) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string label;
  for (const std::string& text : texts) {
    for (const unsigned char byte : text) label += {kDigits[byte / 16], kDigits[byte % 16]};
    label += ',';
  }
  return label;
}

std::vector<std::string> unpack_texts(const std::string& label) {
  std::vector<std::string> texts;
  std::string text;
  for (std::size_t at = 0; at < label.size(); ++at) {
    if (unsigned char byte = 0; label[at] == ',') {
      texts.push_back(std::exchange(text, {}));
    } else if (++at < label.size()) {
      std::from_chars(&label[at - 1], &label[at + 1], byte, 16);
      text += static_cast<char>(byte);
    }
  }
  return texts;
}

}  // namespace serrate
