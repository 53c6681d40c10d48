#include "io/dataset/side_by_side.hpp"

#include <atomic>
#include <map>
#include <mutex>

#include "io/arrow/window.hpp"
#include "io/dataset/forwarding_source.hpp"

namespace serrate {
namespace {

using std::int64_t;

// Knows a column by its path, since its number may differ from file to file.
class Columns {
 public:
  explicit Columns(std::vector<std::shared_ptr<const ColumnSource>> sources)
      : sources_(std::move(sources)), by_leaf_(sources_.size()) {}

  void announce(std::size_t file, std::span<const int64_t> leaves) {
    std::map<std::size_t, std::vector<int64_t>> fresh;
    for (const int64_t leaf : leaves) {
      Column& column = find(file, leaf);
      if (column.is_announced.exchange(true)) continue;
      for (const auto& [other, number] : column.leaves) fresh[other].push_back(number);
    }
    for (const auto& [other, numbers] : fresh) sources_[other]->read_ahead(numbers);
  }

  /// That in the first file, so that all choose the same leaf for a list's offsets.
  int64_t cost(std::size_t file, int64_t leaf) {
    const auto [first, number] = find(file, leaf).leaves[0];
    return sources_[first]->cost(number);
  }

 private:
  struct Column {
    /// The files that have it, and its number in each.
    std::vector<std::pair<std::size_t, int64_t>> leaves;
    std::atomic<bool> is_announced = false;
  };

  void add(const ArrowSchema& node, const std::string& path, std::size_t file) {
    for (const ArrowSchema* child : std::span(node.children, node.n_children)) {
      // Writers differ in what they call a list's items.
      const bool is_named = std::string_view(node.format) == "+s" && child->name != nullptr;
      add(*child, path + '\0' + (is_named ? child->name : ""), file);
    }
    if (node.n_children > 0) return;
    Column& column = by_path_[path];
    column.leaves.emplace_back(file, by_leaf_[file].size());
    by_leaf_[file].push_back(&column);
  }

  Column& find(std::size_t file, int64_t leaf) {
    const std::scoped_lock lock(mutex_);
    for (; listed_ < sources_.size(); ++listed_) {
      ArrowData table;
      sources_[listed_]->schema(&table.schema);
      add(table.schema, {}, listed_);
    }
    return *by_leaf_[file].at(leaf);
  }

  std::vector<std::shared_ptr<const ColumnSource>> sources_;
  std::mutex mutex_;
  std::size_t listed_ = 0;
  std::map<std::string, Column> by_path_;
  std::vector<std::vector<Column*>> by_leaf_;
};

class Neighbour final : public ForwardingSource {
 public:
  Neighbour(std::shared_ptr<const ColumnSource> source, std::shared_ptr<Columns> columns, std::size_t file)
      : ForwardingSource(std::move(source)), columns_(std::move(columns)), file_(file) {}

  int64_t cost(int64_t leaf) const override { return columns_->cost(file_, leaf); }
  void read_ahead(std::span<const int64_t> leaves) const override { columns_->announce(file_, leaves); }

  void read(int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    columns_->announce(file_, {&leaf, 1});
    source().read(leaf, schema, array);
  }

 private:
  std::shared_ptr<Columns> columns_;
  std::size_t file_;
};

}  // namespace

void read_side_by_side(std::span<std::shared_ptr<const ColumnSource>* const> sources) {
  std::vector<std::shared_ptr<const ColumnSource>> given;
  for (const auto* source : sources) given.push_back(*source);
  const auto columns = std::make_shared<Columns>(given);
  for (std::size_t k = 0; k < given.size(); ++k) *sources[k] = std::make_shared<Neighbour>(given[k], columns, k);
}

}  // namespace serrate
