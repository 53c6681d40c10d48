// Runs a query's nodes in order, on a stack of values.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "functions.hpp"
#include "operators.hpp"
#include "parser.hpp"
#include "text.hpp"

namespace serrate {
namespace query {
namespace {

// Values are copied and destroyed recursively.
constexpr int kMostValueNesting = 200;

int nesting_of(const Object& object) {
  const auto* sequence = object.get_if<Object::Sequence>();
  const auto* dict = object.get_if<Object::Dict>();
  if (sequence == nullptr && dict == nullptr) return 0;
  int deepest = 0;
  for (const Object& item : sequence != nullptr ? sequence->items : dict->items)
    deepest = std::max(deepest, nesting_of(item));
  return deepest + 1;
}

void compute_now(const Object& object) {
  if (const auto* array = object.get_if<Array>()) materialize(*array);
  if (const auto* sequence = object.get_if<Object::Sequence>()) {
    for (const Object& item : sequence->items) compute_now(item);
  }
}

Object make_dict(std::vector<Object> entries) {
  Object::Dict dict;
  for (std::size_t k = 0; k < entries.size(); k += 2) {
    std::string key = entries[k].to_text();
    if (std::count(dict.keys.begin(), dict.keys.end(), key) != 0) {
      throw Error(ErrorKind::value, fmt::format("the key {} is given twice", quote(key)));
    }
    dict.keys.push_back(std::move(key));
    dict.items.push_back(std::move(entries[k + 1]));
  }
  return {std::move(dict)};
}

Object make_range(const std::vector<Object>& parts) {
  const auto part = [&parts](std::size_t k) {
    return parts[k].is_none() ? std::nullopt : std::optional(parts[k].to_integer());
  };
  return {Range{part(0), part(1), part(2)}};
}

class Evaluator {
 public:
  Evaluator(std::string_view text, const std::map<std::string, Array>& inputs, const QueryOptions& options)
      : text_(text), options_(options) {
    names_.insert({{"pi", {std::numbers::pi}}, {"nan", {std::nan("")}}, {"inf", {HUGE_VAL}}, {"newaxis", {Value()}}});
    for (const auto& [name, array] : inputs) names_.insert_or_assign(name, Object{array});
  }

  Result run() {
    const Query query = parse(text_, options_.name);
    for (const auto& [name, object] : names_) {
      if (options_.materialize) compute_now(object);
    }
    try {
      for (const Statement& statement : query.statements) {
        stack_.clear();
        for (NodeIndex index = statement.first; index <= statement.value; ++index) step(query.nodes[index]);
        for (const Target& target : statement.targets) assign(target, stack_.back());
      }
      return stack_.back().to_result();
    } catch (const Error& error) {
      // A file or a backend that fails is no fault of this line.
      if (error.kind() == ErrorKind::io || error.kind() == ErrorKind::backend) throw;
      throw Error(error.kind(), locate(text_, options_.name, position_, error.what()));
    }
  }

 private:
  void step(const Node& node) {
    position_ = node.position;
    const auto first = stack_.end() - std::ssize(node.children);
    std::vector<Object> children(std::make_move_iterator(first), std::make_move_iterator(stack_.end()));
    stack_.erase(first, stack_.end());
    stack_.push_back(evaluate(node, std::move(children)));
    if (nesting_of(stack_.back()) > kMostValueNesting) throw Error(ErrorKind::value, "the value is nested too deeply");
    if (options_.materialize && node.kind != NodeKind::name) compute_now(stack_.back());
  }

  Object evaluate(const Node& node, std::vector<Object> children) const {
    switch (node.kind) {
      case NodeKind::none:
        return {Value()};
      case NodeKind::ellipsis:
        return {Ellipsis()};
      case NodeKind::boolean:
        return {Value(node.integer != 0)};
      case NodeKind::integer:
        return {Value(node.integer)};
      case NodeKind::real:
        return {Value(node.real)};
      case NodeKind::imaginary:
        return {Value(std::complex(0.0, node.real))};
      case NodeKind::string:
        return {Value(node.text)};
      case NodeKind::bytes:
        return {Value(Value::Bytes{node.text})};
      case NodeKind::name:
        return look_up(node.text);
      case NodeKind::unary:
      case NodeKind::binary:
        return apply_operator(*node.operation, children);
      case NodeKind::field:
        return apply_field(children[0], node.text);
      case NodeKind::subscript:
        return apply_subscript(children[0], children[1]);
      case NodeKind::slice:
        return make_range(children);
      case NodeKind::call: {
        const Function& function = find_function(node.text);
        std::vector<std::string> keywords;
        for (const Keyword& keyword : node.keywords) keywords.push_back(keyword.name);
        return function.call(Arguments(function.name, function.signature, std::move(children), keywords));
      }
      case NodeKind::dict:
        return make_dict(std::move(children));
      default:
        return {Object::Sequence{std::move(children), node.kind == NodeKind::tuple}};
    }
  }

  Object look_up(const std::string& name) const {
    if (const auto found = names_.find(name); found != names_.end()) return found->second;
    std::vector<std::string> known;
    for (const auto& [other, object] : names_) known.push_back(other);
    const std::string hint = suggestion(name, known);
    throw Error(ErrorKind::value, fmt::format("{} is neither an input nor assigned before this{}", quote(name), hint));
  }

  void assign(const Target& target, const Object& value) {
    if (!target.name.empty()) {
      names_.insert_or_assign(target.name, value);
      return;
    }
    position_ = target.position;
    const std::vector<Object> items = value.to_items();
    if (items.size() != target.items.size()) {
      throw Error(ErrorKind::value, fmt::format("{} cannot be unpacked into {}", counted(items.size(), "value"),
                                                counted(target.items.size(), "name")));
    }
    for (std::size_t k = 0; k < items.size(); ++k) assign(target.items[k], items[k]);
  }

  std::string_view text_;
  const QueryOptions& options_;
  std::map<std::string, Object> names_;
  std::vector<Object> stack_;
  Position position_ = 0;
};

}  // namespace
}  // namespace query

Result run_query(std::string_view text, const std::map<std::string, Array>& inputs, const QueryOptions& options) {
  return query::Evaluator(text, inputs, options).run();
}

}  // namespace serrate
