// The graph behind buffers and lengths. Only the runtime includes this.
#pragma once

#include "runtime/device/device.hpp"
#include "runtime/graph/origin.hpp"
#include "runtime/graph/task.hpp"

namespace serrate {

/// A node's value: a buffer's memory and length, or just the count for a Length.
struct Stored {
  Memory memory;
  std::int64_t count = 0;
};

/// How to compute a node that is not ready.
struct Recipe {
  enum class Kind { instruction, slice, task };

  Kind kind = Kind::instruction;
  /// CONSTANT may take its value from a Length in inputs[0]. LIST and RANK have their offsets there. GATHER has its
  /// source and its index. A slice has its source in inputs[0], and `immediate` or a Length in inputs[1] as its start.
  serrate_op op = SERRATE_OP_CONSTANT;
  std::uint64_t immediate = 0;
  std::array<NodePtr, 3> inputs = {};
  TaskPtr task = nullptr;
  Origin origin = Origin::current();

  /// Null unless this is an output of that kind of task.
  template <class Step>
  const Step* task_as() const {
    return task ? task->as<Step>() : nullptr;
  }

  /// Calls visit(node) for each node that an instruction reads item by item. A gather's source is not one.
  template <class Visit>
  void for_each_operand(const Visit& visit) const {
    if (kind != Kind::instruction) return;
    for (const NodePtr& input : std::span(inputs).subspan(op == SERRATE_OP_GATHER ? 1 : 0)) {
      if (input) visit(*input);
    }
  }

  /// Calls visit(node) for each node that this one is computed from.
  template <class Visit>
  void for_each_input(const Visit& visit) const {
    const auto one = [&visit](const NodePtr* node) {
      if (node != nullptr && *node) visit(*node);
    };
    for (const NodePtr& input : inputs) one(&input);
    if (!task) return;
    for (const NodePtr* node : task->operands().stored) one(node);
    for (const NodePtr* node : task->operands().fused) one(node);
    one(task->operands().present);
  }
};

/// Says of a buffer of positions that each lies in list `list[i]` of these offsets.
struct Within {
  Fingerprint offsets = {};
  NodePtr list = nullptr;
};

class Node {
 public:
  /// A Length's node has no device.
  Node(Device* owner, serrate_dtype type, Length size, const Fingerprint& identity, Recipe recipe);
  Node(Device* owner, serrate_dtype type, Stored stored, const Fingerprint& identity = Fingerprint::unique());
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  /// The live node that equals this new one, or else the new one, which later nodes can then find.
  static NodePtr share(const NodePtr& fresh);
  /// The live, shared node with this fingerprint, or null.
  static NodePtr find(const Fingerprint& fingerprint);

  /// Every node made from now on has a larger id.
  static std::uint64_t latest_id();
  /// The size of all ready buffers. Memory that several share counts for each.
  static std::int64_t live_bytes();

  bool ready() const { return ready_.load(std::memory_order_acquire); }
  /// Only once ready.
  const Stored& stored() const { return stored_; }
  std::int64_t bytes() const;
  /// What stands for this node in the fingerprints of those that are computed from it.
  Fingerprint key() const { return may_change ? Fingerprint::unique() : fingerprint; }
  /// Null once ready.
  std::shared_ptr<const Recipe> recipe() const;
  /// Makes the node ready and lets go of its inputs, which frees those that it was the last to use. The first of racing
  /// threads wins.
  void publish(Stored stored);

  Device* const device;
  const serrate_dtype dtype;
  const std::uint64_t id;
  const Fingerprint fingerprint;
  Length length;

  // Set before the node is shared.
  /// For a constant, its value, which stays known when it is ready.
  std::optional<std::uint64_t> word;
  Within within;
  /// Whether it comes from memory that its owner may write to, so that equal work on it can give another value.
  bool may_change = false;

  /// The longest chain of virtual nodes that ended here when the node was made.
  int depth = 0;
  /// live_bytes() when that chain began, or when it was last found to hold little.
  std::atomic<std::int64_t> bytes_at_start{0};
  /// How many of its items kernels have computed without keeping them.
  std::atomic<std::int64_t> work{0};
  /// How many operands of virtual nodes it is.
  std::atomic<int> readers{0};

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Recipe> recipe_;
  Stored stored_;
  std::atomic<bool> ready_{false};
  bool is_shared_ = false;
};

inline bool is_pending(const NodePtr& node) { return node && !node->ready(); }

/// Whether it is a slice of something that has or must get memory of its own, and so needs no kernel.
bool is_view(const Recipe& recipe);

/// Calls visit(node, recipe) once for each virtual node that the roots depend on, until it returns false.
void walk(std::span<const NodePtr> roots, const std::function<bool(const Node&, const Recipe&)>& visit);

/// An elementwise operation, a gather, or one of the instructions that have no operand.
Buffer instruction(Device& device, serrate_dtype dtype, const Length& length, Recipe recipe);

/// One of a task's outputs.
Buffer buffer_output(const TaskPtr& task, Device& device, serrate_dtype dtype, const Length& length,
                     std::size_t which = 0);
Length length_output(const TaskPtr& task);

/// Items start to start + count of a ready buffer, sharing its memory.
Stored view(const Node& source, std::int64_t start, std::int64_t count);

}  // namespace serrate
