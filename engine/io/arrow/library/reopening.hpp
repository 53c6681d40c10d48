#pragma once

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/future.h>

#include <algorithm>

#include "io/arrow/library/failures.hpp"

namespace serrate::files {

/// Opens the file for each read, so that a reader can be kept without holding a descriptor. It reads rather than maps:
/// a mapping would change, or fault, under arrays that are already loaded.
class Reopening final : public arrow::io::RandomAccessFile {
 public:
  /// Readers see `edit` in place of the bytes from `edit_position` on. The file and the edit must outlive this.
  explicit Reopening(const InputFile& file, std::int64_t edit_position = 0, std::string_view edit = {})
      : file_(file), edit_position_(edit_position), edit_(edit) {}

  arrow::Result<std::int64_t> GetSize() override { return file_.size(); }

  arrow::Result<std::int64_t> ReadAt(std::int64_t position, std::int64_t bytes, void* out) override {
    if (bytes < 0) return arrow::Status::Invalid("it gives a negative size");
    const std::int64_t count = file_.read_into(position, {static_cast<char*>(out), static_cast<std::size_t>(bytes)});
    const std::int64_t first = std::max(position, edit_position_);
    const std::int64_t last = std::min(position + count, edit_position_ + std::ssize(edit_));
    if (first < last) edit_.copy(static_cast<char*>(out) + (first - position), last - first, first - edit_position_);
    return count;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(std::int64_t position, std::int64_t bytes) override {
    // A damaged file can ask for any size.
    bytes = std::min(bytes, file_.size());
    ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(bytes));
    ARROW_ASSIGN_OR_RAISE(const std::int64_t count, ReadAt(position, bytes, buffer->mutable_data()));
    return arrow::SliceBuffer(buffer, 0, count);
  }

  /// On the caller's thread, where an exception is expected.
  arrow::Future<std::shared_ptr<arrow::Buffer>> ReadAsync(const arrow::io::IOContext& /*context*/,
                                                          std::int64_t position, std::int64_t bytes,
                                                          bool allow_short_read) override {
    return RandomAccessFile::ReadAt(position, bytes, allow_short_read);
  }

  // Both formats read only at positions.
  arrow::Result<std::int64_t> Read(std::int64_t, void*) override { return no_position(); }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t) override { return no_position(); }
  arrow::Result<std::int64_t> Tell() const override { return no_position(); }
  arrow::Status Seek(std::int64_t) override { return no_position(); }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  static arrow::Status no_position() { return arrow::Status::NotImplemented("the file has no current position"); }

  const InputFile& file_;
  std::int64_t edit_position_;
  std::string_view edit_;
};

}  // namespace serrate::files
