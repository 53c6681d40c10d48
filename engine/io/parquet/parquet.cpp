#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <atomic>

#include "base/tasks.hpp"
#include "io/arrow/library/c_export.hpp"
#include "io/arrow/library/failures.hpp"
#include "io/arrow/library/formats.hpp"
#include "io/arrow/library/leaves.hpp"
#include "io/parquet/decoding.hpp"
#include "io/parquet/fetching.hpp"
#include "io/parquet/file.hpp"

namespace serrate::files {
namespace {

class ParquetSource final : public ColumnSource {
 public:
  ParquetSource(std::shared_ptr<const ParquetFile> file, GroupRange groups)
      : file_(std::move(file)), groups_(std::move(groups)), decoder_(*file_, groups_) {
    if (file_->input.remote() == nullptr) return;
    fetcher_.emplace(*file_, groups_, [this](std::span<const std::int64_t> leaves) { decoder_.begin(leaves); });
  }

  std::string name() const override { return file_->input.name(); }
  std::int64_t rows() const override { return groups_.rows; }
  std::vector<std::int64_t> groups() const override { return groups_.sizes; }
  bool has_empty_missing_lists() const override { return true; }
  void use_threads(int count) const override { threads_ = count; }

  std::shared_ptr<ColumnSource> part(std::int64_t first, std::int64_t last) const override {
    return trying_to("read", name(), [&] { return std::make_shared<ParquetSource>(file_, groups_.part(first, last)); });
  }

  void schema(ArrowSchema* schema) const override {
    trying_to("read", name(), [&] { export_schema(*file_->schema, file_->lacking, schema); });
  }

  std::int64_t cost(std::int64_t leaf) const override {
    return trying_to("read", name(), [&] {
      // More than any other, so that a list's offsets come from a plain leaf.
      if (is_encrypted(leaf)) return file_->input.size();
      std::int64_t bytes = 0;
      for (int group = groups_.first; group < groups_.last; ++group) {
        const auto chunk = file_->footer->RowGroup(group)->ColumnChunk(static_cast<int>(leaf));
        bytes += std::clamp<std::int64_t>(chunk->total_compressed_size(), 0, file_->input.size());
      }
      return bytes;
    });
  }

  void read_ahead(std::span<const std::int64_t> leaves) const override {
    const ThreadCount scope(threads_);
    fetcher_ ? fetcher_->start(leaves) : decoder_.begin(leaves);
  }

  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    const ThreadCount scope(threads_);
    const auto batch = reading(file_->input, [&] {
      if (is_encrypted(leaf)) {
        throw std::runtime_error("its column " +
                                 file_->footer->schema()->Column(static_cast<int>(leaf))->path()->ToDotString() +
                                 " is encrypted; decrypt it with pyarrow.parquet.encryption");
      }
      const RemoteFile::Held fetched = fetcher_ ? fetcher_->wait_for(leaf) : nullptr;
      auto joined = decoder_.read(leaf);
      if (fetcher_) fetcher_->release(leaf);
      if (joined->num_rows() != rows())
        throw std::runtime_error("a column and the footer disagree on the number of rows");
      return joined;
    });
    trying_to("read", name(), [&] { export_batch(*batch, schema, array); });
  }

 private:
  /// Under a plain footer. Throws if there is no such leaf.
  bool is_encrypted(std::int64_t leaf) const {
    file_->leaves.path(leaf);
    if (!file_->footer->is_encryption_algorithm_set() || groups_.first == groups_.last) return false;
    try {
      return file_->footer->RowGroup(groups_.first)->ColumnChunk(static_cast<int>(leaf))->crypto_metadata() != nullptr;
    } catch (const parquet::ParquetException&) {
      // A column with a key of its own has its description encrypted too.
      return true;
    }
  }

  std::shared_ptr<const ParquetFile> file_;
  GroupRange groups_;
  mutable std::atomic<int> threads_ = 0;
  // For a remote file. It outlives the tasks of the decoder, which read its bytes.
  mutable std::optional<ChunkFetcher> fetcher_;
  mutable LeafDecoder decoder_;
};

}  // namespace

std::shared_ptr<ColumnSource> open_parquet(const InputFile& input) {
  return trying_to("read", input.name(), [&] {
    const auto file = std::make_shared<const ParquetFile>(input);
    if (RemoteFile* remote = input.remote()) remote->read_only_what_is_held();
    return std::make_shared<ParquetSource>(file, file->all_groups());
  });
}

}  // namespace serrate::files
