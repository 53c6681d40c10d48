// A correction as it was read: a tree of nodes, which name their inputs by position.
#pragma once

#include <serrate/corrections.hpp>

#include "physics/corrections/formula.hpp"
#include "physics/corrections/hashprng.hpp"

namespace serrate::corrections {

struct Axis {
  std::size_t input = 0;
  std::int64_t bins = 0;
  /// One more than there are bins, or only the two ends if the bins are uniform.
  std::vector<double> edges;
  bool is_uniform = false;
};

/// Also a multibinning. Its children are its bins, last axis fastest, and then the default if the flow is `value`.
struct Bins {
  std::vector<Axis> axes;
  enum class Flow { clamp, error, wrap, value } flow = Flow::error;
};

/// Its children are those of its keys, which ascend, and then the default if it has one.
template <class Key>
struct Category {
  std::size_t input = 0;
  std::vector<Key> keys;
  bool has_default = false;
};

/// Its children are the rule and the content.
struct Transform {
  std::size_t input = 0;
};

struct HashPrng {
  std::vector<std::size_t> inputs;
  Distribution distribution = Distribution::stdflat;
};

struct Tree {
  /// Behind a pointer, so that a table of plain numbers stays small.
  template <class T>
  using Shared = std::shared_ptr<const T>;
  std::variant<double, Shared<Formula>, Shared<Bins>, Shared<Category<std::int64_t>>, Shared<Category<std::string>>,
               Shared<Transform>, Shared<HashPrng>>
      node;
  std::vector<Tree> children = {};
  /// Within a correction, equal for nodes that differ only in their numbers, keys and children.
  std::size_t shape = 0;

  template <class T>
  const T& as() const {
    return *std::get<Shared<T>>(node);
  }
};

}  // namespace serrate::corrections

namespace serrate {

struct Correction::State {
  std::string name;
  std::string description;
  std::int64_t version = 0;
  std::vector<Variable> inputs;
  Variable output;
  corrections::Tree tree;

  /// One of a compound correction's parts, which it has in place of a tree.
  struct Stage {
    Correction correction;
    /// Where its inputs are among the compound's.
    std::vector<std::size_t> inputs;
  };
  std::vector<Stage> stack;
  std::vector<std::size_t> updated_inputs;
  serrate_op input_op = SERRATE_OP_MULTIPLY;
  /// None keeps the last stage's value.
  std::optional<serrate_op> output_op;
};

}  // namespace serrate
