// Writes Parquet and Arrow IPC files.
#include <arrow/c/bridge.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/base64.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "failures.hpp"
#include "file_stream.hpp"
#include "formats.hpp"
#include "levels.hpp"

namespace serrate::files {
namespace {

/// Small enough that a large file decodes on many cores and streams in little memory, and large enough that the footer
/// stays small.
constexpr std::int64_t rows_per_group = 1 << 18;

using Stream = std::shared_ptr<FileStream>;

class ParquetFormat {
 public:
  ParquetFormat(const arrow::Schema& schema, const Stream& stream) {
    // With an index of pages, a giant row could not span several.
    const auto properties = parquet::WriterProperties::Builder()
                                .compression(arrow::Compression::ZSTD)
                                ->enable_page_checksum()
                                ->disable_write_page_index()
                                ->build();
    std::shared_ptr<parquet::SchemaDescriptor> columns;
    check(parquet::arrow::ToParquetSchema(&schema, *properties, *arrow_properties_, &columns));
    // Only this copy of the schema keeps the fields' metadata and the types that Parquet lacks.
    const auto notes = schema.metadata() ? schema.metadata()->Copy() : std::make_shared<arrow::KeyValueMetadata>();
    notes->Append("ARROW:schema", arrow::util::base64_encode(check(arrow::ipc::SerializeSchema(schema))->ToString()));
    const auto root = std::static_pointer_cast<parquet::schema::GroupNode>(columns->schema_root());
    file_ = parquet::ParquetFileWriter::Open(stream, root, properties, notes);
  }

  void write(const arrow::RecordBatch& batch) {
    const std::int64_t row_bytes = arrow::util::TotalBufferSize(batch) / std::max<std::int64_t>(batch.num_rows(), 1);
    for (std::int64_t row = 0; row < batch.num_rows();) {
      const std::int64_t left = batch.num_rows() - row;
      // Small batches join into a group, in memory. Any other goes straight to the file.
      const bool is_large = left * row_bytes >= kLargeBytes;
      if (room_ == 0 || is_large) {
        group_ = is_large || left >= rows_per_group ? file_->AppendRowGroup() : file_->AppendBufferedRowGroup();
        room_ = rows_per_group;
      }
      const std::int64_t count = std::min(left, room_);
      write_rows(batch, row, row + count);
      row += count;
      room_ = group_->buffered() ? room_ - count : 0;
    }
  }

  void close() { file_->Close(); }

 private:
  static constexpr std::int64_t kLargeBytes = 256 << 20;

  void write_rows(const arrow::RecordBatch& batch, std::int64_t first, std::int64_t last) {
    parquet::ColumnWriter* column = nullptr;
    int leaf = -1;
    for_each_level_piece(batch, first, last, [&](const LevelPiece& piece) {
      if (std::exchange(leaf, piece.leaf) != piece.leaf) {
        column = group_->buffered() ? group_->column(leaf) : group_->NextColumn();
      }
      check(column->WriteArrow(piece.definitions, piece.repetitions, piece.count, piece.items, &context_,
                               piece.is_nullable));
    });
  }

  std::shared_ptr<parquet::ArrowWriterProperties> arrow_properties_ =
      parquet::ArrowWriterProperties::Builder().store_schema()->build();
  parquet::ArrowWriteContext context_{arrow::default_memory_pool(), arrow_properties_.get()};
  std::unique_ptr<parquet::ParquetFileWriter> file_;
  parquet::RowGroupWriter* group_ = nullptr;
  /// How many more rows that group takes.
  std::int64_t room_ = 0;
};

class IpcFormat {
 public:
  IpcFormat(const arrow::Schema& schema, const Stream& stream) {
    auto options = arrow::ipc::IpcWriteOptions::Defaults();
    options.allow_64bit = true;
    file_ = check(arrow::ipc::MakeFileWriter(stream, std::make_shared<arrow::Schema>(schema), options));
  }

  void write(const arrow::RecordBatch& batch) {
    for (std::int64_t row = 0; row < batch.num_rows(); row += rows_per_group) {
      check(file_->WriteRecordBatch(*batch.Slice(row, rows_per_group)));
    }
  }

  void close() { check(file_->Close()); }

 private:
  std::shared_ptr<arrow::ipc::RecordBatchWriter> file_;
};

/// Takes over both structs, even if it throws.
std::shared_ptr<arrow::RecordBatch> import_batch(ArrowSchema* schema, ArrowArray* array) {
  auto batch = arrow::ImportRecordBatch(array, schema);
  if (schema->release != nullptr) schema->release(schema);
  if (array->release != nullptr) array->release(array);
  return check(std::move(batch));
}

template <class Format>
class Writer final : public TableWriter {
 public:
  explicit Writer(std::filesystem::path path)
      : path_(std::move(path)), file_(path_), stream_(std::make_shared<FileStream>(file_)) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  /// Otherwise an abandoned writer would first write all that it holds.
  ~Writer() override { std::ignore = stream_->Close(); }

  void write(ArrowSchema* schema, ArrowArray* array) override {
    trying_to("write", path_.string(), [&] {
      const auto batch = import_batch(schema, array);
      if (!format_) format_.emplace(*(schema_ = batch->schema()), stream_);
      if (!schema_->Equals(batch->schema(), /*check_metadata=*/true)) {
        throw std::runtime_error("its batches have different types");
      }
      format_->write(*batch);
    });
  }

  void commit() override {
    trying_to("write", path_.string(), [&] {
      if (!format_) throw std::runtime_error("it has no batch to tell its type");
      format_->close();
      file_.commit();
    });
  }

 private:
  std::filesystem::path path_;
  OutputFile file_;
  std::shared_ptr<arrow::Schema> schema_;
  Stream stream_;
  /// Made once the first batch has told the schema.
  std::optional<Format> format_;
};

}  // namespace

std::unique_ptr<TableWriter> create_parquet(const std::filesystem::path& path) {
  return trying_to("write", path.string(), [&] { return std::make_unique<Writer<ParquetFormat>>(path); });
}

std::unique_ptr<TableWriter> create_arrow_ipc(const std::filesystem::path& path) {
  return trying_to("write", path.string(), [&] { return std::make_unique<Writer<IpcFormat>>(path); });
}

}  // namespace serrate::files
