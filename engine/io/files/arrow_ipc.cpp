#include <arrow/array.h>
#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <serrate/arrow_files.hpp>

#include <algorithm>
#include <mutex>
#include <optional>
#include <set>

#include "failures.hpp"
#include "leaves.hpp"

namespace serrate {
namespace files {
namespace {

class IpcSource final : public ColumnSource {
 public:
  explicit IpcSource(const std::filesystem::path& path)
      : file_(path, "ARROW1", "an Arrow IPC file"), leaves_(*read_footer()), columns_(schema_->num_fields()) {
    for (std::int64_t leaf = 0; leaf < leaves_.size(); ++leaf) ++columns_[leaves_.path(leaf)[0]].leaves;
  }

  std::string name() const override { return file_.name(); }

  std::int64_t rows() const override { return rows_; }

  void schema(ArrowSchema* schema) const override {
    trying_to("read", name(), [&] { check(arrow::ExportSchema(*schema_, schema)); });
  }

  /// The footer has no sizes, so a column's share of the file is taken to be its share of the leaves.
  std::int64_t cost(std::int64_t leaf) const override {
    return trying_to("read", name(), [&] {
      const Column& column = columns_[leaves_.path(leaf)[0]];
      return file_.size() / leaves_.size() * column.leaves;
    });
  }

  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    const auto batch = reading(file_, [&] {
      const LeafPath& path = leaves_.path(leaf);
      auto joined = join_leaf(*schema_->field(path[0]), chunks_for(leaf), path);
      if (joined->num_rows() != rows_) throw std::runtime_error("a column and its batches disagree on their length");
      return joined;
    });
    trying_to("read", name(), [&] { check(arrow::ExportRecordBatch(*batch, array, schema)); });
  }

 private:
  /// A top-level column, which stays decoded while some of its leaves have been read and others have not.
  struct Column {
    std::int64_t leaves = 0;
    bool was_decoded = false;
    std::optional<arrow::ArrayVector> chunks;
    std::set<std::int64_t> leaves_read;
  };

  /// Reads rather than maps the file: a mapping would change, or fault, under arrays that are already loaded.
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> open_reader(std::vector<int> columns) const {
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.included_fields = std::move(columns);
    options.ensure_alignment = arrow::ipc::Alignment::kDataTypeSpecificAlignment;
    const std::shared_ptr<arrow::io::RandomAccessFile> input =
        check(arrow::io::ReadableFile::Open(file_.open().duplicate()));
    return check(arrow::ipc::RecordBatchFileReader::Open(input, options));
  }

  std::shared_ptr<arrow::Schema> read_footer() {
    const auto reader = open_reader({});
    rows_ = check(reader->CountRows());
    if (rows_ < 0) throw std::runtime_error("its number of rows is negative");
    schema_ = reader->schema();
    return schema_;
  }

  /// Opening a reader parses every field, so where columns are small, the neighbours of `index` come along.
  void decode_around(int index) const {
    constexpr std::int64_t kBytesAsSlowAsOneField = 4096;
    const std::int64_t count = schema_->num_fields();
    const auto block =
        static_cast<int>(std::clamp<std::int64_t>(count * count * kBytesAsSlowAsOneField / file_.size(), 1, count));
    std::vector<int> wanted;
    for (int other = index / block * block; other < std::min<std::int64_t>((index / block + 1) * block, count);
         ++other) {
      if (other == index || !columns_[other].was_decoded) wanted.push_back(other);
    }
    const auto reader = open_reader(wanted);
    std::vector<arrow::ArrayVector> chunks(wanted.size());
    for (int number = 0; number < reader->num_record_batches(); ++number) {
      const auto batch = check(reader->ReadRecordBatch(number));
      for (int k = 0; k < std::ssize(wanted); ++k) chunks[k].push_back(batch->column(k));
    }
    for (std::size_t k = 0; k < wanted.size(); ++k) {
      columns_[wanted[k]].chunks = std::move(chunks[k]);
      columns_[wanted[k]].was_decoded = true;
    }
  }

  arrow::ArrayVector chunks_for(std::int64_t leaf) const {
    const int index = leaves_.path(leaf)[0];
    Column& column = columns_[index];
    const std::scoped_lock lock(mutex_);
    if (!column.chunks) decode_around(index);
    column.leaves_read.insert(leaf);
    if (std::ssize(column.leaves_read) < column.leaves) return *column.chunks;
    column.leaves_read.clear();
    return *std::exchange(column.chunks, std::nullopt);
  }

  InputFile file_;
  std::shared_ptr<arrow::Schema> schema_;
  std::int64_t rows_ = 0;
  Leaves leaves_;
  mutable std::mutex mutex_;
  mutable std::vector<Column> columns_;
};

}  // namespace
}  // namespace files

std::shared_ptr<ColumnSource> open_arrow_ipc(const std::filesystem::path& path) {
  return files::trying_to("read", path.string(), [&] { return std::make_shared<files::IpcSource>(path); });
}

void write_arrow_ipc(const std::filesystem::path& path, ArrowSchema* schema, ArrowArray* array) {
  using files::check;
  files::trying_to("write", path.string(), [&] {
    const auto batch = files::import_batch(schema, array);
    auto options = arrow::ipc::IpcWriteOptions::Defaults();
    options.allow_64bit = true;

    files::OutputFile file(path);
    const auto stream = check(arrow::io::FileOutputStream::Open(file.descriptor().duplicate()));
    const auto writer = check(arrow::ipc::MakeFileWriter(stream, batch->schema(), options));
    check(writer->WriteRecordBatch(*batch));
    check(writer->Close());
    check(stream->Close());
    file.commit();
  });
}

}  // namespace serrate
