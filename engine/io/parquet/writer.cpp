#include <arrow/array.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>

#include "io/arrow/library/formats.hpp"
#include "io/arrow/library/leaves.hpp"
#include "io/arrow/library/table_writer.hpp"

namespace serrate::files {
namespace {

using Data = std::shared_ptr<arrow::ArrayData>;

/// Batches smaller than this join into one row group, in memory.
constexpr std::int64_t kHeldBytes = 8 << 20;

void require_parquet_types(const arrow::FieldVector& fields) {
  for (const auto& field : fields) {
    const arrow::DataType& type = *field->type();
    if (arrow::is_union(type.id()) || (type.id() == arrow::Type::STRUCT && type.num_fields() == 0)) {
      const std::string what = type.id() == arrow::Type::STRUCT ? "a record with no fields" : "a union";
      throw Error(ErrorKind::type, "Parquet cannot hold " + what + "; an .arrow file can");
    }
    require_parquet_types(type.fields());
  }
}

/// Arrow writes a missing item into each list whose fixed size is 0. This makes those plain lists, which Parquet stores
/// in the same way.
Data without_empty_fixed_lists(const Data& given) {
  const auto type = storage_of(given->type);
  Data data = given->Copy();
  for (Data& child : data->child_data) child = without_empty_fixed_lists(child);
  if (type->id() == arrow::Type::FIXED_SIZE_LIST && static_cast<arrow::FixedSizeListType&>(*type).list_size() == 0) {
    data->type = arrow::list(type->field(0));
    const std::int64_t offset_bits = 32 * (data->offset + data->length + 1);
    data->buffers.push_back(check(arrow::AllocateEmptyBitmap(offset_bits)));
  }
  return data;
}

std::shared_ptr<parquet::WriterProperties> file_properties(const WriteOptions& options, const arrow::Schema& schema,
                                                           const parquet::ArrowWriterProperties& arrow_properties) {
  parquet::WriterProperties::Builder properties;
  const auto codec = compression_of(options, {"zstd", "uncompressed", "snappy", "gzip", "brotli", "lz4"});
  // Parquet's LZ4 has no frames.
  properties.compression(codec == arrow::Compression::LZ4_FRAME ? arrow::Compression::LZ4 : codec);
  properties.enable_page_checksum()->disable_write_page_index();
  if (options.compression_level) properties.compression_level(*options.compression_level);
  if (options.data_page_size) {
    if (*options.data_page_size < 1) throw Error(ErrorKind::value, "data_page_size must be positive");
    properties.data_pagesize(*options.data_page_size);
  }
  if (options.data_page_v2) properties.data_page_version(parquet::ParquetDataPageVersion::V2);
  if (!options.statistics) properties.disable_statistics();
  if (!options.dictionary_encoding) properties.disable_dictionary();
  if (options.byte_stream_split) {
    std::shared_ptr<parquet::SchemaDescriptor> columns;
    check(parquet::arrow::ToParquetSchema(&schema, *properties.build(), arrow_properties, &columns));
    for (int k = 0; k < columns->num_columns(); ++k) {
      const parquet::ColumnDescriptor& column = *columns->Column(k);
      if (column.physical_type() != parquet::Type::FLOAT && column.physical_type() != parquet::Type::DOUBLE) continue;
      properties.disable_dictionary(column.path())->encoding(column.path(), parquet::Encoding::BYTE_STREAM_SPLIT);
    }
  }
  return properties.build();
}

class ParquetFormat {
 public:
  ParquetFormat(const arrow::RecordBatch& first, const std::shared_ptr<FileStream>& stream, const WriteOptions& options)
      : limit_(group_limit(options)), joins_batches_(!has_group_size(options)) {
    require_parquet_types(first.schema()->fields());
    parquet::ArrowWriterProperties::Builder types;
    if (!options.compliant_nested) types.disable_compliant_nested_types();
    // Only the stored schema keeps the fields' metadata and the types that Parquet lacks.
    const auto with_schema = types.store_schema()->build();
    file_ =
        check(parquet::arrow::FileWriter::Open(*first.schema(), arrow::default_memory_pool(), stream,
                                               file_properties(options, *first.schema(), *with_schema), with_schema));
  }

  void write(const arrow::RecordBatch& given) {
    arrow::ArrayDataVector columns = given.column_data();
    for (Data& column : columns) column = without_empty_fixed_lists(column);
    const auto batch = arrow::RecordBatch::Make(given.schema(), given.num_rows(), std::move(columns));
    for (std::int64_t row = 0; row < batch->num_rows();) {
      auto [count, bytes] = fitting_rows(given, row, limit_);
      if (!joins_batches_ || count == kGroupRows || bytes >= kHeldBytes) {
        write_group(*batch->Slice(row, count));
      } else {
        if (!is_holding_ || held_.count == kGroupRows || held_.bytes >= kHeldBytes) begin_held_group();
        count = std::min(count, kGroupRows - held_.count);
        held_ = {held_.count + count, held_.bytes + bytes};
        check(file_->WriteRecordBatch(*batch->Slice(row, count)));
      }
      has_rows_ = true;
      row += count;
    }
  }

  void close() {
    // Awkward cannot read a file with no group.
    if (!has_rows_) begin_held_group();
    check(file_->Close());
  }

 private:
  /// Straight to the file.
  void write_group(const arrow::RecordBatch& rows) {
    is_holding_ = false;
    check(file_->NewRowGroup());
    for (const auto& column : rows.columns()) check(file_->WriteColumnChunk(*column));
  }

  void begin_held_group() {
    check(file_->NewBufferedRowGroup());
    is_holding_ = true;
    held_ = {};
  }

  Rows limit_;
  bool joins_batches_;
  std::unique_ptr<parquet::arrow::FileWriter> file_;
  bool has_rows_ = false;
  bool is_holding_ = false;
  Rows held_{};
};

}  // namespace

std::unique_ptr<TableWriter> create_parquet(const std::filesystem::path& path, const WriteOptions& options) {
  return trying_to("write", path.string(), [&] { return std::make_unique<Writer<ParquetFormat>>(path, options); });
}

}  // namespace serrate::files
