#include "runtime/graph/node.hpp"

#include <boost/container/small_vector.hpp>
#include <serrate/sdk/opcodes.hpp>
#include <serrate/sdk/types.hpp>
#include <unordered_set>

#include "runtime/graph/backlog.hpp"
#include "runtime/graph/key.hpp"
#include "runtime/graph/weak_table.hpp"

namespace serrate {
namespace {

std::atomic<std::uint64_t> node_count{0};
std::atomic<std::int64_t> ready_bytes{0};

// What dying nodes owned, while the outermost destructor on this thread works through it.
using Orphans = boost::container::small_vector<std::shared_ptr<const void>, 16>;
thread_local Orphans* orphans = nullptr;

void count_readers(const Recipe& recipe, int change) {
  recipe.for_each_operand([change](Node& operand) { operand.readers.fetch_add(change, std::memory_order_relaxed); });
}

}  // namespace

Node::Node(Device* owner, serrate_dtype type, Length size, const Fingerprint& identity, Recipe recipe)
    : device(owner), dtype(type), id(++node_count), fingerprint(identity), length(std::move(size)) {
  std::int64_t earliest = bytes_in_sight();
  if (recipe.task_as<task::Upload>() != nullptr) note_unloaded(length.known().value_or(0), dtype);
  recipe.for_each_input([&](const NodePtr& input) {
    may_change = may_change || input->may_change;
    if (input->ready()) return;
    depth = std::max(depth, input->depth + 1);
    earliest = std::min(earliest, input->bytes_at_start.load(std::memory_order_relaxed));
  });
  bytes_at_start.store(earliest, std::memory_order_relaxed);
  recipe_ = std::make_shared<const Recipe>(std::move(recipe));
  count_readers(*recipe_, 1);
}

Node::Node(Device* owner, serrate_dtype type, Stored stored, const Fingerprint& identity)
    : device(owner),
      dtype(type),
      id(++node_count),
      fingerprint(identity),
      length(stored.count),
      stored_(std::move(stored)),
      ready_(true) {
  ready_bytes += bytes();
}

NodePtr Node::share(const NodePtr& fresh) {
  fresh->is_shared_ = true;
  return WeakTable<Node>::instance().share(fresh->fingerprint, fresh);
}

NodePtr Node::find(const Fingerprint& fingerprint) { return WeakTable<Node>::instance().find(fingerprint); }

std::uint64_t Node::latest_id() { return node_count; }

std::int64_t Node::live_bytes() { return ready_bytes.load(std::memory_order_relaxed); }

std::int64_t Node::bytes() const { return device == nullptr ? 0 : stored_.count * sdk::item_size(dtype); }

Node::~Node() {
  if (is_shared_) WeakTable<Node>::instance().forget(fingerprint);
  if (ready()) ready_bytes -= bytes();
  if (recipe_) count_readers(*recipe_, -1);
  if (!recipe_ && !within.list) return;
  Orphans own;
  const bool outermost = orphans == nullptr;
  if (outermost) orphans = &own;
  try {
    orphans->push_back(std::move(recipe_));
    if (within.list) orphans->push_back(std::move(within.list));
  } catch (const std::bad_alloc&) {
    // They die here instead, which frees memory for the rest.
    recipe_ = nullptr;
  }
  if (!outermost) return;
  while (!own.empty()) {
    const std::shared_ptr<const void> last = std::move(own.back());
    own.pop_back();
  }
  orphans = nullptr;
}

std::shared_ptr<const Recipe> Node::recipe() const {
  if (ready()) return nullptr;
  const std::scoped_lock lock(mutex_);
  return recipe_;
}

void Node::publish(Stored stored) {
  // Released after the lock, because that can run a user's destructor.
  std::shared_ptr<const Recipe> spent;
  const std::scoped_lock lock(mutex_);
  if (!recipe_) return;
  stored_ = std::move(stored);
  ready_bytes += bytes();
  ready_.store(true, std::memory_order_release);
  count_readers(*recipe_, -1);
  spent.swap(recipe_);
}

bool is_view(const Recipe& recipe) {
  if (recipe.kind != Recipe::Kind::slice) return false;
  auto inner = recipe.inputs[0]->recipe();
  while (inner && inner->kind == Recipe::Kind::slice) inner = inner->inputs[0]->recipe();
  return !inner || inner->task;
}

void walk(std::span<const NodePtr> roots, const std::function<bool(const Node&, const Recipe&)>& visit) {
  std::vector<NodePtr> pending;
  std::unordered_set<std::uint64_t> seen;
  const auto add = [&](const NodePtr& node) {
    if (node && !node->ready() && seen.insert(node->id).second) pending.push_back(node);
  };
  for (const NodePtr& root : roots) add(root);
  while (!pending.empty()) {
    const NodePtr node = std::move(pending.back());
    pending.pop_back();
    const auto recipe = node->recipe();
    if (!recipe) continue;
    if (!visit(*node, *recipe)) return;
    add(node->length.node());
    recipe->for_each_input(add);
  }
}

Buffer instruction(Device& device, serrate_dtype dtype, const Length& length, Recipe recipe) {
  Key key("");
  key.add(recipe.op).add(dtype).add(recipe.immediate);
  // An operand that varies says how long the result is, however its length and that of the constants were worked out.
  const bool has_operands = sdk::op_info(recipe.op).arity > 0;
  bool implies_length = false;
  for (const NodePtr& input : recipe.inputs) {
    if (!input) continue;
    const bool is_source = recipe.op == SERRATE_OP_GATHER && &input == recipe.inputs.data();
    if (const auto& word = input->word; word && has_operands && !is_source) {
      key.add({*word, std::uint64_t{2} + input->dtype});
    } else {
      key.add(input->key());
      implies_length = implies_length || (has_operands && !is_source);
    }
  }
  if (!implies_length) key.add(device).add(length);

  bound_inputs(recipe);
  const bool is_constant = recipe.op == SERRATE_OP_CONSTANT && !recipe.inputs[0];
  // These cost nothing to compute, so sharing one that has been stored would only cost a read.
  const bool is_free = recipe.op == SERRATE_OP_CONSTANT || recipe.op == SERRATE_OP_INDEX;
  const std::uint64_t immediate = recipe.immediate;
  auto node = std::make_shared<Node>(&device, dtype, length, key.fingerprint(), std::move(recipe));
  if (is_constant) node->word = immediate;
  return Buffer(is_free ? std::move(node) : Node::share(node));
}

Buffer buffer_output(const TaskPtr& task, Device& device, serrate_dtype dtype, const Length& length,
                     std::size_t which) {
  Recipe recipe{.kind = Recipe::Kind::task, .task = task};
  // Moving an array loads nothing, however long the chain behind it.
  if (task->as<task::Transfer>() == nullptr && task->as<task::Upload>() == nullptr) bound_inputs(recipe);
  return Buffer(Node::share(std::make_shared<Node>(&device, dtype, length, task->output(which), std::move(recipe))));
}

Length length_output(const TaskPtr& task) {
  Recipe recipe{.kind = Recipe::Kind::task, .task = task};
  return Length(Node::share(std::make_shared<Node>(nullptr, SERRATE_INT64, 1, task->output(0), std::move(recipe))));
}

Stored view(const Node& source, std::int64_t start, std::int64_t count) {
  if (count == 0) return {};
  const Memory& memory = source.stored().memory;
  return {Memory(memory, static_cast<char*>(memory.get()) + start * sdk::item_size(source.dtype)), count};
}

}  // namespace serrate
