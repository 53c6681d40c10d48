#include "runtime/graph/backlog.hpp"

#include <deque>
#include <serrate/sdk/types.hpp>
#include <unordered_map>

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

// The size of the ready buffers that only the work behind this node refers to.
int64_t bytes_held_by(const NodePtr& root) {
  std::unordered_map<const Node*, long> uses;  // NOLINT(google-runtime-int)
  int64_t bytes = 0;
  walk({&root, 1}, [&](const Node&, const Recipe& recipe) {
    recipe.for_each_input([&](const NodePtr& input) {
      if (input->ready() && ++uses[input.get()] == input.use_count()) bytes += input->bytes();
    });
    return true;
  });
  return bytes;
}

// The walk is paid for only when the process's buffers have grown.
bool holds_too_much(const NodePtr& node) {
  const int64_t live = Node::live_bytes();
  const auto items = node->length.known();
  const int64_t most = node->device != nullptr ? most_held_bytes(*node->device) : kMostHeldBytes;
  if (live - node->bytes_at_start < most || !items) return false;
  const int64_t held = bytes_held_by(node);
  // A query on large inputs has large intermediate values too, and cutting it short would only undo its fusion.
  const bool is_much = held >= std::max(most, live - held);
  if (is_much && held / kLeastSaving / sdk::item_size(node->dtype) >= *items) return true;
  node->bytes_at_start = live;
  return false;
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
  recipe.for_each_input([](const NodePtr& input) {
    if (!input->ready() && (input->depth >= kMostDepth || holds_too_much(input))) evaluate({&input, 1});
  });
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
