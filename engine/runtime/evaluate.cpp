// The scheduler: works out what a node waits for, and runs it.
#include <algorithm>
#include <serrate/error.hpp>

#include "compiler.hpp"
#include "generator.hpp"
#include "node.hpp"

namespace serrate {
namespace {

using Nodes = std::vector<NodePtr>;

bool is_pending(const NodePtr& node) { return node && !node->ready(); }

class Scheduler {
 public:
  explicit Scheduler(std::span<const NodePtr> roots) : roots_(roots) {}

  void run() {
    push(roots_);
    while (!stack_.empty()) {
      Nodes group = std::move(stack_.back());
      stack_.pop_back();
      std::erase_if(group, [](const NodePtr& node) { return node->ready(); });
      if (group.empty()) continue;
      const Nodes missing = group.size() == 1 ? attempt(group) : attempt_map(group);
      if (missing.empty()) continue;
      stack_.push_back(std::move(group));
      push(missing);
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

  // Expressions of one length go in one group, to share a kernel and their common parts. Tasks run before them.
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
    std::vector<Stored> values = task.run(compiler ? compiler->program() : serrate_program{}, Demand(roots_));
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (const NodePtr output = task.outputs[k].lock()) output->publish(std::move(values[k]));
    }
    return {};
  }

  Nodes attempt_map(const Nodes& group) {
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
  std::vector<Nodes> stack_;
};

}  // namespace

void evaluate(std::span<const NodePtr> nodes) { Scheduler(nodes).run(); }

}  // namespace serrate
