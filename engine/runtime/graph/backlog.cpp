#include "runtime/graph/backlog.hpp"

#include <algorithm>
#include <deque>
#include <serrate/sdk/types.hpp>
#include <unordered_map>
#include <utility>

#include "runtime/graph/expression.hpp"
#include "runtime/graph/generator.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/plan/evaluate.hpp"

namespace serrate {
namespace {

using std::int64_t;

// Deep enough that no real analysis meets it, and shallow enough that a chain's nodes take little memory.
constexpr int kMostDepth = 256;
// Computing a value early costs a pass over it, which is little beside reading several times as much.
constexpr int64_t kLeastSaving = 4;
// Under a memory limit, most of it is left to the work at hand.
constexpr int64_t kLimitShare = 8;
// Far more than are worth planning together.
constexpr std::size_t kMostWaitingHistograms = 4096;

// As many buffers as this, each about as large as their result, are the terms of a running total.
constexpr int kLeastTerms = 8;
// Less is not worth a walk.
constexpr int64_t kLeastTermBytes = 1 << 20;

std::atomic<int64_t> bytes_ever_deferred{0};
thread_local int scopes_without_bounds = 0;

// Of the buffers that only the work behind a node refers to.
struct Held {
  int64_t ready_bytes = 0;
  /// Those that are at least half as large as the node, including columns that are still to be loaded.
  int terms = 0;
};

Held held_by(const NodePtr& root, int64_t own_bytes) {
  std::unordered_map<const Node*, std::pair<std::weak_ptr<Node>, long>> uses;  // NOLINT(google-runtime-int)
  walk({&root, 1}, [&](const Node&, const Recipe& recipe) {
    recipe.for_each_input([&](const NodePtr& input) {
      const auto own = input->recipe();
      if (own && own->task_as<task::Upload>() == nullptr) return;
      ++uses.try_emplace(input.get(), input, 0).first->second.second;
    });
    return true;
  });
  Held held;
  for (const auto& [address, use] : uses) {
    const NodePtr node = use.first.use_count() == use.second ? use.first.lock() : nullptr;
    if (!node || node->device == nullptr) continue;
    if (node->ready()) held.ready_bytes += node->bytes();
    if (node->length.known().value_or(0) >= own_bytes / 2 / sdk::item_size(node->dtype)) ++held.terms;
  }
  return held;
}

// The walk is paid for only when the process's buffers have grown.
bool holds_too_much(const NodePtr& node) {
  const auto items = node->length.known();
  if (!items || *items > INT64_MAX / kMostDepth) return false;
  const int64_t own = *items * sdk::item_size(node->dtype);
  const int64_t most = node->device != nullptr ? most_held_bytes(*node->device) : kMostHeldBytes;
  const int64_t now = bytes_in_sight(), growth = now - node->bytes_at_start;
  const bool may_be_total = node->depth >= kLeastTerms - 1 && growth >= std::max(kLeastTerms * own, kLeastTermBytes);
  if (growth < most && !may_be_total) return false;
  const Held held = held_by(node, own);
  if (may_be_total && held.terms >= kLeastTerms) return true;
  // A query on large inputs has large intermediate values too, and cutting it short would only undo its fusion.
  const bool is_much = held.ready_bytes >= std::max(most, Node::live_bytes() - held.ready_bytes);
  if (is_much && held.ready_bytes / kLeastSaving >= own) return true;
  node->bytes_at_start = now;
  return false;
}

// The recipe behind any casts that lose nothing, as those that widen or label positions. Null if that node is ready.
std::shared_ptr<const Recipe> recipe_behind_casts(const Node& node, serrate_dtype narrower) {
  auto recipe = node.recipe();
  while (recipe && recipe->op == SERRATE_OP_CAST &&
         (recipe->inputs[0]->dtype == node.dtype || recipe->inputs[0]->dtype == narrower)) {
    recipe = recipe->inputs[0]->recipe();
  }
  return recipe;
}

struct Waiting {
  std::weak_ptr<Node> bins;
  int64_t bytes_at_start;

  NodePtr pending() const {
    NodePtr node = bins.lock();
    return node && !node->ready() ? node : nullptr;
  }
};

thread_local std::deque<Waiting> waiting;

}  // namespace

void bound_inputs(const Recipe& recipe) {
  if (scopes_without_bounds > 0) return;
  recipe.for_each_input([](const NodePtr& input) {
    if (!input->ready() && (input->depth >= kMostDepth || holds_too_much(input))) evaluate({&input, 1});
  });
}

WithoutBounds::WithoutBounds() { ++scopes_without_bounds; }
WithoutBounds::~WithoutBounds() { --scopes_without_bounds; }

bool is_stored_index(const Buffer& index) {
  const auto recipe = recipe_behind_casts(*index.node(), SERRATE_INT32);
  return !recipe || recipe->task;
}

// The fields of records come one after another, so remembering the latest chain spares them all but its first making.
Buffer composed(std::span<const Buffer> indexes) {
  thread_local std::array<std::uint64_t, kLongChain> latest_ids{};
  thread_local std::weak_ptr<Node> latest;
  std::array<std::uint64_t, kLongChain> ids{};
  std::ranges::transform(indexes, ids.begin(), [](const Buffer& index) { return index.node()->id; });
  if (NodePtr known = ids == latest_ids ? latest.lock() : nullptr) return Buffer(std::move(known));

  Buffer positions = indexes.back();
  for (std::size_t k = indexes.size() - 1; k-- > 0;) positions = gather(indexes[k], positions);
  Buffer stored = defined_later(
      positions.dtype(), positions.length(), {positions}, [positions] { return positions; }, "positions");
  latest_ids = ids;
  latest = stored.node();
  return stored;
}

Buffer gather_through_chain(const Buffer& source, const Buffer& index) {
  if (std::cmp_less(source.node()->depth + 2, kLongChain) || !is_stored_index(index)) return {};
  std::array<Buffer, kLongChain> indexes;
  indexes.back() = index;
  NodePtr base = source.node();
  for (std::size_t k = kLongChain - 1; k-- > 0;) {
    const auto recipe = recipe_behind_casts(*base, base->dtype);
    if (!recipe || recipe->op != SERRATE_OP_GATHER) return {};
    base = recipe->inputs[0];
    indexes[k] = Buffer(recipe->inputs[1]);
  }
  return gather(Buffer(std::move(base)), composed(indexes));
}

int64_t bytes_in_sight() { return Node::live_bytes() + bytes_ever_deferred.load(std::memory_order_relaxed); }

// A file may claim any length, and the sum must not overflow.
void note_unloaded(int64_t items, serrate_dtype dtype) {
  bytes_ever_deferred.fetch_add(std::clamp<int64_t>(items, 0, kMostHeldBytes) * sdk::item_size(dtype),
                                std::memory_order_relaxed);
}

int64_t most_held_bytes(const Device& device) {
  const int64_t limit = device.memory_limit();
  return limit == 0 ? kMostHeldBytes : std::min(kMostHeldBytes, limit / kLimitShare);
}

void note_waiting(const Buffer& bins) {
  if (bins.node()->may_change) return materialize({&bins, 1});
  while (!waiting.empty() && !waiting.front().pending()) waiting.pop_front();
  if (waiting.size() >= kMostWaitingHistograms ||
      (!waiting.empty() && Node::live_bytes() - waiting.front().bytes_at_start >= most_held_bytes(bins.device()))) {
    fill_waiting(0);
    waiting.clear();
  }
  waiting.push_back({bins.node(), Node::live_bytes()});
}

void fill_waiting(std::uint64_t after_id) {
  std::vector<NodePtr> nodes;
  for (const Waiting& entry : waiting) {
    if (NodePtr node = entry.pending(); node && node->id > after_id) nodes.push_back(std::move(node));
  }
  try {
    evaluate(nodes);
  } catch (const std::exception&) {
    // A generator may throw anything, also what stands for Ctrl-C in its language.
    if (const CancellationToken* token = current_token(); token != nullptr && token->is_cancelled()) throw;
  }
}

}  // namespace serrate
