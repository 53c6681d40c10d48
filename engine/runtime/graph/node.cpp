#include "runtime/graph/node.hpp"

#include <boost/container/small_vector.hpp>
#include <serrate/sdk/types.hpp>
#include <unordered_set>

namespace serrate {
namespace {

// Deep enough that no real analysis meets it, and shallow enough that a chain's nodes take little memory.
constexpr int kMostDepth = 256;

std::atomic<std::uint64_t> node_count{0};

// What dying nodes owned, while the outermost destructor on this thread works through it.
using Orphans = boost::container::small_vector<std::shared_ptr<const void>, 16>;
thread_local Orphans* orphans = nullptr;

}  // namespace

Node::Node(Device* owner, serrate_dtype type, Length size, Recipe recipe)
    : device(owner), dtype(type), id(++node_count), length(std::move(size)) {
  recipe.for_each_input([this](const NodePtr& input) {
    if (!input->ready()) depth = std::max(depth, input->depth + 1);
  });
  recipe_ = std::make_shared<const Recipe>(std::move(recipe));
}

Node::Node(Device* owner, serrate_dtype type, Stored stored)
    : device(owner), dtype(type), id(++node_count), length(stored.count), stored_(std::move(stored)), ready_(true) {}

std::uint64_t Node::latest_id() { return node_count; }

Node::~Node() {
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
  ready_.store(true, std::memory_order_release);
  spent.swap(recipe_);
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

void bound_depth(const Recipe& recipe) {
  recipe.for_each_input([](const NodePtr& input) {
    if (input->depth >= kMostDepth && !input->ready()) evaluate({&input, 1});
  });
}

Buffer buffer_output(const std::shared_ptr<Task>& task, Device& device, serrate_dtype dtype, const Length& length) {
  auto node = std::make_shared<Node>(&device, dtype, length, Recipe{.kind = Recipe::Kind::task, .task = task});
  task->outputs.push_back(node);
  return Buffer(std::move(node));
}

Length length_output(const std::shared_ptr<Task>& task) {
  auto node = std::make_shared<Node>(nullptr, SERRATE_INT64, 1, Recipe{.kind = Recipe::Kind::task, .task = task});
  task->outputs.push_back(node);
  return Length(std::move(node));
}

Stored view(const Node& source, std::int64_t start, std::int64_t count) {
  if (count == 0) return {};
  const Memory& memory = source.stored().memory;
  return {Memory(memory, static_cast<char*>(memory.get()) + start * sdk::item_size(source.dtype)), count};
}

}  // namespace serrate
