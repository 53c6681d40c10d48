#include "interpreter/assemble.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

namespace serrate::cuda {
namespace {

int slot_units(Width width) {
  return width == Width::kFlags ? 1 : width == Width::kNarrow ? kThreadItems : 2 * kThreadItems;
}

// Orders the nodes depth first, so that most results are used at once, except that asynchronous steps start together,
// as many as kLoadBatchBytes allows: loads ahead of everything else, and gathers when the first is needed.
class Schedule {
 public:
  explicit Schedule(const Graph& graph) : nodes_(graph.nodes()), height_(nodes_.size()) {
    measure();
    // The first pass only finds the loads, in order of use.
    visit_roots(graph);
    std::ranges::copy_if(order_, std::back_inserter(loads_),
                         [&](Value value) { return nodes_[value].is_asynchronous(); });
    visit_roots(graph);
  }

  const std::vector<Value>& order() const { return order_; }

 private:
  void measure() {
    for (std::size_t k = 0; k < nodes_.size(); ++k) {
      for (const Value operand : {nodes_[k].a, nodes_[k].b, nodes_[k].condition}) {
        if (operand != kNoValue) height_[k] = std::max(height_[k], height_[operand] + 1);
      }
    }
  }

  void visit_roots(const Graph& graph) {
    order_.clear();
    claimed_.assign(nodes_.size(), false);
    start_batch(false);
    for (const Value root : graph.roots()) visit(root);
    for (const Value held : graph.held()) visit(held);
  }

  // NOLINTBEGIN(misc-no-recursion): a program's size bounds the depth.
  void visit(Value value) {
    if (value == kNoValue || claimed_[value]) return;
    const Node& node = nodes_[value];
    // Computing a batch's positions can need a load out of its turn, so one batch may not reach it.
    if (node.is_asynchronous() && !loads_.empty()) {
      while (!claimed_[value]) start_batch(node.a != kNoValue);
      return;
    }
    claimed_[value] = true;
    // The taller operand goes first, so that fewer values are live; but one that must end in the accumulator goes last.
    const bool a_first = node.b == kNoValue || (node.swapped != kNone && height_[node.a] > height_[node.b]);
    visit(node.condition);
    visit(a_first ? node.a : node.b);
    visit(a_first ? node.b : node.a);
    order_.push_back(value);
  }

  // Starts the next loads, or gathers, in order of use. No such gather's position waits for another.
  void start_batch(bool gathers) {
    std::vector<Value> batch;
    int units = 0;
    for (const Value load : loads_) {
      if (claimed_[load] || (nodes_[load].a != kNoValue) != gathers) continue;
      units += slot_units(nodes_[load].width);
      if (units * kSlotUnit > kLoadBatchBytes) break;
      claimed_[load] = true;
      batch.push_back(load);
    }
    // Gathers at one position share the accumulator.
    std::ranges::sort(batch, {}, [&](Value load) { return std::pair(nodes_[load].a, load); });
    for (const Value load : batch) {
      visit(nodes_[load].a);
      order_.push_back(load);
    }
  }
  // NOLINTEND(misc-no-recursion)

  const std::vector<Node>& nodes_;
  std::vector<int> height_;  // The most steps on a path to each node.
  std::vector<bool> claimed_;
  std::vector<Value> loads_;
  std::vector<Value> order_;
};

// A step whose slots are still named by their values.
struct Draft {
  Handler handler = kNone;
  std::uint8_t detail = 0;
  Value fetched = kNoValue;
  Value second = kNoValue;
  Value result = kNoValue;
  std::uint64_t immediate = 0;
};

// Follows what the accumulators hold, to find which operands must come from slots and where to wait for loads.
class Router {
 public:
  explicit Router(const Graph& graph) : nodes_(graph.nodes()) {
    const Schedule schedule(graph);
    drafts_.reserve(schedule.order().size() + 8);
    for (const Value value : schedule.order()) route(value);
    if (!in_flight_.empty()) drafts_.push_back({.handler = kWait});
    drafts_.push_back({.handler = kNone, .fetched = graph.held()[0], .second = graph.held()[1]});
  }

  const std::vector<Draft>& drafts() const { return drafts_; }

 private:
  Value& accumulator(Width width) { return accumulators_[static_cast<int>(width)]; }
  bool at_hand(Value value) { return accumulator(nodes_[value].width) == value; }

  // kNoValue if the accumulator has the value already.
  Value fetch(Value value) {
    if (value == kNoValue || at_hand(value)) return kNoValue;
    return accumulator(nodes_[value].width) = value;
  }

  void route(Value value) {
    Node node = nodes_[value];
    if (std::ranges::any_of(in_flight_, [&](Value load) { return load == node.a || load == node.b; })) {
      drafts_.push_back({.handler = kWait});
      in_flight_.clear();
    }
    if (node.swapped != kNone && at_hand(node.b)) {
      std::swap(node.a, node.b);
      node.handler = node.swapped;
      node.detail = node.swapped_detail;
    }
    if (fetch(node.condition) != kNoValue) drafts_.push_back({.handler = kFetch, .fetched = node.condition});
    drafts_.push_back({node.handler, node.detail, fetch(node.a), node.b, value, node.immediate});
    if (node.general) accumulators_.fill(kNoValue);
    if (node.is_asynchronous()) {
      in_flight_.push_back(value);
    } else {
      accumulator(node.width) = value;
    }
  }

  const std::vector<Node>& nodes_;
  std::array<Value, 4> accumulators_{kNoValue, kNoValue, kNoValue, kNoValue};
  std::vector<Value> in_flight_;
  std::vector<Draft> drafts_;
};

// First fit. Arrays start at multiples of a narrow one's size, so slots of one width give each lane the same bytes.
class SlotSpace {
 public:
  std::uint16_t take(Width width) {
    const int units = slot_units(width);
    int start = 0;
    while (!is_free(start, units)) start += std::min(units, kThreadItems);
    busy_.resize(std::max(size(), start + units));
    std::fill_n(busy_.begin() + start, units, 1);
    return static_cast<std::uint16_t>(start);
  }

  void give_back(std::uint16_t start, Width width) { std::fill_n(busy_.begin() + start, slot_units(width), 0); }
  // A slot for the length of one step.
  std::uint16_t borrow(Width width) {
    const std::uint16_t start = take(width);
    give_back(start, width);
    return start;
  }

  int size() const { return static_cast<int>(busy_.size()); }

 private:
  bool is_free(int start, int units) const {
    for (int unit = start; unit < std::min(start + units, size()); ++unit) {
      if (busy_[unit] != 0) return false;
    }
    return true;
  }

  std::vector<char> busy_;
};

// Writes the steps and the held slots, and returns the units of shared memory that they use.
int assign_slots(const std::vector<Node>& nodes, const std::vector<Draft>& drafts, Bytecode& code) {
  std::vector<const Draft*> last_read(nodes.size());
  for (const Draft& draft : drafts) {
    for (const Value value : {draft.fetched, draft.second}) {
      if (value != kNoValue) last_read[value] = &draft;
    }
  }
  SlotSpace space;
  Step* step = code.steps;
  std::uint32_t kept = 0;
  std::vector<std::uint16_t> slots(nodes.size(), kNoSlot);
  for (const Draft& draft : drafts) {
    const auto slot_of = [&](Value value) { return value == kNoValue ? kNoSlot : slots[value]; };
    const auto retire_operands = [&](Width only) {
      for (const Value value : {draft.fetched, draft.second}) {
        if (value == kNoValue || last_read[value] != &draft) continue;
        if (only != Width::kNothing && nodes[value].width != only) continue;
        space.give_back(slots[value], nodes[value].width);
        last_read[value] = nullptr;
      }
    };
    const auto move_of = [&](Value value) -> std::uint32_t {
      return slot_of(value) == kNoSlot ? 0 : slots[value] << kMoveSlotShift | move_bit(nodes[value].width);
    };
    if (draft.handler == kNone) {
      code.held_value = slot_of(draft.fetched);
      code.held_flags = slot_of(draft.second);
      *step = {.action = kNone, .moves = kept};
      break;
    }
    *step = {.moves = std::exchange(kept, 0) | move_of(draft.fetched) << 16, .immediate = draft.immediate};
    std::uint32_t b = slot_of(draft.second);
    if (draft.handler == kList) b = space.borrow(Width::kNarrow);
    const Node node = draft.result == kNoValue ? Node{} : nodes[draft.result];
    if (node.general) {
      auto operation = std::bit_cast<GeneralOperation>(draft.immediate);
      operation.a = space.take(nodes[node.a].width);
      operation.to =
          node.width == nodes[node.a].width || node.width == Width::kNothing ? operation.a : space.borrow(node.width);
      space.give_back(operation.a, nodes[node.a].width);
      step->immediate = std::bit_cast<std::uint64_t>(operation);
    }
    if (draft.result != kNoValue && last_read[draft.result] != nullptr) {
      // In an operand's slot of another width, a lane would overwrite what its neighbour has yet to read.
      retire_operands(node.width);
      slots[draft.result] = space.take(node.width);
      if (node.is_asynchronous()) {
        b = slots[draft.result];
      } else {
        kept = move_of(draft.result);
      }
    }
    retire_operands(Width::kNothing);
    step++->action = draft.handler | draft.detail << 8 | b << 16;
  }
  return space.size();
}

}  // namespace

bool assemble(const Graph& graph, Bytecode& code) {
  const Router router(graph);
  const std::vector<Draft>& drafts = router.drafts();
  if (drafts.size() > kMostSteps) return false;
  const serrate_program& program = graph.program();
  code.length = program.length;
  code.lists = program.lists;
  code.slot_bytes = assign_slots(graph.nodes(), drafts, code) * kSlotUnit;
  code.uses_lists = std::ranges::any_of(drafts, [](const Draft& draft) { return draft.handler == kList; });
  for (int k = 0; k < program.input_count; ++k) code.input_lengths[k] = program.inputs[k].length;
  code.input_lengths[SERRATE_MAX_INPUTS] = program.lists.count + 1;
  return true;
}

}  // namespace serrate::cuda
