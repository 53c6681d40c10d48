#include "io/root/tree.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <numeric>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "io/arrow/column.hpp"
#include "io/arrow/export.hpp"
#include "io/arrow/notes.hpp"
#include "io/arrow/window.hpp"
#include "io/disk/naming_path.hpp"
#include "io/root/decoder.hpp"

namespace serrate::root {
namespace {

using std::int64_t;
using BranchPtr = std::shared_ptr<const Branch>;

Column numbers(const HostItems& items) {
  static constexpr std::string_view kFormats = "ClLfgcsiCSIe";
  return {.format = {kFormats[items.dtype]}, .length = items.length, .buffers = {{}, items}};
}

Column lists(const HostItems& offsets, Column items) {
  return {.format = "+L", .length = offsets.length - 1, .buffers = {{}, offsets}, .children = {std::move(items)}};
}

HostItems slice(const HostItems& items, int64_t first, int64_t length) {
  return {{items.data, items.as<char>() + first * Dtype(items.dtype).bytes()}, items.dtype, length};
}

// Those entries, of the whole baskets that were decoded.
Column column_of(const Branch& branch, const Decoded& decoded, Range entries) {
  const int64_t skipped = entries.first - decoded.entries.first;
  const int64_t each = std::reduce(branch.shape.begin(), branch.shape.end(), int64_t{1}, std::multiplies());
  Column column =
      numbers(branch.is_jagged ? decoded.numbers : slice(decoded.numbers, skipped * each, entries.size() * each));
  for (auto size = branch.shape.rbegin(); size != branch.shape.rend(); ++size) {
    column = {.format = fmt::format("+w:{}", *size), .length = column.length / *size, .children = {column}};
  }
  return branch.is_jagged ? lists(slice(decoded.offsets, skipped, entries.size() + 1), column) : column;
}

template <class Item, class Make>
Column for_each_item(const HostItems& offsets, serrate_dtype dtype, const Make& make) {
  const auto* starts = offsets.as<int64_t>();
  const int64_t count = starts[offsets.length - 1];
  const auto memory = allocate_host(count * int64_t{sizeof(Item)});
  auto* const items = reinterpret_cast<Item*>(memory.get());
  for (int64_t row = 0; row + 1 < offsets.length; ++row) {
    for (int64_t k = starts[row]; k < starts[row + 1]; ++k) items[k] = static_cast<Item>(make(row, k - starts[row]));
  }
  return lists(offsets, numbers({memory, dtype, count}));
}

Column column_of(Derived kind, const HostItems& offsets, int64_t first_entry) {
  if (kind == Derived::zero) return for_each_item<float>(offsets, SERRATE_FLOAT32, [](int64_t, int64_t) { return 0; });
  if (kind == Derived::rank) {
    return for_each_item<std::int32_t>(offsets, SERRATE_INT32, [](int64_t, int64_t rank) { return rank; });
  }
  return for_each_item<int64_t>(offsets, SERRATE_INT64, [=](int64_t row, int64_t) { return first_entry + row; });
}

int64_t count_leaves(const Column& column) {
  int64_t leaves = 0;
  for (const Column& child : column.children) leaves += count_leaves(child);
  return std::max<int64_t>(leaves, 1);
}

// As ColumnSource::read() asks.
Column pruned(Column column, int64_t leaf) {
  if (column.children.empty() || column.format.starts_with("+u")) return column;
  auto child = column.children.begin();
  for (; leaf >= count_leaves(*child); ++child) leaf -= count_leaves(*child);
  column.children = {pruned(*child, leaf)};
  return column;
}

bool have_same_lengths(const HostItems& one, const HostItems& other) {
  const auto *first = one.as<int64_t>(), *second = other.as<int64_t>();
  const auto agree = [shift = second[0] - first[0]](int64_t a, int64_t b) { return a + shift == b; };
  return first == second || std::equal(first, first + one.length, second, second + other.length, agree);
}

// What all parts of a tree share.
struct OpenTree {
  struct Leaf {
    /// From the top down. All but the last are groups.
    std::vector<const Field*> path;
    /// Among the leaves of the last.
    int64_t index = 0;
  };

  OpenTree(files::InputFile input, Tree given) : file(std::move(input)), tree(std::move(given)) {
    std::vector<const Field*> path;
    Notes notes;
    type = describe(tree.fields, path, false, notes);
    metadata = write_notes(notes);
  }

  Column describe(const Group& group, std::vector<const Field*>& path, bool is_in_list, Notes& notes) {
    Column records{.format = "+s"};
    Notes& own = group.is_list ? notes.children.emplace_back() : notes;
    if (!group.record_name.empty()) own.parameters = {"__record__", group.record_name};
    for (const Field& field : group.fields) {
      path.push_back(&field);
      records.children.push_back(describe(field, path, is_in_list || group.is_list, own.children.emplace_back()));
      records.children.back().name = field.name;
      path.pop_back();
    }
    if (group.fields.empty()) leaves.push_back({path});
    return group.is_list ? lists(no_lists, std::move(records)) : records;
  }

  Column describe(const Field& field, std::vector<const Field*>& path, bool is_in_list, Notes& notes) {
    if (const auto* group = std::get_if<Group>(&field.content)) return describe(*group, path, is_in_list, notes);
    Column column;
    if (const auto* branch = std::get_if<BranchPtr>(&field.content)) {
      column = column_of(**branch, {{}, no_lists, {nullptr, (*branch)->dtype.storage}}, {});
      Notes* innermost = &notes;
      for (const Column* node = &column; !node->children.empty(); node = node->children.data()) {
        innermost = &innermost->children.emplace_back();
      }
      if ((*branch)->dtype.is_bool()) innermost->dtype = "bool";
    } else if (const auto* served = std::get_if<Served>(&field.content)) {
      column = to_column(served->blank, notes);
    } else if (const auto* derived = std::get_if<Derived>(&field.content)) {
      column = column_of(*derived, no_lists, 0);
    } else {
      column.format = "?" + std::get<Refused>(field.content).reason;
    }
    for (int64_t index = 0, count = count_leaves(column); index < count; ++index) leaves.push_back({path, index});
    if (!is_in_list) return column;
    notes = Notes(notes.child(0));
    return column.children.at(0);
  }

  const files::InputFile file;
  const Tree tree;
  const HostItems no_lists = host_items(std::vector<int64_t>{0}, SERRATE_INT64);
  std::vector<Leaf> leaves;
  Column type;
  std::pair<std::string, std::string> metadata;
};

class TreeSource final : public ColumnSource {
 public:
  TreeSource(std::shared_ptr<const OpenTree> open, Range clusters)
      : open_(std::move(open)),
        clusters_(clusters),
        entries_{open_->tree.clusters.at(clusters.first), open_->tree.clusters.at(clusters.last)},
        decoder_(open_->file, entries_) {}

  std::string name() const override { return open_->file.name(); }
  int64_t rows() const override { return entries_.size(); }
  void use_threads(int count) const override { threads_ = count; }

  std::vector<int64_t> groups() const override {
    const std::vector<int64_t>& starts = open_->tree.clusters;
    std::vector<int64_t> sizes;
    for (int64_t k = clusters_.first; k < clusters_.last; ++k) sizes.push_back(starts[k + 1] - starts[k]);
    return sizes;
  }

  std::shared_ptr<ColumnSource> part(int64_t first, int64_t last) const override {
    if (first < 0 || last < first || last > clusters_.size()) {
      throw Error(ErrorKind::io,
                  fmt::format("cannot read {}: it has no clusters {} to {}", quote(name()), first, last));
    }
    return std::make_shared<TreeSource>(open_, Range{clusters_.first + first, clusters_.first + last});
  }

  void schema(ArrowSchema* schema) const override {
    ArrowData unused;
    hand_over(open_->type, {open_->metadata}, *schema, unused.array);
  }

  int64_t cost(int64_t leaf) const override {
    const auto& path = open_->leaves.at(leaf).path;
    if (path.empty()) return 0;
    // More than what it is derived from, so that it is not read for its offsets alone.
    return std::holds_alternative<Derived>(path.back()->content) ? cost(cheapest_beside(path)) + 1 : cost(*path.back());
  }

  void read_ahead(std::span<const int64_t> leaves) const override {
    std::vector<const Branch*> branches;
    for (const int64_t leaf : leaves) {
      const auto& path = open_->leaves.at(leaf).path;
      if (const auto* branch = path.empty() ? nullptr : std::get_if<BranchPtr>(&path.back()->content)) {
        branches.push_back(branch->get());
      }
    }
    const ThreadCount scope(threads_);
    decoder_.begin(branches);
  }

  void read(int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    const ThreadCount scope(threads_);
    const auto& [path, index] = open_->leaves.at(leaf);
    Column column = std::holds_alternative<Derived>(path.back()->content) ? derive(path) : load_unchanged(*path.back());
    column = pruned(std::move(column), index);
    const auto list = std::ranges::find_if(path, is_list);
    HostItems offsets;
    if (list != path.end()) {
      offsets = agreed_offsets(**list, *path.back(), column.buffers.at(1));
      column = Column(column.children.at(0));
    }
    for (auto field = path.rbegin(); field != path.rend(); ++field) {
      if (is_list(*field)) column = lists(offsets, column);
      column.name = (*field)->name;
      column = {.format = "+s", .length = column.length, .children = {column}};
    }
    hand_over(column, {}, *schema, *array);
  }

 private:
  static bool is_list(const Field* field) {
    const auto* group = std::get_if<Group>(&field->content);
    return group != nullptr && group->is_list;
  }

  [[noreturn]] void fail(const std::string& reason) const {
    throw Error(ErrorKind::io, fmt::format("cannot read \"{}\": {}", name(), reason));
  }

  int64_t cost(const Field& field) const {
    if (const auto* served = std::get_if<Served>(&field.content)) return served->cost;
    const auto* branch = std::get_if<BranchPtr>(&field.content);
    if (branch == nullptr) return 0;
    int64_t bytes = 0;
    for (const files::ByteRange& place : (*branch)->places_of(entries_)) bytes += std::max<int64_t>(place.count, 0);
    for (const std::string& basket : (*branch)->embedded) bytes += std::ssize(basket);
    return bytes;
  }

  const Field& cheapest_beside(const std::vector<const Field*>& path) const {
    const auto price = [this](const Field& field) {
      const bool is_stored =
          std::holds_alternative<BranchPtr>(field.content) || std::holds_alternative<Served>(field.content);
      return is_stored ? cost(field) : INT64_MAX;
    };
    return *std::ranges::min_element(std::get<Group>(path.at(path.size() - 2)->content).fields, {}, price);
  }

  Column derive(const std::vector<const Field*>& path) const {
    std::unique_lock lock(mutex_);
    const auto known = offsets_.find(path[path.size() - 2]);
    HostItems offsets = known == offsets_.end() ? HostItems() : known->second.second;
    lock.unlock();
    // A counter alone could be damaged, and ask for any amount of memory.
    if (offsets.length == 0) offsets = load_unchanged(cheapest_beside(path)).buffers.at(1);
    return column_of(std::get<Derived>(path.back()->content), offsets, open_->tree.entries_before + entries_.first);
  }

  Column load_unchanged(const Field& field) const {
    const auto check = [this] { files::naming_path("read", name(), [this] { open_->file.check_unchanged(); }); };
    check();
    try {
      Column column = load(field);
      check();
      return column;
    } catch (const std::exception&) {
      // A change is a better explanation than the decoding error that it caused.
      check();
      throw;
    }
  }

  Column load(const Field& field) const {
    if (const auto* branch = std::get_if<BranchPtr>(&field.content)) {
      return column_of(**branch, files::naming_path("read", name(), [&] { return decoder_.read(**branch); }), entries_);
    }
    const auto* served = std::get_if<Served>(&field.content);
    if (served == nullptr) fail(fmt::format("the field {} has no column", quote(field.name)));
    {
      const std::scoped_lock lock(mutex_);
      if (const auto found = served_.find(served); found != served_.end()) return found->second;
    }
    Notes unused;
    Column column = to_column(served->read(entries_), unused);
    if (column.length != rows())
      fail(fmt::format("{} has {} entries, not {}", quote(field.name), column.length, rows()));
    const std::scoped_lock lock(mutex_);
    if (count_leaves(column) > 1) served_.emplace(served, column);
    return column;
  }

  const HostItems& agreed_offsets(const Field& list, const Field& field, const HostItems& offsets) const {
    const std::scoped_lock lock(mutex_);
    const auto& [first, agreed] = offsets_.try_emplace(&list, &field, offsets).first->second;
    if (!have_same_lengths(agreed, offsets)) {
      fail(fmt::format("the fields {} and {} of {} have lists of different lengths", quote(first->name),
                       quote(field.name), quote(list.name)));
    }
    return offsets;
  }

  const std::shared_ptr<const OpenTree> open_;
  const Range clusters_;
  const Range entries_;
  mutable std::atomic<int> threads_ = 0;
  mutable std::mutex mutex_;
  /// For each list of records, the field that was read first, and its offsets.
  mutable std::map<const Field*, std::pair<const Field*, HostItems>> offsets_;
  /// Those with several leaves.
  mutable std::map<const Served*, Column> served_;
  mutable BranchDecoder decoder_;
};

}  // namespace

std::shared_ptr<ColumnSource> open_tree(const files::InputFile& file, Tree tree) {
  if (files::RemoteFile* remote = file.remote()) remote->read_only_what_is_held();
  const Range all{0, std::ssize(tree.clusters) - 1};
  return std::make_shared<TreeSource>(std::make_shared<const OpenTree>(file, std::move(tree)), all);
}

}  // namespace serrate::root
