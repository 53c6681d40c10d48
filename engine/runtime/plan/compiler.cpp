#include "runtime/plan/compiler.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <serrate/sdk/plan.hpp>
#include <serrate/sdk/types.hpp>
#include <unordered_set>

#include "runtime/graph/backlog.hpp"

namespace serrate {
namespace {

using std::int64_t;

// The compiler recurses no deeper than this, whatever the graph. What lies below becomes a program of its own.
constexpr int kMostNesting = 120;

// In additions, about what it costs to write a value to memory and read it back, and about one elementary function.
constexpr int kExpensive = 16;

// A program that reads fewer than one in so many of a node's items skips most of them.
constexpr int64_t kLeastSparsity = 4;

// By opcode.
constexpr auto kCosts = [] {
  using enum sdk::OpInfo::Cost;
  std::array<int, 256> costs{};
  for (int op = 0; op < std::ssize(costs); ++op) {
    const auto cost = sdk::op_info(op).cost;
    costs[op] = cost >= elementary ? kExpensive : cost == remainder ? 6 : cost >= gather ? 2 : cost == addition ? 1 : 0;
  }
  return costs;
}();

// A gather that skips most of a source larger than the caches misses them for almost every run of items.
bool is_sparse(const Recipe& recipe, const Length& wanted) {
  constexpr int64_t kMostCachedItems = 1 << 16;
  if (recipe.op != SERRATE_OP_GATHER || !wanted.known()) return false;
  const int64_t items = recipe.inputs[0]->length.known().value_or(0);
  return items > kMostCachedItems && items / kLeastSparsity > *wanted.known();
}

// What one pass over a value fitted in memory must fit again, so one that dwarfs all others is computed anew.
bool has_room_for(const Node& node, int64_t items) {
  const int64_t room =
      node.device->memory_limit() != 0 ? most_held_bytes(*node.device) : std::max(kMostHeldBytes, Node::live_bytes());
  return items <= room / sdk::item_size(node.dtype);
}

// A program needs all its inputs at once. Those of a total of many reductions, say, are better computed a few at a
// time.
bool has_many_terms(std::span<const NodePtr> missing, int64_t length) {
  constexpr int kMostTerms = 16;
  constexpr int64_t kLeastItems = 1 << 14;
  const auto is_term = [length](const NodePtr& node) {
    const auto recipe = node->recipe();
    const bool is_computed = recipe && recipe->task && recipe->task_as<task::Load>() == nullptr;
    return is_computed && recipe->task_as<task::Upload>() == nullptr && node->length.known() == length;
  };
  return length >= kLeastItems && std::ranges::count_if(missing, is_term) > kMostTerms;
}

}  // namespace

bool is_expensive(const NodePtr& root) {
  // The recipes keep the nodes alive.
  boost::container::small_vector<std::shared_ptr<const Recipe>, kExpensive> recipes;
  boost::container::small_vector<const Node*, 48> nodes{root.get()};
  int cost = 0;
  for (std::size_t next = 0; next < nodes.size() && cost < kExpensive; ++next) {
    auto recipe = nodes[next]->recipe();
    const int own = !recipe || recipe->task ? 0 : recipe->kind == Recipe::Kind::slice ? 1 : kCosts[recipe->op];
    if (own == 0) continue;
    cost += is_sparse(*recipe, root->length) ? kExpensive : own;
    for (const NodePtr& input : recipe->inputs) {
      if (is_pending(input) && std::ranges::find(nodes, input.get()) == nodes.end()) nodes.push_back(input.get());
    }
    recipes.push_back(std::move(recipe));
  }
  return cost >= kExpensive;
}

Compiler::Compiler(std::span<const NodePtr> results, const NodePtr& present, int64_t length, bool keeps_results)
    : kept_(results.first(keeps_results ? results.size() : 0)),
      length_(length),
      has_one_root_(results.size() + (present ? 1 : 0) == 1) {
  instructions_.reserve(64);
  for (const NodePtr& result : results) results_.push_back(emit(result, 0, 0, 0));
  if (present) present_ = emit(present, 0, 0, 0);
  if (missing_.empty() && !overflows()) keep_shared();
  if (overflows()) {
    crowded_ = true;
    if (missing_.empty()) missing_.push_back(best_cut());
  }
  if (has_one_root_ && has_many_terms(missing_, length)) missing_.assign(1, best_cut());
}

bool Compiler::overflows() const {
  return instructions_.size() > SERRATE_MAX_INSTRUCTIONS || inputs_.size() > SERRATE_MAX_INPUTS;
}

// The subexpression, finished or not, that comes nearest to halving what was compiled. Of equals, the oldest.
// A cut computes all of a node's items, so among those that help at all, one with several times fewer comes first.
NodePtr Compiler::best_cut() const {
  const auto score = [this](const auto& entry) {
    const std::size_t size = std::min(entry.second.size, instructions_.size());
    const bool helps = size > instructions_.size() / 8 && size < instructions_.size();
    const int64_t excess = entry.second.node->length.known().value_or(0) / std::max<int64_t>(length_, 1);
    const int doublings = static_cast<int>(std::bit_width<std::uint64_t>(excess / kLeastSparsity));
    return std::tuple(size > 0, helps, helps ? -doublings : 0, std::min(size, instructions_.size() - size),
                      ~entry.first);
  };
  const auto worse = [&score](const auto& a, const auto& b) { return score(a) < score(b); };
  return std::max_element(visits_.begin(), visits_.end(), worse)->second.node;
}

const serrate_program& Compiler::program() {
  for (const auto& [id, visit] : visits_) visit.node->work += length_ * std::ssize(visit.values);
  program_ = {.size = sizeof program_,
              .length = length_,
              .lists = {nullptr, 1},
              .instructions = instructions_.data(),
              .inputs = inputs_.data(),
              .results = results_.data(),
              .instruction_count = static_cast<std::int32_t>(instructions_.size()),
              .input_count = static_cast<std::int32_t>(inputs_.size()),
              .result_count = static_cast<std::int32_t>(results_.size()),
              .present = present_};
  if (offsets_) {
    program_.lists = {static_cast<const int64_t*>(offsets_->stored().memory.get()), offsets_->stored().count - 1};
  }
  return program_;
}

std::vector<Origin> Compiler::origins() const {
  std::vector<Origin> all;
  for (const auto& [id, visit] : visits_) {
    if (const auto recipe = visit.node->recipe()) all.push_back(recipe->origin);
  }
  return all;
}

// An expensive node is kept if this program's gathers would repeat its items, or if all programs together would have
// computed them about twice. Work done on behalf of the same parent does not count, or keeping one value would keep
// every step that leads to it.
bool Compiler::is_worth_keeping(const NodePtr& node, std::size_t earlier_contexts, int64_t parent_work) const {
  constexpr double kRepeats = 1.25;
  constexpr double kAboutTwice = 1.9;
  const auto items = node->length.known();
  if (!items) return false;
  const double earlier = static_cast<double>(std::max<int64_t>(node->work - parent_work, 0));
  const double own = static_cast<double>(length_) * static_cast<double>(earlier_contexts + 1);
  if (own > kRepeats * static_cast<double>(*items)) return is_expensive(node);
  return earlier + own > kAboutTwice * static_cast<double>(*items) && is_expensive(node) && has_room_for(*node, *items);
}

// An expensive node that waiting expressions outside this program also read will be wanted again, so it is kept at
// once. Only the innermost are, since the steps that follow them may then be cheap.
void Compiler::keep_shared() {
  constexpr int64_t kLeastSharedItems = 1 << 12;
  if (length_ < kLeastSharedItems) return;
  std::vector<const Visit*> ordered;
  for (const auto& [id, visit] : visits_) ordered.push_back(&visit);
  std::ranges::sort(ordered, {}, [](const Visit* visit) { return visit->node->id; });
  std::pmr::unordered_set<const Node*> waiting(&arena_);
  for (const Visit* visit : ordered) {
    const NodePtr& node = visit->node;
    const auto recipe = node->recipe();
    if (!recipe) continue;
    if (std::ranges::any_of(recipe->inputs, [&](const NodePtr& input) { return waiting.contains(input.get()); })) {
      waiting.insert(node.get());
    } else if (node->readers > visit->readers && visit->values[0].first == 0 && node->length.known() == length_ &&
               std::ranges::find(kept_, node) == kept_.end() && is_expensive(node) && has_room_for(*node, length_)) {
      waiting.insert(node.get());
      missing_.push_back(node);
    }
  }
}

Compiler::Value Compiler::emit(const NodePtr& node, int context, int64_t parent_work, int depth) {
  if (overflows()) return 0;
  const auto recipe = node->recipe();
  if (!recipe) return emit_load(node->stored(), node->dtype, context);
  if (recipe->task || depth > kMostNesting) return require(node, node->dtype);

  Visit& visit = visits_[node->id];
  if (!visit.node) visit.node = node;
  for (const auto& [earlier, value] : visit.values) {
    if (earlier == context) return value;
  }
  const bool is_kept = context == 0 && std::find(kept_.begin(), kept_.end(), node) != kept_.end();
  // Whether a gather repeats its source's items depends on how many there are.
  if (context != 0 && !node->length.known() && is_expensive(node)) require(node->length.node(), SERRATE_INT64);
  const std::size_t before = instructions_.size();
  const Value value = !is_kept && is_worth_keeping(node, visit.values.size(), parent_work)
                          ? require(node, node->dtype)
                          : emit_recipe(node, *recipe, context, depth);
  if (visit.values.empty()) {
    recipe->for_each_operand([this](const Node& operand) {
      if (const auto found = visits_.find(operand.id); found != visits_.end()) ++found->second.readers;
    });
  }
  visit.values.emplace_back(context, value);
  // A lone result cannot be cut from itself.
  if (depth > 0 || !has_one_root_) visit.size += instructions_.size() - before;
  return value;
}

Compiler::Value Compiler::emit_recipe(const NodePtr& node, const Recipe& recipe, int context, int depth) {
  if (recipe.kind == Recipe::Kind::slice) return emit_slice(node, recipe, context, depth);
  const serrate_dtype type = sdk::value_type(node->dtype);
  const auto operand = [&](int which, int where) { return emit(recipe.inputs[which], where, node->work, depth + 1); };
  switch (recipe.op) {
    case SERRATE_OP_CONSTANT: {
      const NodePtr& number = recipe.inputs[0];
      if (number && !number->ready()) return require(number, type);
      return add(SERRATE_OP_CONSTANT, type, {}, number ? number->stored().count : recipe.immediate);
    }
    case SERRATE_OP_INDEX:
      return position(context);
    case SERRATE_OP_LIST:
    case SERRATE_OP_RANK:
      return emit_place(node, recipe, context, depth);
    case SERRATE_OP_GATHER:
      return emit_gather(node, recipe, context, depth);
    default:
      break;
  }
  std::array<Value, 3> operands{};
  for (int which = 0; which < 3 && recipe.inputs[which]; ++which) operands[which] = operand(which, context);
  if (recipe.op == SERRATE_OP_CAST && sdk::value_type(recipe.inputs[0]->dtype) == type) return operands[0];
  return add(recipe.op, type, operands, recipe.immediate);
}

// An index that would need its items' lists and ranks stored is better stored itself: that is one array, and one gather
// for each use.
Compiler::Value Compiler::emit_gather(const NodePtr& node, const Recipe& recipe, int context, int depth) {
  const NodePtr& index = recipe.inputs[1];
  const std::size_t known = missing_.size();
  const int ranks = stored_ranks_;
  const Value position = emit(index, context, node->work, depth + 1);
  if (context != 0 && stored_ranks_ != ranks) {
    missing_.resize(known);
    require(index, index->dtype);
  }
  const int own_ranks = stored_ranks_;
  const Value value = emit(recipe.inputs[0], context_at(position, index, context), node->work, depth + 1);
  // The source's ranks are at other positions than those of any index that this gather is part of.
  stored_ranks_ = own_ranks;
  return value;
}

Compiler::Value Compiler::emit_slice(const NodePtr& node, const Recipe& recipe, int context, int depth) {
  const NodePtr& source = recipe.inputs[0];
  const NodePtr& lazy_start = recipe.inputs[1];
  if (lazy_start && !lazy_start->ready()) return require(lazy_start, node->dtype);
  const int64_t start = lazy_start ? lazy_start->stored().count : static_cast<int64_t>(recipe.immediate);
  if (source->ready()) return emit_load(view(*source, start, source->stored().count - start), node->dtype, context);
  if (start == 0) return emit(source, context, node->work, depth + 1);
  const Value shifted = add(SERRATE_OP_ADD, SERRATE_INT64, {position(context), constant(start)});
  return emit(source, context_at(shifted, nullptr, context), node->work, depth + 1);
}

// An item's list or rank is free over the program's own lists, and a lookup where the positions say which list they
// are in. Anywhere else it has to be stored.
Compiler::Value Compiler::emit_place(const NodePtr& node, const Recipe& recipe, int context, int depth) {
  const NodePtr& offsets = recipe.inputs[0];
  if (!offsets->ready()) return require(offsets, SERRATE_INT64);
  if (const Context here = contexts_[context]; here.index && here.index->within.offsets == offsets->fingerprint) {
    const Value list = emit(here.index->within.list, here.parent, 0, depth + 1);
    if (recipe.op == SERRATE_OP_LIST) return list;
    const Value start = emit_load(offsets->stored(), SERRATE_INT64, context_at(list, nullptr, 0));
    return add(SERRATE_OP_SUBTRACT, SERRATE_INT64, {here.position, start});
  }
  if (!node->length.known()) return require(node->length.node(), SERRATE_INT64);
  if (context != 0 && recipe.op == SERRATE_OP_RANK) ++stored_ranks_;
  if (context != 0 || node->length.known() != length_) return require(node, SERRATE_INT64);
  if (offsets_ && offsets_ != offsets) {
    crowded_ = true;
    return require(node, SERRATE_INT64);
  }
  offsets_ = offsets;
  return add(recipe.op, SERRATE_INT64);
}

Compiler::Value Compiler::emit_load(const Stored& stored, serrate_dtype dtype, int context) {
  const auto same = [&](const serrate_input& input) {
    return input.data == stored.memory.get() && input.length == stored.count && input.dtype == dtype;
  };
  const std::size_t slot = std::find_if(inputs_.begin(), inputs_.end(), same) - inputs_.begin();
  if (slot == inputs_.size()) {
    inputs_.push_back({stored.memory.get(), stored.count, dtype, 0});
    owners_.push_back(stored.memory);
  }
  const bool is_in_place = context == 0 || instructions_[contexts_[context].position].op == SERRATE_OP_INDEX;
  if (is_in_place && stored.count >= length_) return add(SERRATE_OP_LOAD, sdk::value_type(dtype), {}, slot);
  return add(SERRATE_OP_GATHER, sdk::value_type(dtype), {position(context)}, slot);
}

Compiler::Value Compiler::position(int context) {
  return context == 0 ? add(SERRATE_OP_INDEX, SERRATE_INT64) : contexts_[context].position;
}

int Compiler::context_at(Value value, NodePtr index, int parent) {
  if (index && !index->within.list) index = nullptr;
  for (int k = 1; k < std::ssize(contexts_); ++k) {
    if (contexts_[k].position == value && contexts_[k].index == index) return k;
  }
  contexts_.push_back({value, std::move(index), parent});
  return static_cast<int>(contexts_.size()) - 1;
}

Compiler::Value Compiler::constant(int64_t value) { return add(SERRATE_OP_CONSTANT, SERRATE_INT64, {}, value); }

// Equal instructions share one value.
Compiler::Value Compiler::add(serrate_op op, serrate_dtype type, std::array<Value, 3> operands,
                              std::uint64_t immediate) {
  if (overflows()) return 0;
  const auto byte = [](int value) { return static_cast<std::uint8_t>(value); };
  const int operand_type = sdk::operand_count(op) == 0 ? int{type} : instructions_[operands[0]].type;
  const serrate_instruction step{
      byte(op), byte(type), byte(operand_type), byte(operands[0]), byte(operands[1]), byte(operands[2]), {}, immediate};
  const auto same = [&step](const serrate_instruction& other) { return std::memcmp(&other, &step, sizeof step) == 0; };
  const auto found = std::find_if(instructions_.begin(), instructions_.end(), same) - instructions_.begin();
  if (found == std::ssize(instructions_)) instructions_.push_back(step);
  return static_cast<Value>(found);
}

// Compiling goes on with a stand-in, so that one attempt finds all that is missing.
Compiler::Value Compiler::require(const NodePtr& node, serrate_dtype dtype) {
  if (std::find(missing_.begin(), missing_.end(), node) == missing_.end()) missing_.push_back(node);
  return add(SERRATE_OP_LOAD, sdk::value_type(dtype), {}, SERRATE_MAX_INPUTS + node->id);
}

}  // namespace serrate
