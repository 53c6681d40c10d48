#include "layout/stored/rows.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "layout/packing/deferred_fields.hpp"
#include "layout/take.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/generator.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;
using Change = std::function<Content(const Content&)>;

// Subscripts that jump about would read the same groups again and again. Once they have opened this many times the
// dataset's rows without using them, they read it whole.
constexpr int64_t kMostWaste = 2;
// Each run of groups is opened by itself, so a gap in a file is skipped only if it is more than this share of all rows.
constexpr int64_t kMostRuns = 32;

// Some of a dataset's groups, opened as an array of their own.
struct Subset {
  /// For each group, what to add to a row's position in the dataset, if the group is here.
  std::vector<std::optional<int64_t>> shifts;
  int64_t length = 0;
  Content rows;
};

class Groups {
 public:
  Groups(const std::vector<std::vector<int64_t>>& sizes, OpenRuns open) : open_(std::move(open)) {
    for (const std::vector<int64_t>& file : sizes) {
      for (const int64_t size : file) starts_.push_back(starts_.back() + size);
      first_groups_.push_back(count());
    }
  }

  int64_t count() const { return std::ssize(starts_) - 1; }
  /// Each group's first row, and then the number of rows.
  const std::vector<int64_t>& starts() const { return starts_; }

  /// The wanted groups and the small gaps between them, for the sake of `used` rows. Null if that would save nothing.
  std::shared_ptr<const Subset> subset(const std::function<bool(int64_t)>& is_wanted, int64_t used) const {
    const auto fresh = std::make_shared<Subset>(Subset{std::vector<std::optional<int64_t>>(count())});
    std::vector<GroupRun> runs;
    const int64_t most_gap = starts_.back() / kMostRuns;
    for (std::size_t file = 0; file + 1 < first_groups_.size(); ++file) {
      for (int64_t first = first_groups_[file], last = 0; first < first_groups_[file + 1]; first = last) {
        last = first + 1;
        if (!is_wanted(first)) continue;
        for (int64_t next = last; next < first_groups_[file + 1] && starts_[next] - starts_[last] <= most_gap; ++next) {
          if (is_wanted(next)) last = next + 1;
        }
        runs.push_back({file, first - first_groups_[file], last - first_groups_[file]});
        std::fill_n(fresh->shifts.begin() + first, last - first, fresh->length - starts_[first]);
        fresh->length += starts_[last] - starts_[first];
      }
    }
    if (fresh->length == 0 || fresh->length == starts_.back()) return nullptr;

    std::unique_lock lock(mutex_);
    // Released after the lock, because that can run a user's destructor.
    std::shared_ptr<const Subset> latest = latest_;
    const bool is_reused = latest && serves(*latest, *fresh);
    const bool is_wasteful = waste_ / kMostWaste >= starts_.back();
    if (!is_reused && !is_wasteful) waste_ += std::max<int64_t>(fresh->length - used, 0);
    lock.unlock();
    if (is_reused || is_wasteful) return is_reused ? latest : nullptr;
    fresh->rows = open_(runs);
    lock.lock();
    latest = std::exchange(latest_, fresh);
    lock.unlock();
    return fresh;
  }

 private:
  // Whether it has all the wanted groups, and not many more.
  static bool serves(const Subset& held, const Subset& wanted) {
    const auto has = [](const auto& own, const auto& other) { return own || !other; };
    return held.length / 2 <= wanted.length && std::ranges::equal(held.shifts, wanted.shifts, has);
  }

  std::vector<int64_t> starts_{0};
  std::vector<int64_t> first_groups_{0};
  OpenRuns open_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Subset> latest_;
  mutable int64_t waste_ = 0;
};

}  // namespace

struct StoredRows {
  std::shared_ptr<const Groups> groups;
  /// The dataset's row at which the node begins.
  int64_t first_row = 0;
  /// Makes the node from the dataset's rows.
  Change make;
  /// How many changes that applies, one within another.
  int changes = 0;
};

namespace {

// Records leave it to their fields, which outlive them when a field is added or removed.
Content marked(const Content& content, const StoredRows& stored) {
  if (content.record() == nullptr) return with_stored_rows(content, std::make_shared<StoredRows>(stored));
  std::vector<Content> fields;
  for (const Content& field : content.children()) {
    const auto make = [above = stored.make, k = fields.size()](const Content& rows) {
      return above(rows).record()->fields[k];
    };
    fields.push_back(marked(field, {stored.groups, stored.first_row, make, stored.changes + 1}));
  }
  return with_fields(content, content.length(), std::move(fields));
}

bool has_stored(const Content& content) {
  if (deferred_fields(content) != nullptr) return false;
  return stored_rows(content) != nullptr ||
         (content.record() != nullptr && std::ranges::any_of(content.children(), has_stored));
}

class RowTaker {
 public:
  RowTaker(const Selection& selection, bool is_ascending) : selection_(selection), is_ascending_(is_ascending) {}

  Content take_from(const Content& content) {
    if (content.record() != nullptr) {
      std::vector<Content> fields;
      for (const Content& field : content.children()) fields.push_back(take_from(field));
      return with_fields(content, selection_.length, std::move(fields));
    }
    const StoredRows* stored = stored_rows(content);
    if (stored == nullptr || std::ranges::all_of(buffers_of(content), &Buffer::is_loaded)) {
      return take(content, selection_);
    }
    auto found = plans_.find({stored->groups.get(), stored->first_row});
    if (found == plans_.end()) {
      found = plans_.emplace(std::pair(stored->groups.get(), stored->first_row), plan(*stored)).first;
    }
    const auto& [subset, selection] = found->second;
    Content taken = take(subset ? stored->make(subset->rows) : content, selection);
    if (selection_.index) return taken;
    return marked(taken, {stored->groups, stored->first_row + selection_.start.get(), stored->make, stored->changes});
  }

 private:
  // The selection, in terms of the subset if there is one.
  using Plan = std::pair<std::shared_ptr<const Subset>, Selection>;

  Plan plan(const StoredRows& stored) const {
    const Groups& groups = *stored.groups;
    const std::vector<int64_t>& starts = groups.starts();
    const int64_t length = selection_.length.get();
    if (!selection_.index) {
      const int64_t first = stored.first_row + selection_.start.get();
      const auto subset = groups.subset(
          [&](int64_t group) { return starts[group] < first + length && starts[group + 1] > first; }, length);
      if (!subset) return {nullptr, selection_};
      const auto group = std::ranges::upper_bound(starts, first) - starts.begin() - 1;
      return {subset, Selection::range(first + subset->shifts[group].value_or(0), length)};
    }
    Device& device = selection_.index.device();
    const Buffer positions = selection_.index + stored.first_row;
    const Buffer bounds = upload(device, host_items(starts, SERRATE_INT64));
    const HostItems before =
        read(search(is_ascending_ ? positions : sort_values(positions, {}), {}, bounds, {}, false));
    const auto* counts = before.as<int64_t>();
    const auto subset = groups.subset([counts](int64_t group) { return counts[group + 1] > counts[group]; }, length);
    if (!subset) return {nullptr, selection_};
    std::vector<int64_t> shifts{0};
    for (const auto& shift : subset->shifts) shifts.push_back(shift.value_or(0));
    const Buffer table = upload(device, host_items(std::move(shifts), SERRATE_INT64));
    return {subset, positions + gather(table, search(bounds, {}, positions, {}, true))};
  }

  const Selection& selection_;
  bool is_ascending_;
  std::map<std::pair<const Groups*, int64_t>, Plan> plans_;
};

}  // namespace

Content stored_in(const Content& content, const std::vector<std::vector<int64_t>>& group_sizes, OpenRuns open) {
  const auto groups = std::make_shared<const Groups>(group_sizes, std::move(open));
  return groups->count() < 2 ? content : marked(content, {groups, 0, std::identity()});
}

Content change_stored(const Content& content, const Change& change) {
  const StoredRows* stored = stored_rows(content);
  if (stored == nullptr || stored->changes >= kMostNesting) return change(content);
  const auto make = [change, before = stored->make](const Content& rows) { return change(before(rows)); };
  return marked(change(content), {stored->groups, stored->first_row, make, stored->changes + 1});
}

Content take_rows(const Content& content, const Selection& selection, bool is_ascending) {
  // No lists at all would still be lists of the old items, whose number is known only once they are loaded.
  if (selection.length.known() == 0) return blank_content(content);
  return has_stored(content) ? RowTaker(selection, is_ascending).take_from(content) : take(content, selection);
}

}  // namespace serrate
