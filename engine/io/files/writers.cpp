// Writes Parquet and Arrow IPC files.
#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/writer.h>
#include <serrate/arrow_files.hpp>

#include <algorithm>
#include <optional>
#include <tuple>

#include "failures.hpp"
#include "tasks.hpp"

namespace serrate {
namespace files {
namespace {

/// Small enough that a large file decodes on many cores and streams in little memory, and large enough that the footer
/// stays small.
constexpr std::int64_t rows_per_group = 1 << 18;

using Schema = std::shared_ptr<arrow::Schema>;
using Stream = std::shared_ptr<arrow::io::OutputStream>;

std::shared_ptr<parquet::arrow::FileWriter> start_parquet(const Schema& schema, const Stream& stream) {
  parquet::WriterProperties::Builder properties;
  properties.compression(arrow::Compression::ZSTD)->enable_page_checksum()->max_row_group_length(rows_per_group);
  // Only the stored schema keeps the fields' metadata and the types that Parquet lacks.
  const auto arrow_properties = parquet::ArrowWriterProperties::Builder().store_schema()->build();
  return check(parquet::arrow::FileWriter::Open(*schema, arrow::default_memory_pool(), stream, properties.build(),
                                                arrow_properties));
}

std::shared_ptr<arrow::ipc::RecordBatchWriter> start_arrow_ipc(const Schema& schema, const Stream& stream) {
  auto options = arrow::ipc::IpcWriteOptions::Defaults();
  options.allow_64bit = true;
  return check(arrow::ipc::MakeFileWriter(stream, schema, options));
}

/// Parquet's writer is slow and cannot be interrupted, so it gets a few megabytes at a time. It joins them into groups.
std::int64_t rows_per_call(const parquet::arrow::FileWriter& /*writer*/, const arrow::RecordBatch& batch) {
  constexpr std::int64_t bytes_per_call = 8 << 20;
  const std::int64_t calls = arrow::util::TotalBufferSize(batch) / bytes_per_call + 1;
  return std::clamp<std::int64_t>(batch.num_rows() / calls, 1, rows_per_group);
}

std::int64_t rows_per_call(const arrow::ipc::RecordBatchWriter& /*writer*/, const arrow::RecordBatch& /*batch*/) {
  return rows_per_group;
}

/// Takes over both structs, even if it throws.
std::shared_ptr<arrow::RecordBatch> import_batch(ArrowSchema* schema, ArrowArray* array) {
  auto batch = arrow::ImportRecordBatch(array, schema);
  if (schema->release != nullptr) schema->release(schema);
  if (array->release != nullptr) array->release(array);
  return check(std::move(batch));
}

/// `Start` makes the format's own writer, once the first batch has told the schema.
template <auto Start>
class Writer final : public TableWriter {
 public:
  explicit Writer(std::filesystem::path path) : path_(std::move(path)) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  /// Otherwise an abandoned writer would first write all that it holds.
  ~Writer() override {
    if (stream_) std::ignore = stream_->Close();
  }

  void open() {
    trying_to("write", path_.string(), [&] {
      if (!file_) stream_ = check(arrow::io::FileOutputStream::Open(file_.emplace(path_).descriptor().duplicate()));
    });
  }

  void write(ArrowSchema* schema, ArrowArray* array) override {
    const auto batch = trying_to("write", path_.string(), [&] { return import_batch(schema, array); });
    open();
    trying_to("write", path_.string(), [&] {
      if (!writer_) writer_ = Start(schema_ = batch->schema(), stream_);
      if (!schema_->Equals(batch->schema(), /*check_metadata=*/true)) {
        throw std::runtime_error("its batches have different types");
      }
      const std::int64_t step = rows_per_call(*writer_, *batch);
      for (std::int64_t row = 0; row < batch->num_rows(); row += step) {
        check_interrupt();
        check(writer_->WriteRecordBatch(*batch->Slice(row, step)));
      }
    });
  }

  void commit() override {
    trying_to("write", path_.string(), [&] {
      if (!file_ || !writer_) throw std::runtime_error("it has no batch to tell its type");
      check(writer_->Close());
      check(stream_->Close());
      file_->commit();
    });
  }

 private:
  std::filesystem::path path_;
  std::optional<OutputFile> file_;
  Schema schema_;
  Stream stream_;
  decltype(Start(schema_, stream_)) writer_;
};

/// A path that cannot be written shows now, before any work is done for it.
template <auto Start>
std::unique_ptr<TableWriter> create(const std::filesystem::path& path) {
  auto writer = std::make_unique<Writer<Start>>(path);
  writer->open();
  return writer;
}

template <auto Start>
void write_whole(const std::filesystem::path& path, ArrowSchema* schema, ArrowArray* array) {
  Writer<Start> writer(path);
  writer.write(schema, array);
  writer.commit();
}

}  // namespace
}  // namespace files

std::unique_ptr<TableWriter> create_parquet(const std::filesystem::path& path) {
  return files::create<files::start_parquet>(path);
}

std::unique_ptr<TableWriter> create_arrow_ipc(const std::filesystem::path& path) {
  return files::create<files::start_arrow_ipc>(path);
}

void write_parquet(const std::filesystem::path& path, ArrowSchema* schema, ArrowArray* array) {
  files::write_whole<files::start_parquet>(path, schema, array);
}

void write_arrow_ipc(const std::filesystem::path& path, ArrowSchema* schema, ArrowArray* array) {
  files::write_whole<files::start_arrow_ipc>(path, schema, array);
}

}  // namespace serrate
