// The scheduler: works out what a node waits for, and runs it.
#include "runtime/plan/evaluate.hpp"

#include <algorithm>
#include <serrate/error.hpp>
#include <serrate/sdk/fold.hpp>
#include <unordered_set>
#include <utility>

#include "runtime/graph/backlog.hpp"
#include "runtime/plan/filters.hpp"
#include "runtime/plan/profile.hpp"
#include "runtime/plan/run.hpp"

namespace serrate {
namespace {

using Nodes = std::vector<NodePtr>;

template <class Step>
bool is_output_of(const NodePtr& node) {
  const auto recipe = node->recipe();
  return recipe && recipe->task_as<Step>() != nullptr;
}

bool has_by_product(const NodePtr& node) {
  const auto recipe = node->recipe();
  const auto* reduce = recipe ? recipe->task_as<task::Reduce>() : nullptr;
  return reduce != nullptr && !reduce->by_product.expired();
}

// The fields of records are joined one by one, but their parts can share kernels.
Nodes parts_of_joins(std::span<const NodePtr> nodes) {
  std::vector<Nodes> columns;
  for (const NodePtr& node : nodes) {
    const auto recipe = node ? node->recipe() : nullptr;
    const auto* join = recipe ? recipe->task_as<task::Join>() : nullptr;
    if (join == nullptr) continue;
    if (columns.size() < join->parts.size()) columns.resize(join->parts.size());
    for (std::size_t k = 0; k < join->parts.size(); ++k) columns[k].push_back(join->parts[k].node());
  }
  Nodes parts;
  for (const Nodes& column : columns) parts.insert(parts.end(), column.begin(), column.end());
  return parts;
}

// Whether a join can compute its part straight into its place: that is one cheap step from stored values, such as a
// cast, so it has no work to share with other parts. Small parts are better off sharing kernels.
bool is_ready_to_join(const NodePtr& part) {
  constexpr std::int64_t kLeastItems = 1 << 16;
  const auto recipe = part->recipe();
  if (!recipe || recipe->kind != Recipe::Kind::instruction || recipe->op == SERRATE_OP_GATHER) return false;
  const auto is_at_hand = [](const NodePtr& input) { return !is_pending(input) || Buffer(input).constant(); };
  return part->length.known().value_or(0) >= kLeastItems && std::ranges::all_of(recipe->inputs, is_at_hand) &&
         !is_expensive(part);
}

// Another thread may be running equal work for minutes, and this one's token must be heard meanwhile.
std::unique_lock<std::timed_mutex> lock_patiently(Task& task) {
  constexpr std::chrono::milliseconds kLookPeriod{20};
  std::unique_lock lock(task.mutex, std::try_to_lock);
  while (!lock.owns_lock() && !lock.try_lock_until(std::chrono::system_clock::now() + kLookPeriod)) check_cancelled();
  return lock;
}

// A filter reads these for every item, so beyond a few it is cheaper to gather the kept ones.
constexpr std::size_t kMostFilteredValues = 2;

// Computes some nodes, depth first, and pauses whenever it needs a length from the backend.
class Strand {
 public:
  Strand(std::span<const NodePtr> roots, const Demand& demand) : demand_(&demand) {
    push(roots);
    if (roots.size() > 1) push(parts_of_joins(roots));
  }

  // Returns the Fetch that it has paused at, or null at the end.
  NodePtr run() {
    while (!stack_.empty()) {
      Nodes group = std::move(stack_.back());
      stack_.pop_back();
      std::erase_if(group, [](const NodePtr& node) { return node->ready(); });
      if (group.empty()) continue;
      Nodes missing = group.size() == 1 ? attempt(group) : attempt_map(group);
      if (paused_at_) return std::exchange(paused_at_, nullptr);
      if (missing.empty()) continue;
      if (Profile::is_any_open()) note_needs(group[0], missing);
      stack_.push_back(std::move(group));
      // The others may be wanted only for what this one supplies.
      const auto first = std::find_if(missing.begin(), missing.end(), has_by_product);
      if (first != missing.end()) missing = {*first};
      push(missing);
      if (missing.size() > 1) push(parts_of_joins(missing));
    }
    return nullptr;
  }

 private:
  // Reading a column is put down to the step that needs it, not to the line that opened the file.
  Origin origin_of(const Node& node, const Recipe& recipe) const {
    const auto asker = askers_.find(node.id);
    return asker == askers_.end() ? recipe.origin : asker->second;
  }

  void note_needs(const NodePtr& asker, const Nodes& needs) {
    const auto recipe = asker->recipe();
    for (const NodePtr& need : needs) {
      const auto own = need->recipe();
      const bool is_own_work = own && (own->task ? own->task->is_kernel() : !is_view(*own));
      if (recipe && !is_own_work) askers_[need->id] = origin_of(*asker, *recipe);
    }
  }

  static TaskPtr filter_of(const Nodes& group) {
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
    if (recipe->task) return attempt_task(node, *recipe);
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

  Nodes attempt_task(const NodePtr& node, const Recipe& recipe) {
    if (auto missing = attempt_masked(node, *recipe.task)) return *std::move(missing);
    Task& task = *recipe.task;
    const Operands& operands = task.operands();
    Nodes missing;
    Nodes results;
    for (const NodePtr* need : operands.stored) missing.push_back(*need);
    for (const NodePtr* result : operands.fused) {
      if (*result) results.push_back(*result);
    }
    if (!results.empty()) missing.push_back(results[0]->length.node());
    std::erase_if(missing, std::not_fn(is_pending));
    if (task.as<task::Join>() != nullptr) std::erase_if(missing, is_ready_to_join);
    if (!missing.empty()) return missing;
    if (task.as<task::Fetch>() != nullptr) {
      paused_at_ = node;
      return {};
    }

    std::optional<Compiler> compiler;
    if (!results.empty()) {
      compiler.emplace(results, operands.present != nullptr ? *operands.present : nullptr, results[0]->length.get());
      if (!compiler->missing().empty()) return compiler->missing();
    }
    if (task.runner == std::this_thread::get_id()) {
      throw Error(ErrorKind::value, "a generator needs the buffer that it is to supply");
    }
    const auto lock = lock_patiently(task);
    if (node->ready()) return {};
    task.runner = std::this_thread::get_id();
    const std::unique_ptr<Task, void (*)(Task*)> running(&task, [](Task* done) { done->runner = std::thread::id(); });
    run_task(task, compiler ? &*compiler : nullptr, *demand_, origin_of(*node, recipe));
    return {};
  }

  // Has a reduction skip the items that a filter would drop, in place of running the filter. Nothing if it cannot.
  std::optional<Nodes> attempt_masked(const NodePtr& node, const Task& task) {
    auto found = masked_.find(node->id);
    if (found == masked_.end()) {
      const auto masked = as_masked(task);
      if (!masked) return std::nullopt;
      found = masked_.emplace(node->id, *masked).first;
    }
    const auto& [result, longest] = found->second;
    if (is_pending(longest.node())) return Nodes{longest.node()};
    if (longest.get() > sdk::kShortList) return std::nullopt;
    if (is_pending(result.node())) return Nodes{result.node()};
    node->publish(result.node()->stored());
    masked_.erase(found);
    return Nodes();
  }

  // Has a filter write the group in place of its positions. Nothing if it cannot.
  static std::optional<Nodes> attempt_filter(const Nodes& group, Task& filter) {
    const std::uint64_t moved_after = Node::latest_id();
    const auto moved = before_filter(filter, group);
    if (!moved) return std::nullopt;
    const auto& compact = *filter.as<task::Compact>();
    Nodes missing{compact.offsets.node(), compact.keep.length().node()};
    std::erase_if(missing, std::not_fn(is_pending));
    if (!missing.empty()) return missing;

    Nodes results;
    for (const Buffer& value : *moved) results.push_back(value.node());
    Compiler compiler(results, compact.keep.node(), compact.keep.length().get());
    // The moved values are made anew for each attempt, so computing one of them would get no further.
    const auto is_moved = [&](const NodePtr& node) { return node->id > moved_after; };
    if (std::ranges::any_of(compiler.missing(), is_moved)) return std::nullopt;
    if (!compiler.missing().empty()) return compiler.missing();
    const auto lock = lock_patiently(filter);
    run_filter(filter, group, compiler);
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
    run_map(group, compiler);
    return {};
  }

  const Demand* demand_;
  std::vector<Nodes> stack_;
  NodePtr paused_at_;
  std::unordered_map<std::uint64_t, Origin> askers_;
  std::unordered_map<std::uint64_t, Masked> masked_;
};

// The arrays go in one strand, to share kernels. Each histogram and each of the arrays' lengths has its own.
std::vector<Nodes> independent_parts(std::span<const NodePtr> roots) {
  std::vector<Nodes> parts(1);
  std::unordered_set<std::uint64_t> lengths;
  for (const NodePtr& root : roots) {
    if (!is_pending(root)) continue;
    if (is_output_of<task::Fill>(root)) {
      parts.push_back({root});
      continue;
    }
    parts[0].push_back(root);
    const NodePtr& length = root->length.node();
    if (is_pending(length) && !pending_filter(root->length) && lengths.insert(length->id).second) {
      parts.push_back({length});
    }
  }
  return parts;
}

}  // namespace

void evaluate(std::span<const NodePtr> nodes) {
  // One for all tasks, since its first answer walks the whole graph.
  const Demand demand(nodes);
  const std::vector<Nodes> parts = independent_parts(nodes);
  auto next = parts.begin();
  std::vector<Strand> resumed;
  while (next != parts.end() || !resumed.empty()) {
    std::vector<Strand> paused;
    Nodes fetches;
    const auto advance = [&](Strand strand) {
      if (NodePtr fetch = strand.run()) {
        fetches.push_back(std::move(fetch));
        paused.push_back(std::move(strand));
      }
    };
    for (Strand& strand : resumed) advance(std::move(strand));
    // A paused strand holds on to what it has loaded, so only so many are started.
    const std::int64_t most_bytes = Node::live_bytes() + kMostHeldBytes;
    while (next != parts.end() && (paused.empty() || Node::live_bytes() < most_bytes)) advance({*next++, demand});
    run_fetches(fetches);
    resumed = std::move(paused);
  }
}

}  // namespace serrate
