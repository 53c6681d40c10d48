// The graph behind buffers and lengths. Only the runtime includes this.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

#include "runtime/device/device.hpp"
#include "runtime/graph/buffer.hpp"

namespace serrate {

/// A node's value: a buffer's memory and length, or just the count for a Length.
struct Stored {
  Memory memory;
  std::int64_t count = 0;
};

class Demand;

/// A step that cannot fuse into its consumers: a kernel, a generator or some arithmetic on the host.
struct Task {
  /// Ready before `run` is called. Null entries are ignored.
  std::vector<NodePtr> needs;
  /// If either is set, these are compiled into the program that `run` is given.
  std::vector<NodePtr> results;
  NodePtr present;
  /// Returns one value for each output.
  std::function<std::vector<Stored>(const serrate_program&, const Demand&)> run;
  bool is_generator = false;
  /// Whether it only moves needs[0] to another backend.
  bool is_transfer = false;
  /// Whether it only puts its needs end to end.
  bool is_join = false;
  /// How a Demand knows this generator.
  const void* key = nullptr;
  /// Whether an output has a recipe of its own, which running this spares.
  bool has_by_product = false;
  /// For a compaction, whose outputs are the count, the positions and perhaps the offsets: runs it with a program whose
  /// results take the positions' place, in these dtypes.
  std::function<std::vector<Stored>(const serrate_program&, std::span<const serrate_dtype>)> kept_values;

  std::vector<std::weak_ptr<Node>> outputs;
  /// Held during `run`, so that it succeeds at most once.
  std::mutex mutex;
  /// The thread that holds it.
  std::atomic<std::thread::id> runner;
};

/// How to compute a node that is not ready.
struct Recipe {
  enum class Kind { instruction, slice, task };

  Kind kind = Kind::instruction;
  /// CONSTANT may take its value from a Length in inputs[0]. LIST and RANK have their offsets there. GATHER has its
  /// source and its index. A slice has its source in inputs[0], and `immediate` or a Length in inputs[1] as its start.
  serrate_op op = SERRATE_OP_CONSTANT;
  std::uint64_t immediate = 0;
  std::array<NodePtr, 3> inputs;
  std::shared_ptr<Task> task;

  /// Calls visit(node) for each node that this one is computed from.
  template <class Visit>
  void for_each_input(const Visit& visit) const {
    const auto each = [&visit](const auto& nodes) {
      for (const NodePtr& node : nodes) {
        if (node) visit(node);
      }
    };
    each(inputs);
    if (!task) return;
    each(task->needs);
    each(task->results);
    if (task->present) visit(task->present);
  }
};

/// Says of a buffer of positions that each lies in list `list[i]` of the offsets with this id.
struct Within {
  std::uint64_t offsets_id = 0;
  NodePtr list;
};

class Node {
 public:
  /// A Length's node has no device.
  Node(Device* owner, serrate_dtype type, Length size, Recipe recipe);
  Node(Device* owner, serrate_dtype type, Stored stored);
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  /// Every node made from now on has a larger id.
  static std::uint64_t latest_id();

  bool ready() const { return ready_.load(std::memory_order_acquire); }
  /// Only once ready.
  const Stored& stored() const { return stored_; }
  /// Null once ready.
  std::shared_ptr<const Recipe> recipe() const;
  /// Makes the node ready and lets go of its inputs. The first of racing threads wins.
  void publish(Stored stored);

  Device* const device;
  const serrate_dtype dtype;
  const std::uint64_t id;
  Length length;
  /// The longest chain of virtual nodes that ended here when the node was made.
  int depth = 0;
  /// Set before the node is shared.
  Within within;
  /// For a mask, the positions of its true items while anything still holds them.
  std::weak_ptr<Node> kept;
  /// How many of its items kernels have computed without keeping them.
  std::atomic<std::int64_t> work{0};

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Recipe> recipe_;
  Stored stored_;
  std::atomic<bool> ready_{false};
};

/// Computes the nodes, without recursion.
void evaluate(std::span<const NodePtr> nodes);

/// Calls visit(node, recipe) once for each virtual node that the roots depend on, until it returns false.
void walk(std::span<const NodePtr> roots, const std::function<bool(const Node&, const Recipe&)>& visit);

/// Computes the recipe's inputs if they end a long chain, which keeps a loop such as x = x + 1 in flat memory.
void bound_depth(const Recipe& recipe);

/// Adds an output to a task, in the order of the values that its `run` returns.
Buffer buffer_output(const std::shared_ptr<Task>& task, Device& device, serrate_dtype dtype, const Length& length);
Length length_output(const std::shared_ptr<Task>& task);

/// Items start to start + count of a ready buffer, sharing its memory.
Stored view(const Node& source, std::int64_t start, std::int64_t count);

}  // namespace serrate
