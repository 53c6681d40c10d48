#include "io/dataset/partitions.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>

#include "runtime/graph/expression.hpp"
#include "runtime/graph/generator.hpp"

namespace serrate {
namespace {

using std::int64_t;

std::string without_escapes(std::string_view text) {
  std::string plain;
  for (std::size_t k = 0; k < text.size(); ++k) {
    unsigned char byte = 0;
    const char* digits = text.data() + k + 1;
    const bool is_escape =
        text[k] == '%' && k + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    plain += is_escape ? static_cast<char>(byte) : text[k];
    if (is_escape) k += 2;
  }
  return plain;
}

// Months, days and hours are often padded to two digits. Other leading zeros belong to codes, which are text.
std::optional<int64_t> as_integer(const std::string& text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  const std::string plain = std::to_string(number);
  return text == plain || (text.size() == 2 && text == '0' + plain) ? std::optional(number) : std::nullopt;
}

Content constant(const Value& value, Device& device, const Length& length) {
  if (const auto* number = value.get_if<int64_t>()) return make_numbers(filled(device, *number, length));
  const auto* text = value.get_if<std::string>();
  if (text == nullptr) return make_option(bools(device, false, length), make_unknown(device, length));
  const ListsPtr lists = Lists::scattered(filled(device, 0, length), filled(device, std::ssize(*text), length));
  return make_string(lists, upload_literal(device, host_items(std::vector(text->begin(), text->end()), SERRATE_UINT8)),
                     true);
}

}  // namespace

std::vector<Value::Record> partitions_of(const std::vector<DatasetFile>& files) {
  std::vector<Value::Record> partitions;
  std::set<std::string> text_keys;
  for (const DatasetFile& file : files) {
    Value::Record& partition = partitions.emplace_back();
    for (const auto& folder : std::filesystem::path(file.folders)) {
      const std::string_view name = folder.native();
      const std::size_t sign = name.find('=');
      if (sign == 0 || sign == std::string_view::npos) continue;
      const std::string key = without_escapes(name.substr(0, sign));
      const std::string text = without_escapes(name.substr(sign + 1));
      const bool is_missing = text == "__HIVE_DEFAULT_PARTITION__";
      if (!is_missing && !as_integer(text)) text_keys.insert(key);
      partition.emplace_back(key, is_missing ? Value() : Value(text));
    }
  }
  for (Value::Record& partition : partitions) {
    for (auto& [key, value] : partition) {
      if (!value.is_none() && !text_keys.contains(key)) value = as_integer(value.get<std::string>()).value_or(0);
    }
  }
  return partitions;
}

Content with_partition(const Content& rows, const Value::Record& partition) {
  const Content items = without_option(rows);
  if (partition.empty() || items.record() == nullptr || items.record()->is_tuple) return rows;
  Record record = *items.record();
  for (const auto& [key, value] : partition) {
    if (record.find(key)) continue;
    record.names.push_back(key);
    record.fields.push_back(constant(value, rows.device(), rows.length()));
  }
  return make_option(validity(rows),
                     make_record(rows.device(), rows.length(), record.fields, record.names, items.parameters()),
                     rows.parameters());
}

}  // namespace serrate
