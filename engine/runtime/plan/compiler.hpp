// Fusion: turns deferred expressions into one kernel program.
#pragma once

#include <memory_resource>
#include <unordered_map>

#include "runtime/graph/node.hpp"

namespace serrate {

/// Whether computing an item costs more than writing it to memory and reading it back.
bool is_expensive(const NodePtr& root);

/// One attempt to compile some nodes of equal length. It either yields a program, or names the nodes that must be
/// computed before another attempt: those that cannot fuse, those better kept than recomputed, and any that must be cut
/// off for the rest to fit.
class Compiler {
 public:
  /// For `map`, which keeps its results.
  Compiler(std::span<const NodePtr> results, std::int64_t length) : Compiler(results, nullptr, length, true) {}
  /// For a kernel that consumes them. `present` may be null.
  Compiler(std::span<const NodePtr> results, const NodePtr& present, std::int64_t length, bool keeps_results = false);

  const std::vector<NodePtr>& missing() const { return missing_; }
  /// Whether the results would compile better one by one: together they were too large, or over different lists.
  bool is_crowded() const { return crowded_; }

  /// Only if nothing is missing. Counts the program as run. It lives as long as the compiler.
  const serrate_program& program();
  /// Where the expressions in the program came from.
  std::vector<Origin> origins() const;

 private:
  using Value = int;

  // The positions at which an expression is read: the program's own index, or a value computed from it.
  struct Context {
    Value position = SERRATE_NO_VALUE;
    NodePtr index;   // The buffer that gave the positions, if they are unchanged.
    int parent = 0;  // The context that it was read in.
  };

  struct Visit {
    NodePtr node;
    boost::container::small_vector<std::pair<int, Value>, 2> values;  // By context.
    /// The instructions that it added, or 0 for a node that cannot be cut off.
    std::size_t size = 0;
    /// How many of the node's `readers` are in this program.
    int readers = 0;
  };

  Value emit(const NodePtr& node, int context, std::int64_t parent_work, int depth);
  Value emit_recipe(const NodePtr& node, const Recipe& recipe, int context, int depth);
  Value emit_gather(const NodePtr& node, const Recipe& recipe, int context, int depth);
  Value emit_slice(const NodePtr& node, const Recipe& recipe, int context, int depth);
  Value emit_place(const NodePtr& node, const Recipe& recipe, int context, int depth);
  Value emit_load(const Stored& stored, serrate_dtype dtype, int context);
  Value position(int context);
  int context_at(Value value, NodePtr index, int parent);
  Value constant(std::int64_t value);
  Value add(serrate_op op, serrate_dtype type, std::array<Value, 3> operands = {}, std::uint64_t immediate = 0);
  Value require(const NodePtr& node, serrate_dtype dtype);
  bool is_worth_keeping(const NodePtr& node, std::size_t earlier_contexts, std::int64_t parent_work) const;
  void keep_shared();

  bool overflows() const;
  NodePtr best_cut() const;

  std::span<const NodePtr> kept_;
  std::int64_t length_;
  bool has_one_root_;
  NodePtr offsets_;
  std::vector<serrate_instruction> instructions_;
  std::vector<serrate_input> inputs_;
  std::vector<Memory> owners_;
  std::vector<std::int32_t> results_;
  Value present_ = SERRATE_NO_VALUE;
  std::vector<Context> contexts_{1};
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<std::uint64_t, Visit> visits_{&arena_};
  std::vector<NodePtr> missing_;
  bool crowded_ = false;
  int stored_ranks_ = 0;  // How often a RANK has been needed at other positions than its own.

  serrate_program program_{};
};

}  // namespace serrate
