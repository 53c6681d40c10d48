#include "io/formats/c_export.hpp"

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "io/formats/struct_owner.hpp"

namespace serrate::files {
namespace {

using arrow::Type;

constexpr std::pair<Type::type, std::string_view> kPlainFormats[] = {
    {Type::NA, "n"},
    {Type::BOOL, "b"},
    {Type::INT8, "c"},
    {Type::UINT8, "C"},
    {Type::INT16, "s"},
    {Type::UINT16, "S"},
    {Type::INT32, "i"},
    {Type::UINT32, "I"},
    {Type::INT64, "l"},
    {Type::UINT64, "L"},
    {Type::HALF_FLOAT, "e"},
    {Type::FLOAT, "f"},
    {Type::DOUBLE, "g"},
    {Type::BINARY, "z"},
    {Type::LARGE_BINARY, "Z"},
    {Type::BINARY_VIEW, "vz"},
    {Type::STRING, "u"},
    {Type::LARGE_STRING, "U"},
    {Type::STRING_VIEW, "vu"},
    {Type::DATE32, "tdD"},
    {Type::DATE64, "tdm"},
    {Type::INTERVAL_MONTHS, "tiM"},
    {Type::INTERVAL_DAY_TIME, "tiD"},
    {Type::INTERVAL_MONTH_DAY_NANO, "tin"},
    {Type::LIST, "+l"},
    {Type::LARGE_LIST, "+L"},
    {Type::LIST_VIEW, "+vl"},
    {Type::LARGE_LIST_VIEW, "+vL"},
    {Type::STRUCT, "+s"},
    {Type::MAP, "+m"},
    {Type::RUN_END_ENCODED, "+r"},
};

template <class Timed>
std::string with_unit(const std::string& prefix, const arrow::DataType& type) {
  return prefix + "smun"[static_cast<const Timed&>(type).unit()];
}

std::string format_of(const arrow::DataType& type) {
  for (const auto& [id, format] : kPlainFormats) {
    if (id == type.id()) return std::string(format);
  }
  if (const auto* decimal = dynamic_cast<const arrow::DecimalType*>(&type)) {
    const std::string width = decimal->bit_width() == 128 ? "" : "," + std::to_string(decimal->bit_width());
    return "d:" + std::to_string(decimal->precision()) + "," + std::to_string(decimal->scale()) + width;
  }
  switch (type.id()) {
    case Type::DICTIONARY:
      return format_of(*static_cast<const arrow::DictionaryType&>(type).index_type());
    case Type::FIXED_SIZE_BINARY:
      return "w:" + std::to_string(type.byte_width());
    case Type::FIXED_SIZE_LIST:
      return "+w:" + std::to_string(static_cast<const arrow::FixedSizeListType&>(type).list_size());
    case Type::TIME32:
    case Type::TIME64:
      return with_unit<arrow::TimeType>("tt", type);
    case Type::DURATION:
      return with_unit<arrow::DurationType>("tD", type);
    case Type::TIMESTAMP:
      return with_unit<arrow::TimestampType>("ts", type) + ":" +
             static_cast<const arrow::TimestampType&>(type).timezone();
    case Type::SPARSE_UNION:
    case Type::DENSE_UNION: {
      std::string codes;
      for (const int code : static_cast<const arrow::UnionType&>(type).type_codes()) {
        codes += (codes.empty() ? "" : ",") + std::to_string(code);
      }
      return (type.id() == Type::DENSE_UNION ? "+ud:" : "+us:") + codes;
    }
    default:
      throw std::runtime_error("the C Data interface has no format for " + type.ToString());
  }
}

std::string encode(const arrow::KeyValueMetadata& metadata) {
  std::string bytes;
  const auto add_count = [&bytes](std::int64_t count) {
    if (count > INT32_MAX) throw std::runtime_error("its metadata is too large");
    const auto narrow = static_cast<std::int32_t>(count);
    bytes.append(reinterpret_cast<const char*>(&narrow), sizeof narrow);
  };
  if (metadata.size() > 0) add_count(metadata.size());
  for (std::int64_t k = 0; k < metadata.size(); ++k) {
    for (const std::string* text : {&metadata.key(k), &metadata.value(k)}) {
      add_count(std::ssize(*text));
      bytes += *text;
    }
  }
  return bytes;
}

ArrowSchema export_field(const arrow::Field& field) {
  const auto metadata = field.metadata() ? field.metadata()->Copy() : std::make_shared<arrow::KeyValueMetadata>();
  if (field.type()->id() == Type::EXTENSION) {
    const auto& extension = static_cast<const arrow::ExtensionType&>(*field.type());
    for (const auto& [key, value] : {std::pair{"ARROW:extension:name", extension.extension_name()},
                                     std::pair{"ARROW:extension:metadata", extension.Serialize()}}) {
      if (!metadata->Contains(key)) metadata->Append(key, value);
    }
  }
  const auto type = storage_of(field.type());
  auto owner = std::make_unique<SchemaOwner>(type->num_fields());
  owner->format = format_of(*type);
  // A C string would end at a NUL.
  for (const char byte : field.name()) owner->name += byte == '\0' ? "\u2400" : std::string(1, byte);
  owner->metadata = encode(*metadata);
  for (int child = 0; child < type->num_fields(); ++child) owner->children[child] = export_field(*type->field(child));
  std::int64_t flags = field.nullable() ? ARROW_FLAG_NULLABLE : 0;
  if (const auto* coded = dynamic_cast<const arrow::DictionaryType*>(type.get())) {
    owner->dictionary = export_field(arrow::Field("", coded->value_type()));
    flags |= coded->ordered() ? ARROW_FLAG_DICTIONARY_ORDERED : 0;
  } else if (const auto* map = dynamic_cast<const arrow::MapType*>(type.get())) {
    flags |= map->keys_sorted() ? ARROW_FLAG_MAP_KEYS_SORTED : 0;
  }
  return make_schema(std::move(owner), flags);
}

ArrowArray export_data(const arrow::ArrayData& data) {
  auto owner = std::make_unique<ArrayOwner>(data.child_data.size());
  const Type::type id = data.type->storage_id();
  // Arrow keeps a place for a validity bitmap even in the types that have none.
  const bool has_bitmap = id != Type::NA && id != Type::RUN_END_ENCODED && !arrow::is_union(id);
  for (std::size_t k = has_bitmap ? 0 : 1; k < data.buffers.size(); ++k) {
    owner->kept.push_back(data.buffers[k]);
    owner->buffers.push_back(data.buffers[k] ? data.buffers[k]->data() : nullptr);
  }
  if (id == Type::BINARY_VIEW || id == Type::STRING_VIEW) {
    const auto sizes = std::make_shared<std::vector<std::int64_t>>();
    for (std::size_t k = 2; k < data.buffers.size(); ++k)
      sizes->push_back(data.buffers[k] ? data.buffers[k]->size() : 0);
    owner->kept.push_back(sizes);
    owner->buffers.push_back(sizes->data());
  }
  for (std::size_t k = 0; k < data.child_data.size(); ++k) owner->children[k] = export_data(*data.child_data[k]);
  if (data.dictionary) owner->dictionary = export_data(*data.dictionary);
  ArrowArray array = make_array(std::move(owner), data.length, data.GetNullCount());
  array.offset = data.offset;
  return array;
}

}  // namespace

void export_schema(const arrow::Schema& schema, const std::vector<LackingType>& lacking, ArrowSchema* out) {
  *out = export_field(arrow::Field("", arrow::struct_(schema.fields()), /*nullable=*/false, schema.metadata()));
  for (const auto& [path, name] : lacking) {
    ArrowSchema* node = out;
    for (const int child : path) {
      if (child < node->n_children) node = node->children[child];
    }
    if (node->dictionary != nullptr) node = node->dictionary;
    if (std::string_view(node->format) == "w:16") node->format = name;
  }
}

void export_batch(const arrow::RecordBatch& batch, ArrowSchema* schema, ArrowArray* array) {
  const auto type = arrow::struct_(batch.schema()->fields());
  ArrowArray rows = export_data(arrow::ArrayData(type, batch.num_rows(), {nullptr}, batch.column_data(), 0));
  try {
    export_schema(*batch.schema(), {}, schema);
  } catch (...) {
    rows.release(&rows);
    throw;
  }
  *array = rows;
}

}  // namespace serrate::files
