#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// The syntax tree of a query.
namespace serrate::query {

/// A byte offset into a query's text. locate() turns it into a line and a column.
using Position = std::size_t;

/// An index into Query::nodes.
using NodeIndex = std::size_t;

/// How tightly an operator binds, loosest first, as in Python.
enum class Precedence { comparison, bitwise_or, bitwise_xor, bitwise_and, shift, sum, product, unary, power };

struct Operator {
  std::string_view symbol;
  std::string_view function;  ///< NumPy's name for it.
  Precedence precedence;
};

inline constexpr std::array<Operator, 21> operators{{
    {"==", "equal", Precedence::comparison},
    {"!=", "not_equal", Precedence::comparison},
    {"<", "less", Precedence::comparison},
    {"<=", "less_equal", Precedence::comparison},
    {">", "greater", Precedence::comparison},
    {">=", "greater_equal", Precedence::comparison},
    {"|", "bitwise_or", Precedence::bitwise_or},
    {"^", "bitwise_xor", Precedence::bitwise_xor},
    {"&", "bitwise_and", Precedence::bitwise_and},
    {"<<", "left_shift", Precedence::shift},
    {">>", "right_shift", Precedence::shift},
    {"+", "add", Precedence::sum},
    {"-", "subtract", Precedence::sum},
    {"*", "multiply", Precedence::product},
    {"/", "divide", Precedence::product},
    {"//", "floor_divide", Precedence::product},
    {"%", "remainder", Precedence::product},
    {"+", "positive", Precedence::unary},
    {"-", "negative", Precedence::unary},
    {"~", "invert", Precedence::unary},
    {"**", "power", Precedence::power},
}};

enum class NodeKind {
  none,       ///< `None`, or an omitted part of a slice.
  ellipsis,   ///< `...`
  boolean,    ///< `integer` is 0 or 1.
  integer,    ///< `integer`. A minus sign is a unary node above it.
  real,       ///< `real`
  imaginary,  ///< `real` times i.
  string,     ///< `text`, in UTF-8.
  bytes,      ///< `text`
  name,       ///< `text`. Constants such as `pi` and `newaxis` are names.
  unary,      ///< `operation` on one child.
  binary,     ///< `operation` on two children.
  field,      ///< The field `text` of one child.
  subscript,  ///< The first child, indexed by the second, which is a tuple if the brackets held a comma.
  slice,      ///< Always three children: start, stop and step. Occurs only as a subscript or directly in its tuple.
  call,       ///< The function `text`. The children are its arguments; the last of them go with `keywords`.
  list,       ///< The children are its items.
  tuple,      ///< The children are its items.
  dict,       ///< The children are a key, its value, the next key, and so on.
};

/// The name of a keyword argument. No call has the same one twice.
struct Keyword {
  std::string name;
  Position position = 0;
};

struct Node {
  NodeKind kind = NodeKind::none;
  /// Where an error should point: at the operator, the field's or function's name, the opening bracket or the literal.
  Position position = 0;
  std::vector<NodeIndex> children;
  std::string text;
  std::uint64_t integer = 0;
  double real = 0;
  const Operator* operation = nullptr;
  std::vector<Keyword> keywords;
};

inline std::vector<std::string> keyword_names(const Node& call) {
  std::vector<std::string> names;
  names.reserve(call.keywords.size());
  for (const Keyword& keyword : call.keywords) names.push_back(keyword.name);
  return names;
}

/// The left side of an assignment: a name, or if that is empty, targets to unpack a sequence into.
struct Target {
  Position position = 0;
  std::string name;
  std::vector<Target> items;
};

/// Computes the nodes from `first` to `value`, both included, and assigns the last to each target from left to right.
struct Statement {
  std::vector<Target> targets;
  NodeIndex first = 0;
  NodeIndex value = 0;
};

/// Nodes are in Python's order of evaluation, children before their parent, and each has at most one parent. So a loop
/// with a stack of values evaluates a statement, however deep its tree: a node's children are the top of the stack.
struct Query {
  std::vector<Node> nodes;
  /// Never empty. The last has no targets, and its value is the query's result.
  std::vector<Statement> statements;
};

}  // namespace serrate::query
