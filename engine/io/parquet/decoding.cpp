#include "io/parquet/decoding.hpp"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <algorithm>

#include "base/cancellation.hpp"
#include "io/arrow/library/failures.hpp"
#include "io/parquet/int96.hpp"
#include "io/parquet/pages/leaf.hpp"

namespace serrate::files {

using std::int64_t;

/// One leaf on its way.
class LeafDecoder::Job {
 public:
  virtual ~Job() = default;

  /// False if something that it needs has failed already.
  virtual bool is_sound() const { return true; }
  /// The pieces for join_leaf().
  virtual arrow::ArrayDataVector finish() = 0;
};

namespace {

/// Consecutive row groups, which are one task.
using Run = std::vector<int>;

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

std::vector<Run> plan_runs(const ParquetFile& file, const GroupRange& groups, int leaf) {
  // Row groups smaller than this are decoded together, since each task sets up its own decoders.
  constexpr int64_t kValuesPerTask = 1 << 16;
  // Arrow cannot read a nested dictionary across row groups, each of which has its own.
  const bool one_each = has_dictionary(*file.schema, file.leaves.path(leaf));
  std::vector<Run> runs;
  int64_t values = kValuesPerTask;
  for (int group = groups.first; group < groups.last; ++group) {
    if (groups.sizes[group - groups.first] == 0) continue;
    if (one_each || values >= kValuesPerTask) {
      runs.emplace_back();
      values = 0;
    }
    runs.back().push_back(group);
    values += std::clamp<int64_t>(file.footer->RowGroup(group)->ColumnChunk(leaf)->num_values(), 0, kValuesPerTask);
  }
  return runs;
}

/// By Arrow's reader, which takes every type.
class GeneralJob final : public LeafDecoder::Job {
 public:
  GeneralJob(const ParquetFile& file, const GroupRange& groups, int leaf, TaskKind kind)
      : runs_(plan_runs(file, groups, leaf)),
        pieces_(runs_.size()),
        tasks_(
            static_cast<int>(runs_.size()), [this, &file, leaf](int run) { decode(file, leaf, run); }, kind) {}

  arrow::ArrayDataVector finish() override {
    tasks_.finish();
    arrow::ArrayDataVector all;
    for (const auto& some : pieces_) all.insert(all.end(), some.begin(), some.end());
    return all;
  }

 private:
  void decode(const ParquetFile& file, int leaf, int run) {
    const LeafPath& path = file.leaves.path(leaf);
    if (!file.has_far_times) require_near_times(*file.reader->parquet_reader(), leaf, runs_[run]);
    const auto table = check(file.reader->ReadRowGroups(runs_[run], {leaf}));
    if (table->num_columns() != 1) throw std::runtime_error("leaf " + std::to_string(leaf) + " cannot be read alone");
    for (const auto& chunk : table->column(0)->chunks())
      pieces_[run].push_back(cut_leaf(*file.schema->field(path[0]), *chunk, path));
  }

  std::vector<Run> runs_;
  std::vector<arrow::ArrayDataVector> pieces_;
  Tasks tasks_;
};

class PagedJob final : public LeafDecoder::Job {
 public:
  PagedJob(std::shared_ptr<PagedLeaf> leaf, std::shared_ptr<PagedLeaf> skeleton)
      : leaf_(std::move(leaf)), skeleton_(std::move(skeleton)) {}

  bool is_sound() const override { return !skeleton_->has_failed(); }
  arrow::ArrayDataVector finish() override { return {leaf_->finish(*skeleton_)}; }

 private:
  std::shared_ptr<PagedLeaf> leaf_;
  std::shared_ptr<PagedLeaf> skeleton_;
};

}  // namespace

LeafDecoder::LeafDecoder(const ParquetFile& file, const GroupRange& groups) : file_(file), groups_(groups) {}

LeafDecoder::~LeafDecoder() = default;

std::unique_ptr<LeafDecoder::Job> LeafDecoder::make_job(int64_t leaf, TaskKind kind) {
  const LeafPath& path = file_.leaves.path(leaf);
  auto plan = LeafPlan::find(file_, groups_, static_cast<int>(leaf));
  if (!plan) return std::make_unique<GeneralJob>(file_, groups_, static_cast<int>(leaf), kind);
  std::shared_ptr<PagedLeaf> own;
  std::shared_ptr<PagedLeaf>& skeleton = path.size() == 1 ? own : skeletons_[{path.begin(), path.end() - 1}];
  const bool builds_skeleton = !skeleton || skeleton->has_failed();
  const auto paged = std::make_shared<PagedLeaf>(file_.input, *std::move(plan), builds_skeleton, kind);
  if (builds_skeleton) skeleton = paged;
  return std::make_unique<PagedJob>(paged, skeleton);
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
    // Work that was begun earlier may have failed for a reason that has passed, such as its cancelled token, and a
    // damaged sibling must not spoil this leaf.
    check_cancelled();
    return try_reading(leaf);
  }
}

std::shared_ptr<arrow::RecordBatch> LeafDecoder::try_reading(int64_t leaf) {
  std::unique_lock lock(mutex_);
  auto begun = begun_.extract(leaf);
  const std::unique_ptr<Job> job =
      begun && begun.mapped()->is_sound() ? std::move(begun.mapped()) : make_job(leaf, TaskKind::needed);
  lock.unlock();
  const LeafPath& path = file_.leaves.path(leaf);
  return join_leaf(*file_.schema->field(path[0]), job->finish(), path);
}

}  // namespace serrate::files
