#include <arrow/array.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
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

class ParquetFormat {
 public:
  ParquetFormat(const arrow::RecordBatch& first, const std::shared_ptr<FileStream>& stream) {
    require_parquet_types(first.schema()->fields());
    parquet::WriterProperties::Builder properties;
    properties.compression(arrow::Compression::ZSTD)->enable_page_checksum()->disable_write_page_index();
    // Only the stored schema keeps the fields' metadata and the types that Parquet lacks.
    const auto with_schema = parquet::ArrowWriterProperties::Builder().store_schema()->build();
    file_ = check(parquet::arrow::FileWriter::Open(*first.schema(), arrow::default_memory_pool(), stream,
                                                   properties.build(), with_schema));
  }

  void write(const arrow::RecordBatch& given) {
    arrow::ArrayDataVector columns = given.column_data();
    for (Data& column : columns) column = without_empty_fixed_lists(column);
    const auto batch = arrow::RecordBatch::Make(given.schema(), given.num_rows(), std::move(columns));
    for (std::int64_t row = 0; row < batch->num_rows();) {
      auto [count, bytes] = fitting_rows(given, row);
      if (count == kGroupRows || bytes >= kHeldBytes) {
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

  std::unique_ptr<parquet::arrow::FileWriter> file_;
  bool has_rows_ = false;
  bool is_holding_ = false;
  Rows held_{};
};

}  // namespace

std::unique_ptr<TableWriter> create_parquet(const std::filesystem::path& path) {
  return trying_to("write", path.string(), [&] { return std::make_unique<Writer<ParquetFormat>>(path); });
}

}  // namespace serrate::files
