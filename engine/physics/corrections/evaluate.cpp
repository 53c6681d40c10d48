// The tree is evaluated level by level, and not node by node. Each item carries the position of the node that it has
// reached among all those of its level. Nodes of one shape run as one, with their edges, keys and parameters gathered
// by that position, so the work for an item grows with the depth of the tree and not with its size.
#include "physics/corrections/evaluate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/text.hpp"
#include "physics/corrections/tables.hpp"

namespace serrate::corrections {
namespace {

using std::int64_t;

// The child of an empty category. Any item that reaches it has failed a check.
const Tree kNowhere{0.0};

struct Level {
  std::vector<const Tree*> nodes;
  /// For each item, a position in `nodes`.
  Buffer which;
  /// The items that have really reached this level, or null for all.
  Buffer live;

  template <class Function>
  auto each(const Function& function) const {
    std::vector<std::invoke_result_t<Function, const Tree&>> values;
    values.reserve(nodes.size());
    for (const Tree* node : nodes) values.push_back(function(*node));
    return values;
  }

  /// A number from each item's node.
  template <class Function>
  Buffer column(const Function& function) const {
    return look_up(each(function), which);
  }

  Buffer constant(int64_t value) const { return filled(which.device(), value, which.length()); }

  /// The child that the host has picked from each node.
  template <class Function>
  Level picked(const Function& position) const {
    return {each([&](const Tree& node) { return child_of(node, position(node)); }), which, live};
  }

  /// Each item's child, from its position within the item's node.
  Level entered(const Buffer& position) const {
    if (const auto same = position.constant()) return picked([&same](const Tree&) { return *same; });
    Level next{.live = live};
    const Buffer start = column([&](const Tree& node) {
      const int64_t first = std::ssize(next.nodes);
      for (const Tree& child : node.children) next.nodes.push_back(&child);
      if (node.children.empty()) next.nodes.push_back(&kNowhere);
      return first;
    });
    next.which = start + position;
    return next;
  }

  // Items whose key has no child fail a check, so any child serves for them.
  static const Tree* child_of(const Tree& node, std::size_t position) {
    return node.children.empty() ? &kNowhere : &node.children[std::min(position, node.children.size() - 1)];
  }
};

std::string number_at(const Buffer& numbers, int64_t position) {
  if (!is_float(numbers.dtype())) return std::to_string(item(numbers, position).get());
  return fmt::format("{}", std::bit_cast<double>(item(reinterpret(numbers, SERRATE_INT64), position).get()));
}

// The nearest INT64, with halves away from zero.
Buffer rounded(const Buffer& x) {
  const Buffer whole = compute(SERRATE_OP_TRUNC, x);
  return truncated(whole + compute(SERRATE_OP_TRUNC, (x - whole) * 2));
}

struct Evaluator {
  const Correction::State& correction;
  const Inputs& inputs;
  std::vector<Check>& checks;

  Buffer run(const Level& level) const {
    if (const auto same = level.which.constant(); same && level.nodes.size() > 1) {
      return run({{level.nodes[*same]}, level.constant(0), level.live});
    }
    // By shape, in the order of their first nodes.
    std::vector<Level> parts;
    std::map<std::size_t, int64_t> part_of_shape;
    std::vector<int64_t> part_of_node;
    std::vector<int64_t> rank_in_part;
    for (const Tree* node : level.nodes) {
      const auto [entry, is_new] = part_of_shape.try_emplace(node->shape, std::ssize(parts));
      if (is_new) parts.emplace_back();
      part_of_node.push_back(entry->second);
      rank_in_part.push_back(std::ssize(parts[entry->second].nodes));
      parts[entry->second].nodes.push_back(node);
    }
    if (parts.size() == 1) return run_alike(level);

    const Buffer part = look_up(std::move(part_of_node), level.which);
    const Buffer rank = look_up(std::move(rank_in_part), level.which);
    Buffer result;
    for (int64_t k = 0; k < std::ssize(parts); ++k) {
      const Buffer is_here = equal(part, k);
      parts[k].which = parts[k].nodes.size() == 1 ? level.constant(0) : choose(is_here, rank, 0);
      parts[k].live = both(level.live, is_here);
      const Buffer value = run_alike(parts[k]);
      result = result ? select(is_here, value, result) : value;
    }
    return result;
  }

  Buffer run_alike(const Level& level) const {
    const auto visitor = [&]<class T>(const T& first) {
      if constexpr (std::is_same_v<T, double>) {
        return level.column([](const Tree& tree) { return std::get<double>(tree.node); });
      } else {
        return run_as(*first, level);
      }
    };
    return std::visit(visitor, level.nodes[0]->node);
  }

  // `problem` says what is wrong with the input's value, given the node that the item reached.
  void check(const Level& level, const Buffer& failed, std::size_t input,
             const std::function<std::string(const Tree&)>& problem) const {
    if (failed.constant() == 0U) return;
    const auto message = [&owner = correction, level, input, problem, numbers = inputs.numbers[input],
                          text = inputs.texts[input]](int64_t position, const std::string& where) {
      const Correction::Variable& variable = owner.inputs[input];
      return fmt::format("correction {}: input {} is {}{}, {}", quote(owner.name), quote(variable.name),
                         variable.type == "string" ? quote(text) : number_at(numbers, position), where,
                         problem(*level.nodes[item(level.which, position).get()]));
    };
    checks.push_back({both(level.live, failed), message});
  }

  Buffer run_as(const Bins& first, const Level& level) const {
    Buffer position = level.constant(0);
    Buffer is_outside;
    for (std::size_t k = 0; k < first.axes.size(); ++k) {
      const auto axis = [k](const Tree& node) -> const Axis& { return node.as<Bins>().axes[k]; };
      const Buffer low = level.column([&](const Tree& node) { return axis(node).edges.front(); });
      const Buffer high = level.column([&](const Tree& node) { return axis(node).edges.back(); });
      const Buffer bins = level.column([&](const Tree& node) { return axis(node).bins; });
      const Buffer x = convert(inputs.numbers[first.axes[k].input], SERRATE_FLOAT64);

      const bool wraps = first.flow == Bins::Flow::wrap;
      Buffer fraction = (x - low) / (high - low);
      if (wraps) fraction = fraction - compute(SERRATE_OP_FLOOR, fraction);
      Buffer bin;
      if (first.axes[k].is_uniform) {
        const Buffer count = convert(bins, SERRATE_FLOAT64);
        const Buffer scaled = count * fraction;
        bin = convert(select(scaled < count, greater(scaled, 0), count - 1), SERRATE_INT64);
      } else {
        const auto inner_edges = [&](const Tree& node) {
          return std::span(axis(node).edges).subspan(1, axis(node).bins - 1);
        };
        bin = rank_in(level.each(inner_edges), level.which, wraps ? low + fraction * (high - low) : x);
      }
      position = k == 0 ? bin : position * bins + bin;

      const Buffer is_beyond = ~((x >= low) & (x < high));
      is_outside = is_outside ? is_outside | is_beyond : is_beyond;
      if (first.flow != Bins::Flow::error) continue;
      check(level, is_beyond, first.axes[k].input, [axis](const Tree& node) {
        return fmt::format("outside the range [{}, {})", axis(node).edges.front(), axis(node).edges.back());
      });
    }
    if (first.flow == Bins::Flow::value) {
      const Buffer last = level.column([](const Tree& node) -> int64_t { return std::ssize(node.children) - 1; });
      position = select(is_outside, last, position);
    }
    return run(level.entered(position));
  }

  Buffer run_as(const Category<int64_t>& first, const Level& level) const {
    const auto keys = [](const Tree& node) { return std::span(node.as<Category<int64_t>>().keys); };
    const Buffer& x = inputs.numbers[first.input];
    const Buffer count = level.column([&](const Tree& node) -> int64_t { return std::ssize(keys(node)); });
    const auto has_same_keys = [&](const Tree* node) { return std::ranges::equal(keys(*node), first.keys); };
    Buffer position = first.has_default ? count : level.constant(0);
    Buffer is_found = bools(x.device(), false, x.length());
    if (first.keys.size() <= kMostCompared && std::ranges::all_of(level.nodes, has_same_keys)) {
      for (int64_t k = 0; k < std::ssize(first.keys); ++k) {
        const Buffer is_key = equal(x, first.keys[k]);
        position = choose(is_key, k, position);
        is_found = is_found | is_key;
      }
    } else {
      // Each node's keys follow a spare entry, so that rank 0 has one too.
      std::vector<int64_t> table;
      const Buffer start = level.column([&](const Tree& node) {
        const int64_t spare = std::ssize(table);
        table.push_back(0);
        table.insert(table.end(), keys(node).begin(), keys(node).end());
        return spare;
      });
      const Buffer rank = rank_in(level.each(keys), level.which, x);
      is_found = (rank > 0) & equal(look_up(std::move(table), start + rank), x);
      position = select(is_found, rank - 1, position);
    }
    if (!first.has_default) {
      check(level, ~is_found, first.input, [keys](const Tree& node) {
        const auto shown = keys(node).first(std::min<std::size_t>(keys(node).size(), 20));
        return fmt::format("and there is no such key in {{{}{}}}", fmt::join(shown, ", "),
                           shown.size() < keys(node).size() ? ", ..." : "");
      });
    }
    return run(level.entered(position));
  }

  Buffer run_as(const Category<std::string>& first, const Level& level) const {
    const std::string& text = inputs.texts[first.input];
    const auto keys = [](const Tree& node) -> const auto& { return node.as<Category<std::string>>().keys; };
    const auto position = [&](const Tree& node) -> std::size_t {
      return std::ranges::find(keys(node), text) - keys(node).begin();
    };
    const Buffer lacks =
        level.column([&](const Tree& node) -> int64_t { return position(node) == node.children.size(); });
    check(level, differs(lacks, 0), first.input,
          [keys, text](const Tree& node) { return "and there is no key " + not_among(text, keys(node)); });
    return run(level.picked(position));
  }

  Buffer run_as(const Transform& first, const Level& level) const {
    const Buffer value = run(level.entered(level.constant(0)));
    Inputs changed = inputs;
    changed.numbers[first.input] = correction.inputs[first.input].type == "int" ? rounded(value) : value;
    return Evaluator{correction, changed, checks}.run(level.entered(level.constant(1)));
  }

  Buffer run_as(const Formula& /*first*/, const Level& level) const {
    return evaluate_formulas(level.each([](const Tree& node) { return &node.as<Formula>(); }), level.which,
                             inputs.numbers);
  }

  Buffer run_as(const HashPrng& first, const Level& /*level*/) const {
    std::vector<Buffer> sources;
    sources.reserve(first.inputs.size());
    for (const std::size_t input : first.inputs) sources.push_back(inputs.numbers[input]);
    return hashed_random(sources, first.distribution);
  }
};

}  // namespace

Buffer truncated(const Buffer& x) { return choose(equal(x, x), convert(x, SERRATE_INT64), INT64_MIN); }

Buffer evaluate(const Correction::State& correction, Inputs inputs, std::vector<Check>& checks) {
  const Buffer zeros = filled(inputs.numbers[0].device(), 0, inputs.numbers[0].length());
  if (correction.stack.empty()) return Evaluator{correction, inputs, checks}.run({{&correction.tree}, zeros});
  Buffer result;
  for (const auto& [part, positions] : correction.stack) {
    Inputs own;
    for (const std::size_t position : positions) {
      own.numbers.push_back(inputs.numbers[position]);
      own.texts.push_back(inputs.texts[position]);
    }
    const Buffer value = Evaluator{part.state(), own, checks}.run({{&part.state().tree}, zeros});
    for (const std::size_t position : correction.updated_inputs) {
      inputs.numbers[position] = compute(correction.input_op, inputs.numbers[position], value);
    }
    result = result && correction.output_op ? compute(*correction.output_op, result, value) : value;
  }
  return result;
}

}  // namespace serrate::corrections
