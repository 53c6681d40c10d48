// Runs a query's nodes in order, on a stack of values.
#include "query/evaluator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "base/text.hpp"
#include "ops/histogram/bins.hpp"
#include "ops/table/operation.hpp"
#include "query/operators.hpp"
#include "query/parser.hpp"
#include "query/source_text.hpp"
#include "query/splitting.hpp"

namespace serrate {
namespace query {
namespace {

// Values are copied and destroyed recursively.
constexpr int kMostValueNesting = 200;

// A few lines that each double a tuple would otherwise fill all memory.
constexpr std::size_t kMostValueItems = 1'000'000;

// Returns how many items it has at all levels.
std::size_t check_size(const Object& object, int nesting = 0) {
  if (nesting > kMostValueNesting) throw Error(ErrorKind::value, "the value is nested too deeply");
  std::size_t count = object.items().size();
  for (const Object& item : object.items()) count += check_size(item, nesting + 1);
  if (count > kMostValueItems) {
    throw Error(ErrorKind::value, fmt::format("a tuple, list or dict can hold at most {} items", kMostValueItems));
  }
  return count;
}

void compute_now(const Object& object) {
  if (const auto* array = object.get_if<Array>()) materialize(*array);
  if (const auto* histogram = object.get_if<Histogram>()) HistogramBins::fill({histogram, 1});
  for (const Object& item : object.items()) compute_now(item);
}

Object make_dict(std::vector<Object> entries) {
  Object::Dict dict;
  std::set<std::string> seen;
  for (std::size_t k = 0; k < entries.size(); k += 2) {
    std::string key = entries[k].to_text();
    if (!seen.insert(key).second) throw Error(ErrorKind::value, fmt::format("the key {} is given twice", quote(key)));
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
  Evaluator(std::string_view text, const std::map<std::string, Object>& inputs, const QueryOptions& options)
      : text_(text), options_(options), lines_(text, options.name) {
    names_.insert({{"pi", {std::numbers::pi}}, {"nan", {std::nan("")}}, {"inf", {HUGE_VAL}}, {"newaxis", {Value()}}});
    for (const auto& [name, object] : inputs) names_.insert_or_assign(name, object);
  }

  Object run(const Query& query) {
    for (const auto& [name, object] : names_) {
      if (options_.materialize) compute_now(object);
    }
    try {
      for (const Statement& statement : query.statements) {
        stack_.clear();
        for (NodeIndex index = statement.first; index <= statement.value; ++index) step(query.nodes[index]);
        for (const Target& target : statement.targets) assign(target, stack_.back());
      }
      // Throws, at this line, for what cannot be a result.
      stack_.back().to_result();
      return stack_.back();
    } catch (const Error& error) {
      // A failed file or backend, or a cancelled call, is no fault of this line.
      const ErrorKind kind = error.kind();
      if (kind == ErrorKind::io || kind == ErrorKind::backend || kind == ErrorKind::cancelled) throw;
      throw Error(kind, locate(text_, options_.name, position_, error.what()));
    }
  }

 private:
  void step(const Node& node) {
    position_ = node.position;
    const LineScope line(lines_.at(position_));
    const auto first = stack_.end() - std::ssize(node.children);
    std::vector<Object> children(std::make_move_iterator(first), std::make_move_iterator(stack_.end()));
    stack_.erase(first, stack_.end());
    const bool is_split = std::any_of(children.begin(), children.end(), depends_on_part);
    const Share share = is_split ? share_of(node, children) : Share::whole;
    set_share(stack_.emplace_back(evaluate(node, std::move(children))), share);
    check_size(stack_.back());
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
        const Operation& operation = find_operation(node.text);
        return operation.call(Arguments(operation, std::move(children), keyword_names(node)));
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
    if (value.share == Share::rows) refuse_split("unpacking an array picks rows by position");
    const std::vector<Object> items = value.to_items();
    if (items.size() != target.items.size()) {
      throw Error(ErrorKind::value, fmt::format("{} cannot be unpacked into {}", counted(items.size(), "value"),
                                                counted(target.items.size(), "name")));
    }
    for (std::size_t k = 0; k < items.size(); ++k) assign(target.items[k], items[k]);
  }

  std::string_view text_;
  const QueryOptions& options_;
  SourceLines lines_;
  std::map<std::string, Object> names_;
  std::vector<Object> stack_;
  Position position_ = 0;
};

}  // namespace

Object evaluate(const Query& query, std::string_view text, const std::map<std::string, Object>& inputs,
                const QueryOptions& options) {
  return Evaluator(text, inputs, options).run(query);
}

}  // namespace query

Result run_query(std::string_view text, const std::map<std::string, Array>& inputs, const QueryOptions& options) {
  std::map<std::string, Object> objects;
  for (const auto& [name, array] : inputs) objects.emplace(name, Object{array});
  return query::evaluate(query::parse(text, options.name), text, objects, options).to_result();
}

}  // namespace serrate
