#include "query/parser.hpp"

#include <fmt/core.h>
#include <serrate/error.hpp>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "query/lexer.hpp"

namespace serrate::query {
namespace {

/// Python's reserved words and symbols that queries lack, with what to write instead.
struct Refusal {
  std::string_view spellings;  ///< Each with a space on both sides.
  std::string_view advice;
};

constexpr auto refusals = std::to_array<Refusal>({
    {" and && ", "write & with parentheses, as in (a > 0) & (b > 0)"},
    {" or || ", "write | with parentheses, as in (a > 0) | (b > 0)"},
    {" not ! ", "write ~ with parentheses, as in ~(a > 0)"},
    {" if elif else ", "write where(condition, a, b) to choose, or x[condition] to select"},
    {" for while break continue ", "operations apply to whole arrays, as in sum(x * 2, axis=1)"},
    {" lambda def class return yield ", "functions cannot be defined; assign the expression to a name instead"},
    {" import from as ", "every function is already there under its bare name, as in sqrt(x)"},
    {" is ", "write is_none(x) to find missing values, or == to compare"},
    {" in ", "write (x == a) | (x == b)"},
    {" += -= *= /= //= %= **= &= |= ^= <<= >>= ", "write the assignment in full, as in x = x + 1"},
    {" := ", "assign with = on a line of its own"},
    {" @ ", "write sum(a * b, axis=-1) for a dot product"},
    {" assert async await del except finally global nonlocal pass raise try with ",
     "a query is assignments followed by one expression"},
});

const Refusal* find_refusal(const Token& token) {
  if (token.kind != TokenKind::name && token.kind != TokenKind::symbol) return nullptr;
  const std::string word = fmt::format(" {} ", token.spelling);
  for (const Refusal& refusal : refusals) {
    if (refusal.spellings.find(word) != std::string_view::npos) return &refusal;
  }
  return nullptr;
}

Precedence tighter(Precedence precedence) { return static_cast<Precedence>(static_cast<int>(precedence) + 1); }

/// Recursive descent. Each parse function appends the nodes of what it reads, and returns the last, their root.
class Parser {
 public:
  Parser(std::string_view text, std::string_view name) : lexer_(text, name), token_(lexer_.next()) {}

  Query parse_query() && {
    while (token_.kind != TokenKind::end) {
      parse_statement();
      const bool separated = accept(";");
      if (token_.kind == TokenKind::newline) {
        advance();
      } else if (!separated && token_.kind != TokenKind::end) {
        fail_expecting("an operator or the end of the line");
      }
    }
    if (query_.statements.empty()) lexer_.fail(token_.position, "the query is empty; it needs an expression");
    if (const auto& targets = query_.statements.back().targets; !targets.empty()) {
      lexer_.fail(targets[0].position, "a query must end with an expression, its result, not with an assignment");
    }
    return std::move(query_);
  }

 private:
  Token advance() { return std::exchange(token_, lexer_.next()); }

  bool at(std::string_view symbol) const { return token_.kind == TokenKind::symbol && token_.spelling == symbol; }

  bool accept(std::string_view symbol) {
    if (!at(symbol)) return false;
    advance();
    return true;
  }

  const Operator* operator_here(bool unary) const {
    for (const Operator& candidate : operators) {
      if (at(candidate.symbol) && unary == (candidate.precedence == Precedence::unary)) return &candidate;
    }
    return nullptr;
  }

  [[noreturn]] void fail_expecting(std::string_view expected) const {
    if (const Refusal* refusal = find_refusal(token_)) {
      lexer_.fail(token_.position, fmt::format("queries have no '{}': {}", token_.spelling, refusal->advice));
    }
    std::string found = fmt::format("'{:.40}'", token_.spelling);
    if (token_.kind == TokenKind::end) found = "the end of the query";
    if (token_.kind == TokenKind::newline) found = "the end of the line";
    if (token_.kind == TokenKind::string || token_.kind == TokenKind::bytes) found = "a string";
    lexer_.fail(token_.position, fmt::format("expected {}, found {}", expected, found));
  }

  NodeIndex add(Node node) {
    query_.nodes.push_back(std::move(node));
    return query_.nodes.size() - 1;
  }

  /// Removes the last node, a name that turned out to be a function's or a keyword's.
  Node take_last() {
    Node node = std::move(query_.nodes.back());
    query_.nodes.pop_back();
    return node;
  }

  /// Parses one level deeper than the opening bracket or operator at `position`.
  template <class Parse>
  NodeIndex nested(Position position, const Parse& parse_inside) {
    if (++depth_ > nesting_limit) {
      lexer_.fail(position, fmt::format("nested more than {} levels deep; assign a part to a name", nesting_limit));
    }
    const NodeIndex result = parse_inside();
    --depth_;
    return result;
  }

  /// Parses items and commas up to and including `closer`. Returns whether there was a comma.
  template <class Parse>
  bool parse_items(std::string_view closer, const Parse& parse_item) {
    bool comma = false;
    while (!accept(closer)) {
      parse_item();
      if (accept(",")) {
        comma = true;
      } else if (!at(closer)) {
        fail_expecting(fmt::format("',' or '{}'", closer));
      }
    }
    return comma;
  }

  void parse_statement() {
    Statement statement{.first = query_.nodes.size()};
    statement.value = parse_bare_tuple();
    while (at("=")) {
      statement.targets.push_back(to_target(query_.nodes[statement.value]));
      query_.nodes.resize(statement.first);
      advance();
      statement.value = parse_bare_tuple();
    }
    query_.statements.push_back(std::move(statement));
  }

  Target to_target(const Node& node) const {
    if (node.kind == NodeKind::field || node.kind == NodeKind::subscript) {
      lexer_.fail(node.position,
                  "arrays cannot be changed in place; write x = with_field(x, value, \"name\") or "
                  "x = where(condition, value, x)");
    }
    if (node.kind != NodeKind::name && node.kind != NodeKind::tuple && node.kind != NodeKind::list) {
      lexer_.fail(node.position, "only names and tuples of names can be assigned to; write == to compare");
    }
    Target target{.position = node.position, .name = node.text};
    for (const NodeIndex child : node.children) target.items.push_back(to_target(query_.nodes[child]));
    return target;
  }

  NodeIndex parse_bare_tuple() {
    Node tuple{.kind = NodeKind::tuple, .position = token_.position};
    tuple.children.push_back(parse_expression());
    if (!at(",")) return tuple.children[0];
    while (accept(",")) {
      if (token_.kind == TokenKind::end || token_.kind == TokenKind::newline || at(";") || at("=")) break;
      tuple.children.push_back(parse_expression());
    }
    return add(std::move(tuple));
  }

  /// Parses operands joined by operators that bind at least as tightly as `loosest`.
  NodeIndex parse_expression(Precedence loosest = Precedence::comparison) {
    NodeIndex left = parse_operand();
    bool compared = false;
    while (const Operator* operation = operator_here(/*unary=*/false)) {
      if (operation->precedence < loosest) break;
      if (operation->precedence == Precedence::comparison && std::exchange(compared, true)) {
        lexer_.fail(token_.position, "comparisons cannot be chained; put each in parentheses, as in (a < x) & (x < b)");
      }
      const Position position = advance().position;
      // A power groups to the right and takes a signed exponent.
      const NodeIndex right = operation->precedence == Precedence::power
                                  ? nested(position, [&] { return parse_expression(Precedence::unary); })
                                  : parse_expression(tighter(operation->precedence));
      left = add({.kind = NodeKind::binary, .position = position, .children = {left, right}, .operation = operation});
    }
    return left;
  }

  NodeIndex parse_operand() {
    if (const Operator* operation = operator_here(/*unary=*/true)) {
      const Position position = advance().position;
      const NodeIndex operand = nested(position, [&] { return parse_expression(Precedence::unary); });
      return add({.kind = NodeKind::unary, .position = position, .children = {operand}, .operation = operation});
    }
    NodeIndex value = parse_atom();
    while (true) {
      if (accept(".")) {
        value = parse_field(value);
      } else if (at("[")) {
        value = nested(token_.position, [&] { return parse_subscript(value); });
      } else if (at("(")) {
        value = nested(token_.position, [&] { return parse_call(); });
      } else {
        return value;
      }
    }
  }

  NodeIndex parse_field(NodeIndex record) {
    if (token_.kind != TokenKind::name) fail_expecting("the name of a field");
    const std::string name(token_.spelling);
    if (find_refusal(token_) != nullptr || name == "None" || name == "True" || name == "False") {
      lexer_.fail(token_.position, fmt::format("'{0}' is a reserved word; write [\"{0}\"] for this field", name));
    }
    return add({.kind = NodeKind::field, .position = advance().position, .children = {record}, .text = name});
  }

  NodeIndex parse_subscript(NodeIndex array) {
    const Position position = advance().position;
    if (at("]")) fail_expecting("an index");
    Node tuple{.kind = NodeKind::tuple, .position = token_.position};
    const bool comma = parse_items("]", [&] { tuple.children.push_back(parse_index()); });
    const NodeIndex index = comma ? add(std::move(tuple)) : query_.nodes.size() - 1;
    return add({.kind = NodeKind::subscript, .position = position, .children = {array, index}});
  }

  NodeIndex parse_index() {
    const Position position = token_.position;
    const auto omitted = [&] { return add({.kind = NodeKind::none, .position = token_.position}); };
    const NodeIndex start = at(":") ? omitted() : parse_expression();
    if (!accept(":")) return start;
    const NodeIndex stop = at(":") || at(",") || at("]") ? omitted() : parse_expression();
    const NodeIndex step = !accept(":") || at(",") || at("]") ? omitted() : parse_expression();
    return add({.kind = NodeKind::slice, .position = position, .children = {start, stop, step}});
  }

  NodeIndex parse_call() {
    Node call = take_last();
    if (call.kind == NodeKind::field) {
      lexer_.fail(call.position, fmt::format("queries have no methods or modules; write {0}(x), not x.{0}() or "
                                             "ak.{0}(x)",
                                             call.text));
    }
    if (call.kind != NodeKind::name) {
      lexer_.fail(token_.position, "only a function's name can be called; is an operator or a comma missing?");
    }
    call.kind = NodeKind::call;
    advance();
    std::unordered_set<std::string> seen;
    parse_items(")", [&] {
      const Position position = token_.position;
      NodeIndex argument = parse_expression();
      if (at("=")) {
        Node name = take_last();
        if (name.kind != NodeKind::name || name.position != position) {
          lexer_.fail(token_.position, "only a name can come before = in a call; write == to compare");
        }
        if (!seen.insert(name.text).second) lexer_.fail(position, fmt::format("'{}' is given twice", name.text));
        call.keywords.push_back({std::move(name.text), position});
        advance();
        argument = parse_expression();
      } else if (!call.keywords.empty()) {
        lexer_.fail(position, "a positional argument cannot follow a keyword argument");
      }
      call.children.push_back(argument);
    });
    return add(std::move(call));
  }

  NodeIndex parse_atom() {
    if (at("(") || at("[") || at("{")) return nested(token_.position, [&] { return parse_brackets(); });
    if (token_.kind == TokenKind::string || token_.kind == TokenKind::bytes) return parse_strings();
    if (at("*") || at("**")) {
      lexer_.fail(token_.position, fmt::format("expected an expression, found '{}'; to unpack, assign to names, as "
                                               "in a, b = unzip(x)",
                                               token_.spelling));
    }
    Node node{.position = token_.position, .integer = token_.integer, .real = token_.real};
    if (token_.kind == TokenKind::integer) {
      node.kind = NodeKind::integer;
    } else if (token_.kind == TokenKind::real) {
      node.kind = NodeKind::real;
    } else if (token_.kind == TokenKind::imaginary) {
      node.kind = NodeKind::imaginary;
    } else if (at("...")) {
      node.kind = NodeKind::ellipsis;
    } else if (token_.kind != TokenKind::name || find_refusal(token_) != nullptr) {
      fail_expecting("an expression");
    } else if (token_.spelling == "True" || token_.spelling == "False") {
      node.kind = NodeKind::boolean;
      node.integer = token_.spelling == "True" ? 1 : 0;
    } else if (token_.spelling != "None") {
      node.kind = NodeKind::name;
      node.text = token_.spelling;
    }
    advance();
    return add(std::move(node));
  }

  NodeIndex parse_strings() {
    const TokenKind kind = token_.kind;
    Node node{.kind = kind == TokenKind::string ? NodeKind::string : NodeKind::bytes, .position = token_.position};
    while (token_.kind == TokenKind::string || token_.kind == TokenKind::bytes) {
      if (token_.kind != kind) lexer_.fail(token_.position, "a string and bytes cannot be joined");
      node.text += advance().text;
    }
    return add(std::move(node));
  }

  NodeIndex parse_brackets() {
    const NodeKind kind = at("(") ? NodeKind::tuple : at("[") ? NodeKind::list : NodeKind::dict;
    Node node{.kind = kind, .position = advance().position};
    const bool comma = parse_items(kind == NodeKind::tuple  ? ")"
                                   : kind == NodeKind::list ? "]"
                                                            : "}",
                                   [&] {
                                     node.children.push_back(parse_expression());
                                     if (kind != NodeKind::dict) return;
                                     if (!accept(":")) fail_expecting("':' after a dict's key");
                                     node.children.push_back(parse_expression());
                                   });
    if (kind == NodeKind::tuple && node.children.size() == 1 && !comma) return node.children[0];
    return add(std::move(node));
  }

  Lexer lexer_;
  Token token_;
  Query query_;
  int depth_ = 0;
};

}  // namespace

Query parse(std::string_view text, std::string_view name) {
  if (text.size() > size_limit) {
    throw Error(ErrorKind::syntax,
                locate("", name, 0, fmt::format("a query can have at most {} MiB", size_limit >> 20)));
  }
  return Parser(text, name).parse_query();
}

}  // namespace serrate::query
