#include "io/parquet/file.hpp"

#include <arrow/type.h>
#include <arrow/util/base64.h>
#include <arrow/util/key_value_metadata.h>

#include <arrow/type_traits.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/encoding.h>
#include <set>
#include "io/arrow/library/reopening.hpp"
#include "io/arrow/type_labels.hpp"
#include "io/ipc/metadata.hpp"
#include "io/parquet/int96.hpp"

namespace serrate::files {
namespace {

constexpr const char* stored_schema_key = "ARROW:schema";

parquet::ReaderProperties file_properties() {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  // Pages pass through the cache, instead of each column's chunk being held whole.
  properties.enable_buffered_stream();
  properties.set_buffer_size(256 << 10);
  return properties;
}

/// The values in a column's dictionary pages, in their order.
std::vector<std::string> dictionary_values(parquet::ParquetFileReader& file, int column) {
  // Most writers put the whole dictionary in every row group.
  constexpr int kMostGroups = 64;
  std::vector<std::string> values;
  std::set<std::string> seen;
  for (int group = 0; group < std::min(file.metadata()->num_row_groups(), kMostGroups); ++group) {
    const auto pages = file.RowGroup(group)->GetColumnPageReader(column);
    const auto page = std::dynamic_pointer_cast<parquet::DictionaryPage>(pages->NextPage());
    if (!page) continue;
    const auto decoder = parquet::MakeTypedDecoder<parquet::ByteArrayType>(parquet::Encoding::PLAIN);
    decoder->SetData(page->num_values(), page->data(), page->size());
    for (parquet::ByteArray value; decoder->Decode(&value, 1) == 1;) {
      if (seen.emplace(std::string_view(value)).second) values.emplace_back(std::string_view(value));
    }
  }
  return values;
}

using Field = std::shared_ptr<arrow::Field>;
/// Gives a leaf's field with labels in its metadata. `stored` is its type as the writer had it.
using Label = std::function<Field(const Field& field, const arrow::DataType& stored, int leaf)>;

/// `column` counts the leaves.
Field with_labels(const Field& field, const arrow::Field& stored, int& column, const Label& label) {
  const auto type = storage_of(field->type());
  const auto original = storage_of(stored.type());
  if (type->num_fields() > 0) {
    arrow::FieldVector children = type->fields();
    for (int k = 0; k < type->num_fields(); ++k) {
      const auto& twin = k < original->num_fields() ? original->field(k) : children[k];
      children[k] = with_labels(children[k], *twin, column, label);
    }
    if (children == type->fields()) return field;
    switch (field->type()->id()) {
      case arrow::Type::STRUCT:
        return field->WithType(arrow::struct_(children));
      case arrow::Type::MAP:
        return field->WithType(std::make_shared<arrow::MapType>(children[0]));
      case arrow::Type::FIXED_SIZE_LIST:
        return field->WithType(
            arrow::fixed_size_list(children[0], static_cast<arrow::FixedSizeListType&>(*type).list_size()));
      case arrow::Type::LIST:
      case arrow::Type::LARGE_LIST:
        return field->WithType(arrow::large_list(children[0]));
      default:
        return field;
    }
  }
  return label(field, *original, column++);
}

std::shared_ptr<arrow::Schema> with_labels(const arrow::Schema& schema, const arrow::Schema& stored,
                                           const Label& label) {
  arrow::FieldVector fields = schema.fields();
  for (int k = 0, column = 0; k < schema.num_fields(); ++k)
    fields[k] = with_labels(fields[k], *stored.field(k), column, label);
  return arrow::schema(std::move(fields), schema.metadata());
}

/// Columns that were stored as dictionaries are read as their values.
Field label_dictionary(parquet::ParquetFileReader& file, const Field& field, const arrow::DataType& stored, int leaf) {
  const auto type = storage_of(field->type());
  if (stored.id() != arrow::Type::DICTIONARY || !arrow::is_base_binary_like(type->id())) return field;
  const auto& dictionary = static_cast<const arrow::DictionaryType&>(stored);
  const arrow::Type::type index = dictionary.index_type()->id();
  const auto labels = std::make_shared<arrow::KeyValueMetadata>();
  labels->Append(kDictionaryLabel, dictionary.ordered() ? "ordered" : "unordered");
  labels->Append(kIndexLabel, std::string(1, std::string_view("CcSsIiLl").at(index - arrow::Type::UINT8)));
  if (arrow::is_binary_like(dictionary.value_type()->id()))
    labels->Append(kFormatLabel, arrow::is_string(type->id()) ? "u" : "z");
  try {
    if (dictionary.ordered()) labels->Append(kCategoriesLabel, pack_texts(dictionary_values(file, leaf)));
  } catch (const parquet::ParquetException&) {
    return field;  // A damaged column fails when it is used.
  }
  return field->WithMergedMetadata(labels);
}

bool has_extensions(const parquet::SchemaDescriptor& columns) {
  for (int column = 0; column < columns.num_columns(); ++column) {
    const parquet::LogicalType& type = *columns.Column(column)->logical_type();
    if (type.is_UUID() || type.is_JSON()) return true;
  }
  return false;
}

}  // namespace

std::int64_t start_of(const parquet::ColumnChunkMetaData& chunk) {
  const bool has_dictionary = chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0;
  return has_dictionary ? std::min(chunk.data_page_offset(), chunk.dictionary_page_offset()) : chunk.data_page_offset();
}

ParquetFile::ParquetFile(const InputFile& file)
    : input(file.require_format("PAR1", "a Parquet file")), leaves(*open()) {
  if (!has_far_times) return;
  schema = with_labels(*schema, *schema, [this](const Field& field, const arrow::DataType&, int leaf) {
    const bool is_int96 = footer->schema()->Column(leaf)->physical_type() == parquet::Type::INT96;
    return is_int96 ? field->WithMergedMetadata(arrow::key_value_metadata({kFarLabel}, {"int96"})) : field;
  });
}

GroupRange ParquetFile::all_groups() const {
  std::vector<std::int64_t> sizes(footer->num_row_groups());
  for (int group = 0; group < std::ssize(sizes); ++group) sizes[group] = footer->RowGroup(group)->num_rows();
  GroupRange groups(std::move(sizes));
  // Some old writers leave the total at 0.
  if (groups.rows != footer->num_rows() && footer->num_rows() != 0)
    throw std::runtime_error("its footer's row counts disagree");
  return groups;
}

void ParquetFile::build_reader(bool knows_extensions) {
  parquet::ArrowReaderProperties properties(/*use_threads=*/false);
  // Buffering ahead hides a network's latency, and keeps state that tasks cannot share.
  properties.set_pre_buffer(false);
  properties.set_list_type(arrow::Type::LARGE_LIST);
  properties.set_binary_type(arrow::Type::LARGE_BINARY);
  properties.set_arrow_extensions_enabled(knows_extensions);
  if (has_far_times) properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  parquet::arrow::FileReaderBuilder builder;
  check(builder.Open(std::make_shared<Reopening>(input), file_properties(), footer));
  reader = check(builder.properties(properties)->Build());
}

void ParquetFile::use_stored_schema(arrow::KeyValueMetadata& notes, parquet::ParquetFileReader& file) {
  const auto build_with = [&](const std::string& stored) {
    check(notes.Set(stored_schema_key, arrow::util::base64_encode(stored)));
    build_reader();
  };
  std::string stored = check(arrow::util::base64_decode(check(notes.Get(stored_schema_key))));
  lacking = disguise_wide_integers(stored, Envelope::message);
  build_with(stored);
  check(reader->GetSchema(&schema));
  if (const auto& origin = reader->manifest().origin_schema; origin && origin->num_fields() == schema->num_fields()) {
    schema = with_labels(*schema, *origin, std::bind_front(label_dictionary, std::ref(file)));
  }
  // Arrow can read neither a fixed-size list that is missing, nor one leaf of an extension type. cut_leaf() restores
  // the lists' size.
  if (make_types_plain(stored)) build_with(stored);
}

std::shared_ptr<arrow::Schema> ParquetFile::open() {
  const auto file = parquet::ParquetFileReader::Open(std::make_shared<Reopening>(input), file_properties());
  footer = file->metadata();
  has_far_times = begins_with_far_times(*file);
  const auto notes = std::const_pointer_cast<arrow::KeyValueMetadata>(footer->key_value_metadata());
  if (notes && notes->Contains(stored_schema_key)) {
    try {
      use_stored_schema(*notes, *file);
      return schema;
    } catch (const Error&) {
      throw;
    } catch (const std::runtime_error&) {
      // One type that Arrow does not know spoils the whole stored schema. Parquet's own types remain.
      check(notes->Delete(stored_schema_key));
    }
  }
  // The schema tells of extension types, and the reader gives their storage.
  const bool knows_extensions = has_extensions(*footer->schema());
  build_reader(knows_extensions);
  check(reader->GetSchema(&schema));
  if (knows_extensions) build_reader();
  return schema;
}

}  // namespace serrate::files
