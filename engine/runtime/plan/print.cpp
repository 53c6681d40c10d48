#include "runtime/plan/print.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/table.hpp"
#include "base/text.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/plan/profile.hpp"

namespace serrate {
namespace {

// A task, or expressions of one length, which share a map.
struct Step {
  std::vector<NodePtr> outputs;
  std::shared_ptr<const Recipe> recipe;
};

// The others are bookkeeping on the host.
bool is_shown(const Task& task) {
  return task.is_kernel() || task.as<task::Load>() != nullptr || task.as<task::Fetch>() != nullptr ||
         task.as<task::Transfer>() != nullptr || task.as<task::Join>() != nullptr;
}

std::vector<Step> steps_for(const std::vector<NodePtr>& roots) {
  std::map<std::uint64_t, Step> by_age;
  std::unordered_map<std::uint64_t, std::uint64_t> oldest_output;
  std::vector<NodePtr> stored = roots;
  walk(roots, [&](const Node& node, const Recipe& recipe) {
    if (!recipe.task) return true;
    for (const NodePtr* operand : recipe.task->operands().stored) stored.push_back(*operand);
    const NodePtr output = Node::find(node.fingerprint);
    if (auto own = output->recipe(); own && is_shown(*own->task)) {
      Step& step = by_age[oldest_output.try_emplace(own->task->output(0).low, node.id).first->second];
      step.outputs.push_back(output);
      step.recipe = std::move(own);
    }
    return true;
  });
  // The results of one length share a kernel. An expression that a task needs in memory has its own.
  std::vector<Step> maps;
  std::unordered_set<std::uint64_t> seen;
  for (std::size_t k = 0; k < stored.size(); ++k) {
    const NodePtr& node = stored[k];
    auto recipe = node ? node->recipe() : nullptr;
    if (!recipe || recipe->task || is_view(*recipe) || !seen.insert(node->id).second) continue;
    const auto shares = [&](const Step& map) {
      return k < roots.size() && map.outputs[0]->length.same_as(node->length);
    };
    auto map = std::ranges::find_if(maps, shares);
    if (map == maps.end()) map = maps.insert(map, {{}, std::move(recipe)});
    map->outputs.push_back(node);
  }
  for (Step& map : maps) by_age[std::ranges::max(map.outputs, {}, &Node::id)->id] = std::move(map);
  // A node is younger than all that it is computed from.
  std::vector<Step> steps;
  steps.reserve(by_age.size());
  for (auto& [age, step] : by_age) steps.push_back(std::move(step));
  return steps;
}

struct Reach {
  /// The numbers of the steps that it waits for.
  std::set<std::size_t> steps;
  /// The operations whose expressions it computes.
  std::set<std::string_view> fused;
};

Reach reach_of(const Step& step, std::size_t number, const std::unordered_map<std::uint64_t, std::size_t>& numbers) {
  Reach reach;
  std::vector<NodePtr> pending = step.outputs;
  std::unordered_set<std::uint64_t> seen;
  while (!pending.empty()) {
    const NodePtr node = std::move(pending.back());
    pending.pop_back();
    const auto recipe = node ? node->recipe() : nullptr;
    if (!recipe || !seen.insert(node->id).second) continue;
    if (const auto found = numbers.find(node->id); found != numbers.end() && found->second < number) {
      reach.steps.insert(found->second);
      continue;
    }
    const std::string_view operation = recipe->origin.operation;
    const bool is_fused = recipe->kind == Recipe::Kind::instruction && !node->word;
    if (is_fused && !operation.empty() && operation != step.recipe->origin.operation) reach.fused.insert(operation);
    if (!recipe->task) pending.push_back(node->length.node());
    recipe->for_each_input([&pending](const NodePtr& input) { pending.push_back(input); });
  }
  return reach;
}

}  // namespace

std::string print_plan(std::span<const Buffer> buffers) {
  std::vector<NodePtr> roots;
  std::ranges::transform(buffers, std::back_inserter(roots), &Buffer::node);
  const std::vector<Step> steps = steps_for(roots);
  if (steps.empty()) return "nothing is left to compute";
  std::unordered_map<std::uint64_t, std::size_t> numbers;
  for (std::size_t k = 0; k < steps.size(); ++k) {
    for (const NodePtr& output : steps[k].outputs) numbers[output->id] = k + 1;
  }
  Table table{{"step", "runs", "after", "line", "for"}};
  for (std::size_t k = 0; k < steps.size(); ++k) {
    const Recipe& recipe = *steps[k].recipe;
    const Reach reach = reach_of(steps[k], k + 1, numbers);
    const auto* load = recipe.task_as<task::Load>();
    std::string purpose = load != nullptr ? printable(load->arrival->name) : std::string(recipe.origin.operation);
    if (!reach.fused.empty()) purpose += fmt::format(" (fused: {})", fmt::join(reach.fused, ", "));
    table.push_back({std::to_string(k + 1), std::string(recipe.task ? recipe.task->name() : "map"),
                     fmt::to_string(fmt::join(reach.steps, " ")),
                     recipe.origin.line ? place_of(*recipe.origin.line) : "", purpose});
  }
  return aligned(table);
}

}  // namespace serrate
