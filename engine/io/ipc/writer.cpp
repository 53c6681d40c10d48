#include <arrow/ipc/writer.h>

#include "io/arrow/library/formats.hpp"
#include "io/arrow/library/table_writer.hpp"

namespace serrate::files {
namespace {

class IpcFormat {
 public:
  IpcFormat(const arrow::RecordBatch& first, const std::shared_ptr<FileStream>& stream, const WriteOptions& given)
      : limit_(group_limit(given)) {
    auto options = arrow::ipc::IpcWriteOptions::Defaults();
    options.allow_64bit = true;
    options.use_threads = false;
    if (const auto type = compression_of(given, {"uncompressed", "zstd", "lz4"});
        type != arrow::Compression::UNCOMPRESSED) {
      const int level = given.compression_level.value_or(arrow::util::kUseDefaultCompressionLevel);
      options.codec = check(arrow::util::Codec::Create(type, level));
    }
    file_ = check(arrow::ipc::MakeFileWriter(stream, first.schema(), options));
  }

  void write(const arrow::RecordBatch& batch) {
    for (std::int64_t row = 0; row < batch.num_rows();) {
      const std::int64_t count = fitting_rows(batch, row, limit_).count;
      check(file_->WriteRecordBatch(*batch.Slice(row, count)));
      row += count;
    }
  }

  void close() { check(file_->Close()); }

 private:
  Rows limit_;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> file_;
};

}  // namespace

std::unique_ptr<TableWriter> create_arrow_ipc(const std::filesystem::path& path, const WriteOptions& options) {
  return trying_to("write", path.string(), [&] { return std::make_unique<Writer<IpcFormat>>(path, options); });
}

}  // namespace serrate::files
