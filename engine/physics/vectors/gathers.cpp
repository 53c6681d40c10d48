#include "physics/vectors/gathers.hpp"

#include <algorithm>

#include "ops/traverse.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/node.hpp"

namespace serrate::vectors {
namespace {

// More than the formula of any coordinate has. It bounds the search where a field is itself a long expression.
constexpr std::size_t kMostSteps = 32;

// An expression over constants and over gathers with one index.
struct Formula {
  // Each step follows its inputs.
  std::vector<std::pair<NodePtr, std::shared_ptr<const Recipe>>> steps;
  NodePtr index;
  Length source_length;
  std::size_t visited = 0;

  std::size_t position_of(const NodePtr& node) const {
    return std::ranges::find(steps, node, [](const auto& step) { return step.first; }) - steps.begin();
  }

  // False if the node is no such expression.
  bool add(const NodePtr& node) {
    if (!node || position_of(node) < steps.size()) return true;
    const auto recipe = node->recipe();
    if (!recipe || recipe->task || recipe->kind != Recipe::Kind::instruction || ++visited > kMostSteps) return false;
    const serrate_op op = recipe->op;
    if (op == SERRATE_OP_INDEX || op == SERRATE_OP_LIST || op == SERRATE_OP_RANK) return false;
    if (op == SERRATE_OP_GATHER) {
      if (!index) std::tie(index, source_length) = std::pair(recipe->inputs[1], recipe->inputs[0]->length);
      if (index != recipe->inputs[1] || !source_length.same_as(recipe->inputs[0]->length)) return false;
    } else if (op == SERRATE_OP_CONSTANT && recipe->inputs[0]) {
      return false;
    } else if (!std::ranges::all_of(recipe->inputs, [this](const NodePtr& input) { return add(input); })) {
      return false;
    }
    steps.emplace_back(node, recipe);
    return true;
  }

  Buffer of_sources() const {
    std::vector<Buffer> values;
    values.reserve(steps.size());
    for (const auto& [node, recipe] : steps) {
      if (recipe->op == SERRATE_OP_GATHER) {
        values.emplace_back(recipe->inputs[0]);
        continue;
      }
      Recipe moved{.op = recipe->op, .immediate = recipe->immediate, .inputs = recipe->inputs};
      for (NodePtr& input : moved.inputs) {
        if (input) input = values[position_of(input)].node();
      }
      values.push_back(instruction(*node->device, node->dtype, source_length, std::move(moved)));
    }
    return values.back();
  }
};

Buffer before_gathers(const Buffer& values) {
  Formula formula;
  if (!formula.add(values.node()) || !formula.index || formula.steps.size() == 1) return values;
  return gather(before_gathers(formula.of_sources()), Buffer(formula.index));
}

}  // namespace

Array before_gathers(const Array& numbers) {
  if (numbers.is_scalar()) return numbers;
  return wrap(rewrite(numbers.state().content, [](const Content& content) {
    return content.primitive() != nullptr ? make_numbers(before_gathers(content.primitive()->data)) : Content();
  }));
}

}  // namespace serrate::vectors
