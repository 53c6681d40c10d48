#include "io/parquet/pages/leaf.hpp"

#include <arrow/array/data.h>
#include <arrow/type.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "io/arrow/library/failures.hpp"

namespace serrate::files {
namespace {

using std::int64_t;

// Enough to outweigh waking a thread.
constexpr int64_t kLevelsPerThread = 1 << 17;
constexpr int64_t kBytesPerThread = 256 << 10;
// More than any machine can hold, and safe to multiply by an item's size.
constexpr int64_t kMostLevels = int64_t{1} << 56;

bool is_list(const NestedField& nested) {
  const arrow::Type::type id = nested.field->type()->id();
  return id == arrow::Type::LIST || id == arrow::Type::LARGE_LIST || id == arrow::Type::MAP;
}

// The footer counts levels, of which there is one for each item and one for each list with none.
int64_t most_items(const LeafPlan& plan, const NestedField& field) {
  return field.repetition == 0 ? plan.rows : plan.levels;
}

int threads_for(const LeafPlan& plan) {
  return static_cast<int>(std::clamp<int64_t>(std::max(plan.levels / kLevelsPerThread, plan.bytes / kBytesPerThread), 1,
                                              ThreadCount::current()));
}

}  // namespace

std::optional<LeafPlan> LeafPlan::find(const ParquetFile& file, const GroupRange& groups, int leaf) {
  LeafPlan plan{.rows = groups.rows};
  NestedField nested;
  for (const int child : file.leaves.path(leaf)) {
    if (nested.field && is_list(nested)) {
      ++nested.repetition;
      nested.exists = ++nested.present;
    } else if (nested.field && nested.field->type()->id() != arrow::Type::STRUCT) {
      return std::nullopt;
    }
    nested.field = nested.field ? nested.field->type()->field(child) : file.schema->field(child);
    if (nested.field->nullable()) ++nested.present;
    plan.fields.push_back(nested);
  }
  if (leaf >= file.footer->num_columns() || plan.rows == 0 || nested.present > UINT8_MAX) return std::nullopt;
  plan.column = file.footer->schema()->Column(leaf);
  if (plan.column->max_repetition_level() != nested.repetition ||
      plan.column->max_definition_level() != nested.present) {
    return std::nullopt;
  }
  const bool is_early =
      file.footer->writer_version().VersionLt(parquet::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION());
  for (int group = groups.first; group < groups.last; ++group) {
    const int64_t rows = groups.sizes[group - groups.first];
    if (rows == 0) continue;
    const auto chunk = file.footer->RowGroup(group)->ColumnChunk(leaf);
    if (!LeafValues::supports(*plan.column, *nested.field->type(), chunk->encodings())) return std::nullopt;
    const int64_t start = start_of(*chunk);
    const Chunk found{start, chunk->total_compressed_size(), chunk->num_values(), chunk->compression(), is_early};
    if (start < 0 || found.bytes < 0 || found.bytes > file.input.size() - start || found.levels < rows ||
        found.levels > kMostLevels - plan.levels) {
      throw std::runtime_error("its footer is damaged: a column lies outside the file, or does not fit its rows");
    }
    plan.chunks.push_back(found);
    plan.levels += found.levels;
    plan.bytes += found.bytes;
  }
  return plan;
}

PagedLeaf::PagedLeaf(const InputFile& file, LeafPlan plan, bool builds_skeleton, TaskKind kind)
    : file_(file),
      plan_(std::move(plan)),
      first_built_(builds_skeleton ? 0 : plan_.fields.size() - 1),
      cursor_(file, plan_.chunks),
      values_(*plan_.column, plan_.fields.back().field->type(), most_items(plan_, plan_.fields.back())),
      built_([this] {
        std::vector<Built> built(plan_.fields.size());
        for (std::size_t k = first_built_; k < built.size(); ++k) {
          built[k].capacity = most_items(plan_, plan_.fields[k]);
          if (is_list(plan_.fields[k])) built[k].offsets = Bytes::allocate((built[k].capacity + 1) * 8);
        }
        return built;
      }()),
      totals_(plan_.fields.size()),
      tasks_(
          threads_for(plan_), [this](int /*index*/) { work(); }, kind) {}

PagedLeaf::~PagedLeaf() { stop(); }

void PagedLeaf::stop() {
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = std::current_exception();
  has_failed_ = true;
  has_progress_.notify_all();
}

void PagedLeaf::work() {
  // A thread that is ahead of the others goes on to its next page rather than wait for them.
  constexpr std::size_t kMostHeld = 1;
  try {
    PageLoader loader(file_);
    PageLevels levels(plan_.fields.back(), first_built_ == 0);
    std::deque<CountedPage> held;
    for (bool has_more = true; has_more && !has_failed_;) {
      std::optional<DataPage> page = cursor_.next();
      has_more = page.has_value();
      if (page) held.push_back(count(*std::move(page), loader, levels));
      for (; !held.empty(); held.pop_front()) {
        const auto starts = place_of(held.front().page.number, !has_more || held.size() > kMostHeld);
        if (!starts) break;
        write(held.front(), *starts, loader);
      }
    }
  } catch (...) {
    stop();
  }
}

PagedLeaf::CountedPage PagedLeaf::count(DataPage page, PageLoader& loader, PageLevels& levels) {
  const std::size_t fields = plan_.fields.size();
  const Bytes values = levels.read(page.page, loader.load(page.page));
  CountedPage counted{std::move(page), values, std::vector<Bits>(fields), std::vector<Bits>(fields), Counts(fields)};
  for (std::size_t k = first_built_; k < fields; ++k) {
    counted.beginnings[k] = levels.beginnings(plan_.fields[k]);
    counted.validities[k] = levels.validity(plan_.fields[k], counted.beginnings[k]);
    counted.items[k] = count_ones(counted.beginnings[k]);
  }
  const std::scoped_lock lock(mutex_);
  waiting_.emplace(counted.page.number, counted.items);
  for (auto next = waiting_.find(placed_pages_); next != waiting_.end(); next = waiting_.find(++placed_pages_)) {
    for (std::size_t k = 0; k < fields; ++k) totals_[k] += std::exchange(next->second[k], totals_[k]);
  }
  if (placed_pages_ > counted.page.number + 1) has_progress_.notify_all();
  return counted;
}

std::optional<PagedLeaf::Counts> PagedLeaf::place_of(int64_t page, bool waits) {
  std::unique_lock lock(mutex_);
  has_progress_.wait(lock, [&] { return !waits || placed_pages_ > page || has_failed_; });
  if (placed_pages_ <= page) return std::nullopt;
  return std::move(waiting_.extract(page).mapped());
}

void PagedLeaf::write(CountedPage& counted, const Counts& starts, PageLoader& loader) {
  auto& [page, values, beginnings, validities, items] = counted;
  for (std::size_t k = first_built_; k < built_.size(); ++k) {
    if (starts[k] + items[k] > built_[k].capacity) refuse_page("it and the footer disagree on the number of rows");
    if (auto* const offsets = reinterpret_cast<int64_t*>(built_[k].offsets.data)) {
      write_offsets(beginnings[k], beginnings[k + 1], starts[k + 1], offsets + starts[k]);
    }
    if (k + 1 == built_.size()) values_.read(page, values, validities[k], starts[k], items[k], loader);
    if (validities[k].empty() || !plan_.fields[k].field->nullable()) continue;
    const std::scoped_lock lock(mutex_);
    built_[k].validities.try_emplace(starts[k], items[k], std::move(validities[k]));
  }
}

void PagedLeaf::wait() {
  const std::scoped_lock lock(finishing_);
  if (is_finished_) return;
  try {
    tasks_.finish();
    if (has_failed_) std::rethrow_exception(failure_);
    for (std::size_t k = first_built_; k < built_.size(); ++k) {
      Built& built = built_[k];
      if (plan_.fields[k].repetition == 0 && totals_[k] != plan_.rows)
        refuse_page("it and the footer disagree on the number of rows");
      built.buffers = {nullptr};
      if (!built.validities.empty()) {
        const Bytes bitmap = Bytes::allocate((totals_[k] + 7) / 8);
        std::memset(bitmap.data, 0xff, bitmap.size);
        for (const auto& [first, page] : std::exchange(built.validities, {})) {
          arrow::internal::CopyBitmap(reinterpret_cast<const std::uint8_t*>(page.second.data()), 0, page.first,
                                      bitmap.data, first);
        }
        built.buffers[0] = as_buffer(bitmap);
      }
      if (auto* const offsets = reinterpret_cast<int64_t*>(built.offsets.data)) {
        offsets[totals_[k]] = totals_[k + 1];
        if (offsets[0] != 0) refuse_page("it begins inside a list");
        built.buffers.push_back(as_buffer(built.offsets));
      }
    }
  } catch (...) {
    stop();
    throw;
  }
  is_finished_ = true;
}

std::shared_ptr<arrow::ArrayData> PagedLeaf::finish(PagedLeaf& skeleton) {
  skeleton.wait();
  wait();
  if (totals_.back() != skeleton.totals_.back()) refuse_page("it has another number of items than its lists");
  auto data = values_.finish(totals_.back());
  data->buffers[0] = built_.back().buffers[0];
  data->null_count = data->buffers[0] ? arrow::kUnknownNullCount : 0;
  for (std::size_t k = built_.size() - 1; k-- > 0;) {
    const auto item = plan_.fields[k + 1].field->WithType(data->type);
    data = arrow::ArrayData::Make(is_list(plan_.fields[k]) ? arrow::large_list(item) : arrow::struct_({item}),
                                  skeleton.totals_[k], skeleton.built_[k].buffers, {data});
  }
  return data;
}

}  // namespace serrate::files
