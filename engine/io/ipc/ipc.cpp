#include <arrow/array.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <optional>
#include <set>

#include "base/tasks.hpp"
#include "io/arrow/library/c_export.hpp"
#include "io/arrow/library/formats.hpp"
#include "io/arrow/library/leaves.hpp"
#include "io/arrow/library/reopening.hpp"
#include "io/ipc/metadata.hpp"

namespace serrate::files {
namespace {

constexpr std::string_view magic = "ARROW1";
constexpr int kBatchesFetchedAtOnce = 8;

/// The footer, which all parts of a file share.
struct IpcFile {
  explicit IpcFile(const InputFile& file)
      : input(file.require_format(magic, "an Arrow IPC file")),
        footer(read_footer()),
        lacking(disguise_wide_integers(footer, Envelope::footer)),
        schema(open_reader({})->schema()),
        leaves(*schema),
        batches(list_batches(input, footer)) {}

  std::shared_ptr<arrow::ipc::RecordBatchFileReader> open_reader(std::vector<int> columns) const {
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.included_fields = std::move(columns);
    options.ensure_alignment = arrow::ipc::Alignment::kDataTypeSpecificAlignment;
    options.use_threads = false;
    const auto bytes = std::make_shared<Reopening>(input, footer_end() - std::ssize(footer), footer);
    return check(arrow::ipc::RecordBatchFileReader::Open(bytes, options));
  }

  /// For each of these columns, its part of each batch from `first` up to `last`.
  std::vector<arrow::ArrayVector> read_columns(const std::vector<int>& wanted, int first, int last) const {
    std::vector<arrow::ArrayVector> columns(wanted.size(), arrow::ArrayVector(last - first));
    // Only fetching and unpacking are worth threads. Each needs a reader of its own.
    const bool is_remote = input.remote() != nullptr;
    const int shares = std::min(last - first, is_remote               ? kBatchesFetchedAtOnce
                                              : batches.is_compressed ? ThreadCount::current()
                                                                      : 1);
    const auto read_share = [&](int share) {
      const auto reader = open_reader(wanted);
      for (int number = first + share; number < last; number += shares) {
        const auto batch = reader->ReadRecordBatch(number);
        if (batch.status().IsOutOfMemory()) check_unpacked_sizes(input, footer, number);
        check(batch.status());
        for (int k = 0; k < std::ssize(columns); ++k) columns[k][number - first] = (*batch)->column(k);
      }
    };
    Tasks(shares, read_share, is_remote ? TaskKind::nesting : TaskKind::needed).finish();
    return columns;
  }

  InputFile input;
  std::string footer;
  std::vector<LackingType> lacking;
  std::shared_ptr<arrow::Schema> schema;
  Leaves leaves;
  BatchList batches;

 private:
  /// The file ends with the footer, its size and the magic.
  std::int64_t footer_end() const { return input.size() - std::ssize(magic) - 4; }

  std::string read_footer() const {
    std::int32_t size = 0;
    std::memcpy(&size, input.read(footer_end(), sizeof size).data(), sizeof size);
    return input.read(footer_end() - size, size);
  }
};

class IpcSource final : public ColumnSource {
 public:
  /// `bytes` is about how much of the file these batches take.
  IpcSource(std::shared_ptr<const IpcFile> file, GroupRange batches, std::int64_t bytes)
      : file_(std::move(file)), batches_(std::move(batches)), bytes_(bytes), columns_(file_->schema->num_fields()) {
    for (std::int64_t leaf = 0; leaf < file_->leaves.size(); ++leaf) ++columns_[file_->leaves.path(leaf)[0]].leaves;
  }

  std::string name() const override { return file_->input.name(); }
  std::int64_t rows() const override { return batches_.rows; }
  std::vector<std::int64_t> groups() const override { return batches_.sizes; }
  void use_threads(int count) const override { threads_ = count; }

  std::shared_ptr<ColumnSource> part(std::int64_t first, std::int64_t last) const override {
    return trying_to("read", name(), [&] {
      GroupRange some = batches_.part(first, last);
      const std::int64_t bytes = bytes_ / std::max<std::int64_t>(std::ssize(batches_.sizes), 1) * (last - first);
      return std::make_shared<IpcSource>(file_, std::move(some), bytes + 1);
    });
  }

  void schema(ArrowSchema* schema) const override {
    trying_to("read", name(), [&] { export_schema(*file_->schema, file_->lacking, schema); });
  }

  /// The footer has no sizes, so a column's share of the file is taken to be its share of the leaves.
  std::int64_t cost(std::int64_t leaf) const override {
    return trying_to("read", name(), [&] {
      const Column& column = columns_[file_->leaves.path(leaf)[0]];
      return bytes_ / file_->leaves.size() * column.leaves;
    });
  }

  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    const ThreadCount scope(threads_);
    const auto batch = reading(file_->input, [&] {
      const LeafPath& path = file_->leaves.path(leaf);
      const arrow::Field& column = *file_->schema->field(path[0]);
      const arrow::ArrayVector chunks = chunks_for(leaf);
      arrow::ArrayDataVector pieces(chunks.size());
      for_each_in_parallel(static_cast<int>(chunks.size()),
                           [&](int chunk) { pieces[chunk] = cut_leaf(column, *chunks[chunk], path); });
      auto joined = join_leaf(column, std::move(pieces), path);
      if (joined->num_rows() != rows()) throw std::runtime_error("a column and its batches disagree on their length");
      return joined;
    });
    trying_to("read", name(), [&] { export_batch(*batch, schema, array); });
  }

 private:
  /// A top-level column, which stays decoded while some of its leaves have been read and others have not.
  struct Column {
    std::int64_t leaves = 0;
    bool was_decoded = false;
    std::optional<arrow::ArrayVector> chunks;
    std::set<std::int64_t> leaves_read;
  };

  /// Opening a reader parses every field, so where columns are small, the neighbours of `index` come along.
  void decode_around(int index) const {
    constexpr std::int64_t kBytesAsSlowAsOneField = 4096;
    const std::int64_t count = std::ssize(columns_);
    const auto block =
        static_cast<int>(std::clamp<std::int64_t>(count * count * kBytesAsSlowAsOneField / bytes_, 1, count));
    std::vector<int> wanted;
    for (int other = index / block * block; other < std::min<std::int64_t>((index / block + 1) * block, count);
         ++other) {
      if (other == index || !columns_[other].was_decoded) wanted.push_back(other);
    }
    auto chunks = file_->read_columns(wanted, batches_.first, batches_.last);
    for (std::size_t k = 0; k < wanted.size(); ++k) {
      columns_[wanted[k]].chunks = std::move(chunks[k]);
      columns_[wanted[k]].was_decoded = true;
    }
  }

  arrow::ArrayVector chunks_for(std::int64_t leaf) const {
    const int index = file_->leaves.path(leaf)[0];
    Column& column = columns_[index];
    const std::scoped_lock lock(mutex_);
    if (!column.chunks) decode_around(index);
    column.leaves_read.insert(leaf);
    if (std::ssize(column.leaves_read) < column.leaves) return *column.chunks;
    column.leaves_read.clear();
    return *std::exchange(column.chunks, std::nullopt);
  }

  std::shared_ptr<const IpcFile> file_;
  GroupRange batches_;
  mutable std::atomic<int> threads_ = 0;
  std::int64_t bytes_;
  mutable std::mutex mutex_;
  mutable std::vector<Column> columns_;
};

}  // namespace

std::shared_ptr<ColumnSource> open_arrow_ipc(const InputFile& input) {
  return trying_to("read", input.name(), [&] {
    const auto file = std::make_shared<const IpcFile>(input);
    return std::make_shared<IpcSource>(file, GroupRange(file->batches.rows), file->input.size());
  });
}

}  // namespace serrate::files
