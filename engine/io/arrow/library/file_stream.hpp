#pragma once

#include <arrow/io/interfaces.h>
#include <arrow/result.h>

#include "io/disk/disk.hpp"

namespace serrate::files {

/// An OutputFile for Arrow's writers. Once closed, it refuses to write and no longer needs the file.
class FileStream final : public arrow::io::OutputStream {
 public:
  explicit FileStream(OutputFile& file) : file_(&file) {}

  arrow::Status Write(const void* data, std::int64_t bytes) override {
    if (file_ == nullptr) return refusal();
    // Arrow does not expect exceptions.
    try {
      file_->write({static_cast<const char*>(data), static_cast<std::size_t>(bytes)});
      return arrow::Status::OK();
    } catch (const std::exception& error) {
      return arrow::Status::IOError(error.what());
    }
  }

  arrow::Result<std::int64_t> Tell() const override {
    if (file_ == nullptr) return refusal();
    return file_->size();
  }

  arrow::Status Close() override {
    file_ = nullptr;
    return arrow::Status::OK();
  }

  bool closed() const override { return file_ == nullptr; }

 private:
  static arrow::Status refusal() { return arrow::Status::Invalid("the file is closed"); }

  OutputFile* file_;
};

}  // namespace serrate::files
