// The scheduler: works out what a node waits for, and runs it.
#include <algorithm>
#include <serrate/error.hpp>

#include "runtime/graph/generator.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/plan/compiler.hpp"
#include "runtime/plan/filters.hpp"

namespace serrate {
namespace {

using Nodes = std::vector<NodePtr>;

bool is_pending(const NodePtr& node) { return node && !node->ready(); }

bool has_by_product(const NodePtr& node) {
  const auto recipe = node->recipe();
  return recipe && recipe->task && recipe->task->has_by_product;
}

// The fields of records are joined one by one, but their parts can share kernels.
Nodes parts_of_joins(std::span<const NodePtr> nodes) {
  std::vector<Nodes> columns;
  for (const NodePtr& node : nodes) {
    const auto recipe = node ? node->recipe() : nullptr;
    if (!recipe || !recipe->task || !recipe->task->is_join) continue;
    const Nodes& parts = recipe->task->needs;
    if (columns.size() < parts.size()) columns.resize(parts.size());
    for (std::size_t k = 0; k < parts.size(); ++k) columns[k].push_back(parts[k]);
  }
  Nodes parts;
  for (const Nodes& column : columns) parts.insert(parts.end(), column.begin(), column.end());
  return parts;
}

// A filter reads these for every item, so beyond a few it is cheaper to gather the kept ones.
constexpr std::size_t kMostFilteredValues = 2;

class Scheduler {
 public:
  explicit Scheduler(std::span<const NodePtr> roots) : roots_(roots) {}

  void run() {
    push(roots_);
    if (roots_.size() > 1) push(parts_of_joins(roots_));
    while (!stack_.empty()) {
      Nodes group = std::move(stack_.back());
      stack_.pop_back();
      std::erase_if(group, [](const NodePtr& node) { return node->ready(); });
      if (group.empty()) continue;
      Nodes missing = group.size() == 1 ? attempt(group) : attempt_map(group);
      if (missing.empty()) continue;
      stack_.push_back(std::move(group));
      // The others may be wanted only for what this one supplies.
      const auto first = std::find_if(missing.begin(), missing.end(), has_by_product);
      if (first != missing.end()) missing = {*first};
      push(missing);
      if (missing.size() > 1) push(parts_of_joins(missing));
    }
  }

 private:
  // A slice of something that has or must get memory of its own is a view, not a copy.
  static bool is_view(const Recipe& recipe) {
    if (recipe.kind != Recipe::Kind::slice) return false;
    NodePtr source = recipe.inputs[0];
    auto inner = source->recipe();
    while (inner && inner->kind == Recipe::Kind::slice) inner = inner->inputs[0]->recipe();
    return !inner || inner->task;
  }

  static std::shared_ptr<Task> filter_of(const Nodes& group) {
    return group.size() <= kMostFilteredValues ? pending_filter(group[0]->length) : nullptr;
  }

  // Expressions of one length go in one group, to share a kernel and their common parts. Tasks run before them,
  // unless one is a filter that could write the group itself.
  void push(std::span<const NodePtr> nodes) {
    const std::size_t first = stack_.size();
    Nodes alone;
    for (const NodePtr& node : nodes) {
      const auto recipe = node ? node->recipe() : nullptr;
      if (!recipe) continue;
      if (recipe->task || is_view(*recipe)) {
        alone.push_back(node);
        continue;
      }
      // Only the latest few groups are tried, which keeps thousands of fields linear.
      const auto from = stack_.begin() + static_cast<std::ptrdiff_t>(std::max(first + 8, stack_.size()) - 8);
      const auto group = std::find_if(from, stack_.end(), [&node](const Nodes& other) {
        return other.size() < SERRATE_MAX_RESULTS && other[0]->device == node->device &&
               other[0]->length.same_as(node->length);
      });
      if (group == stack_.end()) {
        stack_.push_back({node});
      } else if (std::find(group->begin(), group->end(), node) == group->end()) {
        group->push_back(node);
      }
    }
    for (auto node = alone.rbegin(); node != alone.rend(); ++node) stack_.push_back({*node});
    if (alone.empty()) return;
    const auto groups = stack_.begin() + static_cast<std::ptrdiff_t>(first);
    const auto tasks = stack_.end() - std::ssize(alone);
    const auto filtered = std::stable_partition(groups, tasks, [](const Nodes& group) { return !filter_of(group); });
    std::rotate(filtered, tasks, stack_.end());
  }

  // Each attempt computes its nodes, or returns what must come first.
  Nodes attempt(const Nodes& group) {
    const NodePtr& node = group[0];
    const auto recipe = node->recipe();
    if (!recipe) return {};
    if (recipe->task) return attempt_task(*node, *recipe->task);
    if (!is_view(*recipe)) return attempt_map(group);

    const NodePtr& start = recipe->inputs[1];
    Nodes missing{node->length.node(), start, recipe->inputs[0]};
    if (node->length.known() == 0) missing.clear();
    std::erase_if(missing, std::not_fn(is_pending));
    if (!missing.empty()) return missing;
    const std::int64_t count = node->length.get();
    const auto first = start && count > 0 ? start->stored().count : static_cast<std::int64_t>(recipe->immediate);
    node->publish(view(*recipe->inputs[0], first, count));
    return {};
  }

  Nodes attempt_task(const Node& node, Task& task) {
    const NodePtr& domain = task.results.empty() ? task.present : task.results[0];
    Nodes missing = task.needs;
    if (domain) missing.push_back(domain->length.node());
    std::erase_if(missing, std::not_fn(is_pending));
    if (!missing.empty()) return missing;

    std::optional<Compiler> compiler;
    if (domain) {
      compiler.emplace(task.results, task.present, domain->length.get());
      if (!compiler->missing().empty()) return compiler->missing();
    }
    if (task.runner == std::this_thread::get_id()) {
      throw Error(ErrorKind::value, "a generator needs the buffer that it is to supply");
    }
    const std::scoped_lock lock(task.mutex);
    if (node.ready()) return {};
    task.runner = std::this_thread::get_id();
    const std::unique_ptr<Task, void (*)(Task*)> running(&task, [](Task* done) { done->runner = std::thread::id(); });
    std::vector<Stored> values = task.run(compiler ? compiler->program() : serrate_program{}, demand_);
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (const NodePtr output = task.outputs[k].lock()) output->publish(std::move(values[k]));
    }
    return {};
  }

  // Has a filter write the group in place of its positions. Nothing if it cannot.
  static std::optional<Nodes> attempt_filter(const Nodes& group, Task& filter) {
    const std::uint64_t moved_after = Node::latest_id();
    const auto moved = before_filter(filter, group);
    if (!moved) return std::nullopt;
    Nodes missing = filter.needs;
    missing.push_back(filter.present->length.node());
    std::erase_if(missing, std::not_fn(is_pending));
    if (!missing.empty()) return missing;

    Nodes results;
    std::vector<serrate_dtype> dtypes;
    for (std::size_t k = 0; k < group.size(); ++k) {
      results.push_back((*moved)[k].node());
      dtypes.push_back(group[k]->dtype);
    }
    Compiler compiler(results, filter.present, filter.present->length.get());
    // The moved values are made anew for each attempt, so computing one of them would get no further.
    const auto is_moved = [&](const NodePtr& node) { return node->id > moved_after; };
    if (std::ranges::any_of(compiler.missing(), is_moved)) return std::nullopt;
    if (!compiler.missing().empty()) return compiler.missing();
    const std::scoped_lock lock(filter.mutex);
    std::vector<Stored> values = filter.kept_values(compiler.program(), dtypes);
    if (const NodePtr count = filter.outputs[0].lock()) count->publish(values[0]);
    if (const NodePtr offsets = filter.outputs.size() > 2 ? filter.outputs[2].lock() : nullptr) {
      offsets->publish(values.back());
    }
    for (std::size_t k = 0; k < group.size(); ++k) group[k]->publish(std::move(values[k + 1]));
    return Nodes();
  }

  Nodes attempt_map(const Nodes& group) {
    if (const auto filter = filter_of(group)) {
      if (auto missing = attempt_filter(group, *filter)) return *std::move(missing);
    }
    if (is_pending(group[0]->length.node())) return {group[0]->length.node()};
    const std::int64_t length = group[0]->length.get();
    if (length == 0) {
      for (const NodePtr& node : group) node->publish({});
      return {};
    }
    Compiler compiler(group, length);
    const bool waits_for_itself = std::find_first_of(group.begin(), group.end(), compiler.missing().begin(),
                                                     compiler.missing().end()) != group.end();
    if (group.size() > 1 && (compiler.is_crowded() || waits_for_itself)) {
      const auto middle = group.begin() + std::ssize(group) / 2;
      stack_.emplace_back(middle, group.end());
      stack_.emplace_back(group.begin(), middle);
      return {};
    }
    if (!compiler.missing().empty()) return compiler.missing();

    Device& device = *group[0]->device;
    std::vector<Memory> memories;
    std::vector<serrate_output> outputs;
    for (const NodePtr& node : group) {
      memories.push_back(device.allocate(length, node->dtype));
      outputs.push_back({memories.back().get(), node->dtype, 0});
    }
    device.launch(serrate_map_args{sizeof(serrate_map_args), &compiler.program(), outputs.data()});
    for (std::size_t k = 0; k < group.size(); ++k) group[k]->publish({std::move(memories[k]), length});
    return {};
  }

  std::span<const NodePtr> roots_;
  // One for all tasks, since its first answer walks the whole graph.
  Demand demand_{roots_};
  std::vector<Nodes> stack_;
};

}  // namespace

void evaluate(std::span<const NodePtr> nodes) { Scheduler(nodes).run(); }

}  // namespace serrate
