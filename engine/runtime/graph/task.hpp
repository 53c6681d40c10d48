// The steps that cannot fuse into their consumers, as values. runtime/plan/run.cpp runs them.
#pragma once

#include <array>
#include <atomic>
#include <boost/container/small_vector.hpp>
#include <mutex>
#include <thread>
#include <variant>

#include "runtime/graph/generator.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {

/// What a task reads. Null buffers and plain numbers are null nodes here.
struct Operands {
  using Nodes = boost::container::small_vector<const NodePtr*, 4>;

  /// Computed before the task runs.
  Nodes stored = {};
  /// Compiled into the kernel's program, as its results and as the mask of the items that are present.
  Nodes fused = {};
  const NodePtr* present = nullptr;
};

namespace task {

// ---- Kernels, which kernels.hpp describes

struct Scan {
  Buffer values, offsets;
  bool leading_zero;
};

/// Its outputs are the count, the kept `positions` and, if there are lists, their new offsets.
struct Compact {
  Buffer positions, keep, offsets;
};

/// Its second output is the imaginary parts or, without those, whether each list has a present item.
struct Reduce {
  serrate_reducer reducer;
  Buffer values, imaginary, offsets, present;
  /// An expression for that same mask, which running this spares.
  std::weak_ptr<Node> by_product = {};

  serrate_dtype dtype() const;
};

struct Sort {
  Buffer values, offsets;
  bool descending, ranks;
};

struct Scatter {
  Buffer base, positions, values;
};

struct Search {
  Buffer sorted, sorted_offsets, needles, needle_offsets;
  bool right;
};

struct Fill {
  Buffer values, weights, present;
  Binning binning;
  /// Set if it is one part of too many weights for one output.
  bool is_part = false;

  /// The size of the kernel's output.
  std::int64_t words() const { return (binning.bins + 2) * (weights ? SERRATE_WEIGHT_LIMBS : 1); }
};

// ---- Copies

/// Brings a buffer's one integer to the host, as a Length.
struct Fetch {
  Buffer one;
};

struct Transfer {
  Buffer source;
  Device* target;
};

/// The parts' bytes, end to end, as `length` items of `dtype`.
struct Join {
  std::vector<Buffer> parts;
  Length length;
  serrate_dtype dtype;
};

// ---- Work on the host

struct Arithmetic {
  char symbol;  ///< One of + - * /
  Length a, b;

  std::int64_t value() const;
};

/// What a generator gave, kept on the host until it has passed its checks and reached the backend. So a wrong dtype or
/// a failed upload does not run the generator again.
struct Arrival {
  std::string name;
  serrate_dtype dtype;
  HostItems items = {};
};

/// Runs a generator. Its output is the number of items that arrived.
struct Load {
  std::shared_ptr<Arrival> arrival;
  std::function<HostItems(const Demand&)> generate;
  const void* key;
};

struct Upload {
  std::shared_ptr<Arrival> arrival;
  Device* target;
  Length count, length;
};

/// For defined_later() and computed_length(). With a name, the callback depends on nothing but that and the uses.
struct Callback {
  std::string_view name;
  std::vector<NodePtr> uses;
  std::variant<std::function<Buffer()>, std::function<std::int64_t()>> function;
};

}  // namespace task

class Task {
 public:
  using Step =
      std::variant<task::Scan, task::Compact, task::Reduce, task::Sort, task::Scatter, task::Search, task::Fill,
                   task::Fetch, task::Transfer, task::Join, task::Arithmetic, task::Load, task::Upload, task::Callback>;

  explicit Task(Step given);

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&step);
  }
  /// As the plan shows it. A kernel's is the ABI's.
  std::string_view name() const { return name_; }
  bool is_kernel() const {
    return !operands_.fused.empty() || as<task::Sort>() != nullptr || as<task::Search>() != nullptr;
  }
  const Operands& operands() const { return operands_; }
  /// Equal tasks have equal outputs, so a task need not hold its own: it finds the live ones by these.
  /// Hashes are spread so thinly that adding a small number to one meets no other.
  Fingerprint output(std::size_t which) const { return {fingerprint_.low + which, fingerprint_.high}; }

  const Step step;
  /// Held while it runs, so that it succeeds at most once.
  std::timed_mutex mutex;
  /// The thread that holds it.
  std::atomic<std::thread::id> runner;

 private:
  std::string_view name_;
  Operands operands_;
  Fingerprint fingerprint_;
};

using TaskPtr = std::shared_ptr<Task>;

}  // namespace serrate
