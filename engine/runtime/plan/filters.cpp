#include "runtime/plan/filters.hpp"

#include <algorithm>
#include <serrate/sdk/opcodes.hpp>

#include "runtime/graph/expression.hpp"
#include "runtime/plan/compiler.hpp"

namespace serrate {
namespace {

// The walk also bounds the recursion.
constexpr std::size_t kMostMovedNodes = 24;

class Mover {
 public:
  Mover(const Fingerprint& kept, Buffer everything) : kept_(kept), everything_(std::move(everything)) {}

  // Null if the node cannot move.
  Buffer move(const NodePtr& node) {
    if (node->fingerprint == kept_) return everything_;
    const auto found = std::ranges::find(moved_, node, &Moved::from);
    if (found != moved_.end()) return found->to;
    const auto recipe = node->recipe();
    if (!recipe || recipe->kind != Recipe::Kind::instruction || ++visited_ > kMostMovedNodes) return {};
    Buffer result = rebuild(*node, *recipe);
    moved_.push_back({node, result});
    return result;
  }

 private:
  struct Moved {
    NodePtr from;
    Buffer to;
  };

  Buffer rebuild(const Node& node, Recipe recipe) {
    if (sdk::op_info(recipe.op).kind == sdk::OpInfo::Kind::position) return {};
    if (recipe.op == SERRATE_OP_CONSTANT && recipe.inputs[0] && !recipe.inputs[0]->ready()) return {};
    if (recipe.op == SERRATE_OP_GATHER) {
      const Buffer index = move(recipe.inputs[1]);
      return index ? gather(Buffer(recipe.inputs[0]), index) : Buffer();
    }
    for (NodePtr& input : recipe.inputs) {
      if (!input || recipe.op == SERRATE_OP_CONSTANT) continue;
      input = move(input).node();
      if (!input) return {};
    }
    return instruction(*node.device, node.dtype, everything_.length(), std::move(recipe));
  }

  Fingerprint kept_;
  Buffer everything_;
  std::vector<Moved> moved_;
  std::size_t visited_ = 0;
};

// A source can come from the filter by another way, such as the filtered lists' offsets.
bool waits_for(const Task& filter, const std::vector<Buffer>& buffers) {
  std::vector<NodePtr> roots;
  std::ranges::transform(buffers, std::back_inserter(roots), &Buffer::node);
  bool waits = false;
  walk(roots, [&](const Node&, const Recipe& recipe) {
    waits = recipe.task && recipe.task->output(0) == filter.output(0);
    return !waits;
  });
  return waits;
}

}  // namespace

TaskPtr pending_filter(const Length& length) {
  const auto recipe = length.node() ? length.node()->recipe() : nullptr;
  return recipe && recipe->task_as<task::Compact>() != nullptr ? recipe->task : nullptr;
}

std::optional<std::vector<Buffer>> before_filter(const Task& filter, std::span<const NodePtr> values) {
  const Buffer& mask = filter.as<task::Compact>()->keep;
  Mover mover(filter.output(1), iota(mask.device(), mask.length()));
  std::vector<Buffer> moved;
  for (const NodePtr& value : values) {
    moved.push_back(value ? mover.move(value) : Buffer());
    if (value && (!moved.back() || is_expensive(moved.back().node()))) return std::nullopt;
  }
  return waits_for(filter, moved) ? std::nullopt : std::optional(std::move(moved));
}

std::optional<Masked> as_masked(const Task& reduction) {
  const auto* sum = reduction.as<task::Reduce>();
  if (sum == nullptr || !sum->offsets) return std::nullopt;
  if (sum->reducer != SERRATE_REDUCE_SUM && sum->reducer != SERRATE_REDUCE_PRODUCT) return std::nullopt;
  // This reduction holds the filtered lists' offsets, and so does the filter's note of each item's list.
  constexpr int kOwnUses = 2;
  const TaskPtr filter = pending_filter(sum->values.length());
  if (!filter || sum->offsets.fingerprint() != filter->output(2) || sum->offsets.node().use_count() > kOwnUses) {
    return std::nullopt;
  }
  const auto all = before_filter(*filter, std::array{sum->values.node(), sum->present.node()});
  if (!all) return std::nullopt;
  const auto& [positions, keep, offsets] = *filter->as<task::Compact>();
  const Buffer result = reduce(sum->reducer, (*all)[0], offsets, both(keep, (*all)[1]));
  if (!is_float(sum->values.dtype())) return Masked{result, 0};
  const Length lists = offsets.length() - 1;
  return Masked{result, item(reduce(SERRATE_REDUCE_MAX, slice(offsets, 1, lists) - slice(offsets, 0, lists)), 0)};
}

}  // namespace serrate
