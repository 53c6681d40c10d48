// What the Parquet and IPC writers share.
#pragma once

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/compression.h>

#include <algorithm>
#include <initializer_list>
#include <serrate/arrow_files.hpp>
#include <tuple>
#include <utility>

#include "io/arrow/library/failures.hpp"
#include "io/arrow/library/file_stream.hpp"
#include "io/arrow/struct_owner.hpp"

namespace serrate::files {

// Small enough that a large file decodes on many cores and streams in little memory, and large enough that the footer
// stays small.
inline constexpr std::int64_t kGroupRows = 1 << 18;
inline constexpr std::int64_t kGroupBytes = 64 << 20;

struct Rows {
  std::int64_t count, bytes;
};

inline bool has_group_size(const WriteOptions& options) { return options.group_rows || options.group_bytes; }

/// The most that one group holds.
inline Rows group_limit(const WriteOptions& options) {
  if (!has_group_size(options)) return {kGroupRows, kGroupBytes};
  const Rows limit{options.group_rows.value_or(INT64_MAX), options.group_bytes.value_or(INT64_MAX)};
  if (limit.count < 1 || limit.bytes < 1) throw Error(ErrorKind::value, "the size of a group of rows must be positive");
  return limit;
}

/// The codec that the options name, or else the first of those that the format allows. Checks its level.
inline arrow::Compression::type compression_of(const WriteOptions& options,
                                               std::initializer_list<std::string> allowed) {
  using arrow::util::Codec;
  const std::string name = options.compression.value_or(*allowed.begin());
  if (std::ranges::find(allowed, name) == allowed.end()) {
    std::string choices;
    for (const std::string& choice : allowed) choices += (choices.empty() ? "" : ", ") + choice;
    throw Error(ErrorKind::value, "compression must be one of " + choices);
  }
  const auto type = check(Codec::GetCompressionType(name));
  if (!options.compression_level) return type;
  if (!Codec::SupportsCompressionLevel(type)) throw Error(ErrorKind::value, name + " has no compression_level");
  const int lowest = check(Codec::MinimumCompressionLevel(type));
  const int highest = check(Codec::MaximumCompressionLevel(type));
  if (*options.compression_level >= lowest && *options.compression_level <= highest) return type;
  throw Error(ErrorKind::value, "the compression_level of " + name + " must be from " + std::to_string(lowest) +
                                    " to " + std::to_string(highest));
}

/// As many rows from `first` as fit in a group, and at least one.
inline Rows fitting_rows(const arrow::RecordBatch& batch, std::int64_t first, const Rows& limit) {
  const auto size_of = [&](std::int64_t count) {
    const auto exact = arrow::util::ReferencedBufferSize(*batch.Slice(first, count));
    return exact.ok() ? *exact : arrow::util::TotalBufferSize(batch) / batch.num_rows() * count;
  };
  // That of any dictionaries, which fewer rows would not shrink.
  const std::int64_t fixed = size_of(0);
  for (std::int64_t count = std::min(batch.num_rows() - first, limit.count);;) {
    const std::int64_t bytes = size_of(count) - fixed;
    if (bytes <= limit.bytes || count == 1) return {count, bytes};
    const double fitting = static_cast<double>(count) * static_cast<double>(limit.bytes) / static_cast<double>(bytes);
    count = std::clamp<std::int64_t>(static_cast<std::int64_t>(fitting), 1, count * 7 / 8);
  }
}

/// Releases whichever of the two Arrow has not taken over, also on failure.
struct GivenBatch {
  ArrowSchema* schema;
  ArrowArray* array;

  ~GivenBatch() {
    SchemaOwner::release_if_held(*schema);
    ArrayOwner::release_if_held(*array);
  }
};

/// A Format is made from the first batch, a FileStream and the options, and has write(batch) and close().
template <class Format>
class Writer final : public TableWriter {
 public:
  Writer(std::filesystem::path path, WriteOptions options)
      : path_(std::move(path)),
        options_(std::move(options)),
        file_(path_),
        stream_(std::make_shared<FileStream>(file_)) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() override {
    // Otherwise a writer that was not committed would first write all that it holds.
    std::ignore = stream_->Close();
    // The destructor of Arrow's writer crashes on a dictionary that failed to grow.
    if (ran_out_of_memory_) std::ignore = format_.release();
  }

  void write(ArrowSchema* schema, ArrowArray* array) override {
    const GivenBatch given{schema, array};
    attempt([&] {
      const auto batch = check(arrow::ImportRecordBatch(array, schema));
      if (!format_) {
        schema_ = batch->schema();
        format_ = std::make_unique<Format>(*batch, stream_, options_);
      }
      if (!schema_->Equals(batch->schema(), /*check_metadata=*/true)) {
        throw std::runtime_error("its batches have different types");
      }
      advance([&] { format_->write(*batch); });
    });
  }

  void commit() override {
    attempt([&] {
      if (!format_) throw std::runtime_error("it has no batch to tell its type");
      advance([&] { format_->close(); });
      file_.commit();
    });
  }

 private:
  template <class Work>
  void attempt(const Work& work) {
    try {
      trying_to("write", path_.string(), work);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::memory) ran_out_of_memory_ = true;
      throw;
    }
  }

  /// After a failure the file lacks some rows.
  template <class Step>
  void advance(const Step& step) {
    if (std::exchange(is_spoilt_, true)) throw std::runtime_error("an earlier write to it failed");
    step();
    is_spoilt_ = false;
  }

  std::filesystem::path path_;
  WriteOptions options_;
  OutputFile file_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<FileStream> stream_;
  std::unique_ptr<Format> format_;
  bool is_spoilt_ = false;
  bool ran_out_of_memory_ = false;
};

}  // namespace serrate::files
