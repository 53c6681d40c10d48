#include "io/parquet/decoding.hpp"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <algorithm>
#include <atomic>

#include "base/cancellation.hpp"
#include "io/arrow/library/failures.hpp"
#include "io/arrow/library/join.hpp"
#include "io/parquet/pages.hpp"

namespace serrate::files {

using std::int64_t;
using Data = std::shared_ptr<arrow::ArrayData>;
using Runs = std::vector<LeafDecoder::Run>;

/// The lists and structs above some plain leaves, as one of them gives them.
class LeafDecoder::Skeleton {
 public:
  Skeleton(PlainLeaf leaf, Runs groups, TaskKind kind)
      : runs(std::move(groups)),
        leaf_(std::move(leaf)),
        pieces_(runs.size()),
        tasks_(
            static_cast<int>(runs.size()), [this](int run) { pieces_[run] = leaf_.read_skeleton(runs[run]); }, kind) {}

  /// Fills `starts` and `joined`.
  void finish() {
    const std::scoped_lock lock(mutex_);
    if (joined) return;
    try {
      tasks_.finish();
      starts = {0};
      for (const Data& piece : pieces_) starts.push_back(starts.back() + PlainLeaf::count_items(*piece));
      joined = pieces_.size() == 1 ? pieces_[0] : join(pieces_);
    } catch (...) {
      has_failed = true;
      throw;
    }
    pieces_.clear();
  }

  const Runs runs;
  /// Where each run's items start, and the last end.
  std::vector<int64_t> starts;
  Data joined;
  std::atomic<bool> has_failed = false;

 private:
  std::mutex mutex_;
  PlainLeaf leaf_;
  arrow::ArrayDataVector pieces_;
  Tasks tasks_;  // Last, since they use the rest.
};

/// One leaf on its way.
class LeafDecoder::Job {
 public:
  virtual ~Job() = default;

  /// What its items wait for, if anything.
  virtual Skeleton* skeleton() const { return nullptr; }
  /// Once that is finished.
  virtual void start_items(TaskKind /*kind*/) {}
  /// The pieces for join_leaf().
  virtual arrow::ArrayDataVector finish() = 0;
};

namespace {

/// Row groups smaller than this are decoded together, since each task sets up its own decoders.
constexpr int64_t values_per_task = 1 << 16;

/// By Arrow's reader, which takes every type.
class GeneralJob final : public LeafDecoder::Job {
 public:
  GeneralJob(std::function<arrow::ArrayDataVector(const LeafDecoder::Run&)> decode, Runs runs, TaskKind kind)
      : decode_(std::move(decode)),
        runs_(std::move(runs)),
        pieces_(runs_.size()),
        tasks_(
            static_cast<int>(runs_.size()), [this](int run) { pieces_[run] = decode_(runs_[run]); }, kind) {}

  arrow::ArrayDataVector finish() override {
    tasks_.finish();
    arrow::ArrayDataVector all;
    for (const auto& some : pieces_) all.insert(all.end(), some.begin(), some.end());
    return all;
  }

 private:
  std::function<arrow::ArrayDataVector(const LeafDecoder::Run&)> decode_;
  Runs runs_;
  std::vector<arrow::ArrayDataVector> pieces_;
  Tasks tasks_;
};

class PlainJob final : public LeafDecoder::Job {
 public:
  PlainJob(PlainLeaf leaf, std::shared_ptr<LeafDecoder::Skeleton> skeleton)
      : leaf_(std::move(leaf)), skeleton_(std::move(skeleton)), validities_(skeleton_->runs.size()) {}

  LeafDecoder::Skeleton* skeleton() const override { return skeleton_.get(); }

  void start_items(TaskKind kind) override {
    if (tasks_) return;
    const int64_t width = leaf_.type().byte_width();
    if (skeleton_->starts.back() > INT64_MAX / width) throw std::runtime_error("a column is too long");
    items_ = check(arrow::AllocateBuffer(skeleton_->starts.back() * width));
    const auto decode = [this, width](int run) {
      const int64_t first = skeleton_->starts[run];
      const int64_t count = skeleton_->starts[run + 1] - first;
      const auto validity = leaf_.read_items(skeleton_->runs[run], count, items_->mutable_data() + first * width);
      validities_[run] = arrow::ArrayData::Make(arrow::int8(), count, {validity});
    };
    tasks_ = std::make_unique<Tasks>(static_cast<int>(validities_.size()), decode, kind);
  }

  arrow::ArrayDataVector finish() override {
    start_items(TaskKind::needed);
    tasks_->finish();
    return {leaf_.assemble(*skeleton_->joined, join_validity(validities_, skeleton_->starts.back()), items_)};
  }

 private:
  PlainLeaf leaf_;
  std::shared_ptr<LeafDecoder::Skeleton> skeleton_;
  std::shared_ptr<arrow::Buffer> items_;
  arrow::ArrayDataVector validities_;
  std::unique_ptr<Tasks> tasks_;
};

bool has_dictionary(const arrow::Schema& schema, const LeafPath& path) {
  const arrow::FieldVector* fields = &schema.fields();
  for (const int child : path) {
    if (child >= std::ssize(*fields)) break;
    const auto& type = (*fields)[child]->type();
    if (type->id() == arrow::Type::DICTIONARY) return true;
    fields = &type->fields();
  }
  return false;
}

}  // namespace

LeafDecoder::LeafDecoder(const ParquetFile& file, const GroupRange& groups)
    : reader_(*file.reader), schema_(*file.schema), leaves_(file.leaves), groups_(groups) {}

LeafDecoder::~LeafDecoder() = default;

Runs LeafDecoder::plan_runs(int leaf) const {
  // Arrow cannot read a nested dictionary across row groups, each of which has its own.
  const bool one_each = has_dictionary(schema_, leaves_.path(leaf));
  const auto footer = reader_.parquet_reader()->metadata();
  Runs runs;
  int64_t values = values_per_task;
  for (int group = groups_.first; group < groups_.last; ++group) {
    if (groups_.sizes[group - groups_.first] == 0) continue;
    if (one_each || values >= values_per_task) {
      runs.emplace_back();
      values = 0;
    }
    runs.back().push_back(group);
    const auto chunk = footer->RowGroup(group)->ColumnChunk(leaf);
    values += std::clamp<int64_t>(chunk->num_values(), 0, values_per_task);
  }
  return runs;
}

std::unique_ptr<LeafDecoder::Job> LeafDecoder::make_job(int64_t leaf, TaskKind kind) {
  const LeafPath& path = leaves_.path(leaf);
  const int column = static_cast<int>(leaf);
  if (const auto plain = PlainLeaf::find(*reader_.parquet_reader(), schema_, column, path); plain && groups_.rows > 0) {
    std::shared_ptr<Skeleton>& skeleton = skeletons_[{path.begin(), path.end() - 1}];
    if (!skeleton || skeleton->has_failed) skeleton = std::make_shared<Skeleton>(*plain, plan_runs(column), kind);
    return std::make_unique<PlainJob>(*plain, skeleton);
  }
  const auto decode = [this, column, &path](const Run& run) {
    const auto table = check(reader_.ReadRowGroups(run, {column}));
    if (table->num_columns() != 1) throw std::runtime_error("leaf " + std::to_string(column) + " cannot be read alone");
    arrow::ArrayDataVector pieces;
    for (const auto& chunk : table->column(0)->chunks())
      pieces.push_back(cut_leaf(*schema_.field(path[0]), *chunk, path));
    return pieces;
  };
  return std::make_unique<GeneralJob>(decode, plan_runs(column), kind);
}

void LeafDecoder::begin(std::span<const int64_t> leaves) {
  const std::scoped_lock lock(mutex_);
  try {
    for (const int64_t leaf : leaves) {
      if (!begun_.contains(leaf)) begun_.emplace(leaf, make_job(leaf, TaskKind::ahead));
    }
  } catch (const std::exception&) {
    return;  // Reading that leaf will say why.
  }
}

std::shared_ptr<arrow::RecordBatch> LeafDecoder::read(int64_t leaf) {
  try {
    return try_reading(leaf);
  } catch (const std::exception&) {
    // Work that was begun earlier may have failed for a reason that has passed, such as its cancelled token.
    check_cancelled();
    return try_reading(leaf);
  }
}

std::shared_ptr<arrow::RecordBatch> LeafDecoder::try_reading(int64_t leaf) {
  std::unique_lock lock(mutex_);
  auto begun = begun_.extract(leaf);
  // A damaged sibling must not spoil this leaf.
  const bool is_sound = begun && (begun.mapped()->skeleton() == nullptr || !begun.mapped()->skeleton()->has_failed);
  const std::unique_ptr<Job> job = is_sound ? std::move(begun.mapped()) : make_job(leaf, TaskKind::needed);
  lock.unlock();
  if (Skeleton* skeleton = job->skeleton()) {
    skeleton->finish();
    job->start_items(TaskKind::needed);
    lock.lock();
    for (const auto& [other, sibling] : begun_) {
      if (sibling->skeleton() == skeleton) sibling->start_items(TaskKind::ahead);
    }
    lock.unlock();
  }
  const LeafPath& path = leaves_.path(leaf);
  return join_leaf(*schema_.field(path[0]), job->finish(), path);
}

}  // namespace serrate::files
