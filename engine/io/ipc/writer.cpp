#include <arrow/ipc/writer.h>

#include "io/arrow/library/formats.hpp"
#include "io/arrow/library/table_writer.hpp"

namespace serrate::files {
namespace {

class IpcFormat {
 public:
  IpcFormat(const arrow::RecordBatch& first, const std::shared_ptr<FileStream>& stream) {
    auto options = arrow::ipc::IpcWriteOptions::Defaults();
    options.allow_64bit = true;
    file_ = check(arrow::ipc::MakeFileWriter(stream, first.schema(), options));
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

}  // namespace

std::unique_ptr<TableWriter> create_arrow_ipc(const std::filesystem::path& path) {
  return trying_to("write", path.string(), [&] { return std::make_unique<Writer<IpcFormat>>(path); });
}

}  // namespace serrate::files
