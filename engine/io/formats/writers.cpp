// Writes Parquet and Arrow IPC files.
#include <arrow/array/data.h>
#include <arrow/c/bridge.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/base64.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "allocation/failed_allocation.hpp"
#include "allocation/make_room.hpp"
#include "io/formats/failures.hpp"
#include "io/formats/file_stream.hpp"
#include "io/formats/formats.hpp"
#include "io/formats/long_call.hpp"
#include "io/formats/struct_owner.hpp"
#include "io/parquet/levels.hpp"

namespace serrate::files {
namespace {

// Small enough that a large file decodes on many cores and streams in little memory, and large enough that the footer
// stays small.
constexpr std::int64_t kGroupRows = 1 << 18;
constexpr std::int64_t kGroupBytes = 64 << 20;

struct Rows {
  std::int64_t count, bytes;
};

/// As many rows from `first` as fit in a group, and at least one.
Rows fitting_rows(const arrow::RecordBatch& batch, std::int64_t first) {
  const auto size_of = [&](std::int64_t count) {
    const auto exact = arrow::util::ReferencedBufferSize(*batch.Slice(first, count));
    return exact.ok() ? *exact : arrow::util::TotalBufferSize(batch) / batch.num_rows() * count;
  };
  // That of any dictionaries, which fewer rows would not shrink.
  const std::int64_t fixed = size_of(0);
  for (std::int64_t count = std::min(batch.num_rows() - first, kGroupRows);;) {
    const std::int64_t bytes = size_of(count) - fixed;
    if (bytes <= kGroupBytes || count == 1) return {count, bytes};
    count = std::clamp<std::int64_t>(count * kGroupBytes / bytes, 1, count * 7 / 8);
  }
}

/// Parquet's writer finishes its file when it is destroyed, and crashes if an earlier call failed halfway. With no
/// memory it gives up before that.
class ClosablePool final : public arrow::ProxyMemoryPool {
 public:
  ClosablePool() : ProxyMemoryPool(arrow::default_memory_pool()) {}

  arrow::Status Allocate(std::int64_t bytes, std::int64_t alignment, std::uint8_t** memory) override {
    if (is_closed_) return arrow::Status::Cancelled("");
    // Its hash tables would ignore a status, and go on without the memory.
    if (!with_room([&] { return ProxyMemoryPool::Allocate(bytes, alignment, memory).ok(); }))
      throw FailedAllocation(bytes);
    return arrow::Status::OK();
  }
  arrow::Status Reallocate(std::int64_t held, std::int64_t bytes, std::int64_t alignment,
                           std::uint8_t** memory) override {
    arrow::Status status;
    with_room([&] { return (status = ProxyMemoryPool::Reallocate(held, bytes, alignment, memory)).ok(); });
    return status;
  }
  void close() { is_closed_ = true; }

 private:
  bool is_closed_ = false;
};

using Stream = std::shared_ptr<FileStream>;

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

template <class Offset>
std::int64_t longest_string(const arrow::ArrayData& strings) {
  const Offset* offsets = strings.GetValues<Offset>(1);
  Offset longest = 0;
  for (std::int64_t k = 0; k < strings.length; ++k) longest = std::max(longest, offsets[k + 1] - offsets[k]);
  return longest;
}

/// At most how many bytes one value has.
std::int64_t longest_value(const arrow::ArrayData& data) {
  const arrow::Type::type type = data.type->storage_id();
  if (arrow::is_binary_like(type)) return longest_string<std::int32_t>(data);
  if (arrow::is_large_binary_like(type)) return longest_string<std::int64_t>(data);
  if (arrow::is_binary_view_like(type)) return arrow::util::TotalBufferSize(data);
  std::int64_t longest = data.dictionary ? longest_value(*data.dictionary) : data.type->byte_width();
  for (const auto& child : data.child_data) longest = std::max(longest, longest_value(*child));
  return longest;
}

class ParquetFormat {
 public:
  /// About the most bytes that writing the batch handles between two looks for an interrupt.
  static std::int64_t longest_step(const arrow::RecordBatch& batch) {
    std::int64_t longest = 0;
    for (const auto& column : batch.column_data()) longest = std::max(longest, longest_value(*column));
    // The values of one row are written many at a time.
    constexpr std::int64_t kValuesAtOnce = 1024;
    return std::min(std::min(longest, kGroupBytes) * kValuesAtOnce, arrow::util::TotalBufferSize(batch));
  }

  ParquetFormat(const arrow::Schema& schema, const Stream& stream) {
    require_parquet_types(schema.fields());
    // With an index of pages, a giant row could not span several.
    const auto properties = parquet::WriterProperties::Builder()
                                .compression(arrow::Compression::ZSTD)
                                ->enable_page_checksum()
                                ->disable_write_page_index()
                                ->memory_pool(&pool_)
                                ->build();
    std::shared_ptr<parquet::SchemaDescriptor> columns;
    check(parquet::arrow::ToParquetSchema(&schema, *properties, *arrow_properties_, &columns));
    // Only this copy of the schema keeps the fields' metadata and the types that Parquet lacks.
    const auto notes = schema.metadata() ? schema.metadata()->Copy() : std::make_shared<arrow::KeyValueMetadata>();
    notes->Append("ARROW:schema", arrow::util::base64_encode(check(arrow::ipc::SerializeSchema(schema))->ToString()));
    const auto root = std::static_pointer_cast<parquet::schema::GroupNode>(columns->schema_root());
    file_ = parquet::ParquetFileWriter::Open(stream, root, properties, notes);
  }
  ParquetFormat(const ParquetFormat&) = delete;
  ParquetFormat& operator=(const ParquetFormat&) = delete;
  ~ParquetFormat() { pool_.close(); }

  void write(const arrow::RecordBatch& batch) {
    for (std::int64_t row = 0; row < batch.num_rows();) {
      auto [count, bytes] = fitting_rows(batch, row);
      // Small batches join into a group, in memory. Any other goes straight to the file.
      if (count == kGroupRows || bytes >= kHeldBytes) {
        group_ = file_->AppendRowGroup();
      } else if (group_ == nullptr || !group_->buffered() || held_rows_ == kGroupRows || held_bytes_ >= kHeldBytes) {
        group_ = file_->AppendBufferedRowGroup();
        held_rows_ = held_bytes_ = 0;
      }
      if (group_->buffered()) {
        count = std::min(count, kGroupRows - held_rows_);
        held_rows_ += count;
        held_bytes_ += bytes;
      }
      write_rows(batch, row, row + count);
      row += count;
    }
  }

  void close() {
    // Awkward cannot read a file with no group.
    if (group_ == nullptr) file_->AppendBufferedRowGroup();
    file_->Close();
  }

 private:
  static constexpr std::int64_t kHeldBytes = 8 << 20;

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

  ClosablePool pool_;
  std::shared_ptr<parquet::ArrowWriterProperties> arrow_properties_ =
      parquet::ArrowWriterProperties::Builder().store_schema()->build();
  parquet::ArrowWriteContext context_{arrow::default_memory_pool(), arrow_properties_.get()};
  std::unique_ptr<parquet::ParquetFileWriter> file_;
  parquet::RowGroupWriter* group_ = nullptr;
  std::int64_t held_rows_ = 0;
  std::int64_t held_bytes_ = 0;
};

class IpcFormat {
 public:
  /// It only copies, in pieces.
  static std::int64_t longest_step(const arrow::RecordBatch& /*batch*/) { return 0; }

  IpcFormat(const arrow::Schema& schema, const Stream& stream) {
    auto options = arrow::ipc::IpcWriteOptions::Defaults();
    options.allow_64bit = true;
    file_ = check(arrow::ipc::MakeFileWriter(stream, std::make_shared<arrow::Schema>(schema), options));
  }

  void write(const arrow::RecordBatch& batch) {
    for (std::int64_t row = 0; row < batch.num_rows();) {
      const std::int64_t count = fitting_rows(batch, row).count;
      check(file_->WriteRecordBatch(*batch.Slice(row, count)));
      row += count;
    }
  }

  void close() { check(file_->Close()); }

 private:
  std::shared_ptr<arrow::ipc::RecordBatchWriter> file_;
};

/// Releases whichever of the two Arrow has not taken over, also on failure.
struct GivenBatch {
  ArrowSchema* schema;
  ArrowArray* array;

  ~GivenBatch() {
    SchemaOwner::release_if_held(*schema);
    ArrayOwner::release_if_held(*array);
  }
};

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
    const GivenBatch given{schema, array};
    trying_to("write", path_.string(), [&] {
      const auto batch = check(arrow::ImportRecordBatch(array, schema));
      if (!format_) format_ = std::make_shared<Format>(*(schema_ = batch->schema()), stream_);
      if (!schema_->Equals(batch->schema(), /*check_metadata=*/true)) {
        throw std::runtime_error("its batches have different types");
      }
      advance(Format::longest_step(*batch), [format = format_, batch] { format->write(*batch); });
    });
  }

  void commit() override {
    trying_to("write", path_.string(), [&] {
      if (!format_) throw std::runtime_error("it has no batch to tell its type");
      advance(0, [format = format_] { format->close(); });
      file_.commit();
    });
  }

 private:
  /// After a failure the file lacks some rows, and an interrupted step may still be under way.
  template <class Step>
  void advance(std::int64_t bytes, const Step& step) {
    if (std::exchange(is_spoilt_, true)) throw std::runtime_error("an earlier write to it failed");
    // A step may first finish the last batch's row group.
    interruptibly(std::max(bytes, std::exchange(last_bytes_, bytes)), step);
    is_spoilt_ = false;
  }

  std::filesystem::path path_;
  OutputFile file_;
  std::shared_ptr<arrow::Schema> schema_;
  Stream stream_;
  /// Made once the first batch has told the schema.
  std::shared_ptr<Format> format_;
  std::int64_t last_bytes_ = 0;
  bool is_spoilt_ = false;
};

}  // namespace

std::unique_ptr<TableWriter> create_parquet(const std::filesystem::path& path) {
  return trying_to("write", path.string(), [&] { return std::make_unique<Writer<ParquetFormat>>(path); });
}

std::unique_ptr<TableWriter> create_arrow_ipc(const std::filesystem::path& path) {
  return trying_to("write", path.string(), [&] { return std::make_unique<Writer<IpcFormat>>(path); });
}

}  // namespace serrate::files
