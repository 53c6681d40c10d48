// From the JSON of schema 2 to trees.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

#include "base/cancellation.hpp"
#include "base/text.hpp"
#include "physics/corrections/document.hpp"
#include "physics/corrections/tree.hpp"

namespace serrate::corrections {
namespace {

using std::int64_t;
using Variables = std::vector<Correction::Variable>;

std::string description_of(const Entry& entry) {
  const auto description = entry.find("description");
  return description ? description->text() : "";
}

std::vector<Entry> items_of(const Entry& entry, const std::string& key) {
  const auto member = entry.find(key);
  return member ? member->items() : std::vector<Entry>();
}

std::vector<std::string> names_of(const Variables& variables) {
  std::vector<std::string> names;
  for (const Correction::Variable& variable : variables) names.push_back(variable.name);
  return names;
}

std::vector<std::string> names_of(const CorrectionSet::Corrections& corrections) {
  std::vector<std::string> names;
  for (const auto& [name, correction] : corrections) names.push_back(name);
  return names;
}

// The position of the input that the entry names, which has one of two types.
std::size_t read_input(const Entry& entry, const Variables& inputs, std::string_view type,
                       std::string_view other = {}) {
  const std::size_t position = entry.choice("input", names_of(inputs));
  if (const std::string& given = inputs[position].type; given != type && given != other) {
    entry.fail(fmt::format("input {} has the type {}, and {}{}{} is needed here", quote(entry.text()), given, type,
                           other.empty() ? "" : " or ", other));
  }
  return position;
}

class TreeReader {
 public:
  TreeReader(const Variables& inputs, std::vector<Entry> generic_formulas)
      : inputs_(inputs), generic_formulas_(std::move(generic_formulas)) {}

  Tree read(const Entry& entry, int depth) {
    if (!entry.is_object()) return {entry.number()};
    check_cancelled();
    if (depth > kMostDepth) entry.fail(fmt::format("the nodes nest more than {} deep", kMostDepth));
    const Entry type = entry["nodetype"];
    switch (type.choice("node type",
                        {"binning", "multibinning", "category", "formula", "formularef", "transform", "hashprng"})) {
      case 0:
        return bins(entry, {entry["input"]}, {entry["edges"]}, depth);
      case 1:
        return bins(entry, entry["inputs"].items(), entry["edges"].items(), depth);
      case 2: {
        const std::size_t input = read_input(entry["input"], inputs_, "int", "string");
        return inputs_[input].type == "int" ? category<int64_t>(entry, input, depth)
                                            : category<std::string>(entry, input, depth);
      }
      case 3:
        return formula(entry, entry);
      case 4:
        return formula(generic_formula(entry["index"]), entry);
      case 5: {
        const std::size_t input = number_input(entry["input"]);
        return shaped(Transform{input}, std::to_string(input), read_all({entry["rule"], entry["content"]}, depth));
      }
      default:
        return hashprng(entry);
    }
  }

 private:
  std::size_t number_input(const Entry& entry) const { return read_input(entry, inputs_, "real", "int"); }

  std::vector<Tree> read_all(const std::vector<Entry>& entries, int depth) {
    std::vector<Tree> trees;
    trees.reserve(entries.size());
    for (const Entry& entry : entries) trees.push_back(read(entry, depth + 1));
    return trees;
  }

  // `shape` spells out all that the node must have in common with another of its kind for the two to run as one.
  template <class T>
  Tree shaped(T node, const std::string& shape, std::vector<Tree> children = {}) {
    Tree tree{std::make_shared<const T>(std::move(node)), std::move(children)};
    tree.shape = shapes_.try_emplace(fmt::format("{} {}", tree.node.index(), shape), shapes_.size() + 1).first->second;
    return tree;
  }

  Axis axis(const Entry& input, const Entry& edges) const {
    Axis result{.input = number_input(input), .is_uniform = edges.is_object()};
    for (const Entry& edge : result.is_uniform ? std::vector{edges["low"], edges["high"]} : edges.items()) {
      const double value = edge.number();
      if (std::isnan(value) || (!result.edges.empty() && value <= result.edges.back()))
        edge.fail("the edges must ascend");
      result.edges.push_back(value);
    }
    result.bins = result.is_uniform ? edges["n"].integer() : std::ssize(result.edges) - 1;
    if (result.bins < 1) edges.fail("at least one bin is needed");
    if (result.is_uniform && std::isinf(result.edges[1] - result.edges[0])) edges.fail("uniform bins need finite ends");
    return result;
  }

  Tree bins(const Entry& entry, const std::vector<Entry>& inputs, const std::vector<Entry>& edges, int depth) {
    if (inputs.size() != edges.size() || inputs.empty()) {
      entry.fail(fmt::format("it has {} and edges for {}", counted(std::ssize(inputs), "input"), edges.size()));
    }
    Bins node;
    std::string shape;
    // A float cannot overflow, and is exact for any count that a list could have.
    double count = 1;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      const Axis& added = node.axes.emplace_back(axis(inputs[k], edges[k]));
      count *= static_cast<double>(added.bins);
      shape += fmt::format("{} {} {},", added.input, added.is_uniform, size_class(added.edges.size()));
    }
    std::vector<Entry> content = entry["content"].items();
    if (static_cast<double>(content.size()) != count) {
      entry["content"].fail(
          fmt::format("it has {}, and the edges call for {}", counted(std::ssize(content), "item"), count));
    }
    if (const Entry flow = entry["flow"]; flow.is_text() && flow.text() != "nan" && !flow.text().ends_with("inf")) {
      node.flow = static_cast<Bins::Flow>(flow.choice("flow", {"clamp", "error", "wrap"}));
    } else {
      node.flow = Bins::Flow::value;
      content.push_back(flow);
    }
    shape += std::to_string(static_cast<int>(node.flow));
    return shaped(std::move(node), shape, read_all(content, depth));
  }

  // Rows that are searched together are padded to the longest, so long ones go only with others of their size.
  static int size_class(std::size_t size) { return std::bit_width(size / 64); }

  template <class Key>
  Tree category(const Entry& entry, std::size_t input, int depth) {
    // Of equal keys the first counts, as in correctionlib.
    std::map<Key, Entry> sorted;
    for (const Entry& item : entry["content"].items()) {
      if constexpr (std::is_integral_v<Key>) {
        sorted.emplace(item["key"].integer(), item["value"]);
      } else {
        sorted.emplace(item["key"].text(), item["value"]);
      }
    }
    Category<Key> node{input};
    std::vector<Entry> content;
    for (const auto& [key, value] : sorted) {
      node.keys.push_back(key);
      content.push_back(value);
    }
    if (const auto fallback = entry.find("default")) content.push_back(*fallback);
    node.has_default = content.size() > sorted.size();
    const std::string shape = fmt::format("{} {} {}", input, node.has_default, size_class(sorted.size()));
    return shaped(std::move(node), shape, read_all(content, depth));
  }

  const Entry& generic_formula(const Entry& index) const {
    const int64_t position = index.integer();
    if (position < 0 || position >= std::ssize(generic_formulas_)) {
      index.fail(fmt::format("it is {}, and the correction has {}", position,
                             counted(std::ssize(generic_formulas_), "generic formula")));
    }
    return generic_formulas_[position];
  }

  Tree formula(const Entry& definition, const Entry& use) {
    definition["parser"].choice("parser", {"TFormula"});
    std::vector<std::size_t> variables;
    for (const Entry& name : definition["variables"].items()) variables.push_back(read_input(name, inputs_, "real"));
    std::vector<double> parameters;
    for (const Entry& parameter : items_of(use, "parameters")) parameters.push_back(parameter.number());
    const std::string& text = definition["expression"].text();
    Formula node;
    try {
      node = parse_formula(text, variables, parameters);
    } catch (const Error& error) {
      constexpr std::size_t kMostShown = 200;
      use.fail(fmt::format("in {}{} {}", quote(text.substr(0, kMostShown)), text.size() > kMostShown ? "..." : "",
                           error.what()));
    }
    std::string shape;
    for (const auto& [kind, which] : node.steps) shape += fmt::format("{}{},", static_cast<int>(kind), which);
    return shaped(std::move(node), shape);
  }

  Tree hashprng(const Entry& entry) {
    HashPrng node;
    for (const Entry& name : entry["inputs"].items()) node.inputs.push_back(number_input(name));
    if (node.inputs.empty()) entry["inputs"].fail("at least one input is needed");
    const std::size_t distribution = entry["distribution"].choice("distribution", {"stdflat", "stdnormal", "normal"});
    node.distribution = static_cast<Distribution>(distribution);
    const std::string shape = fmt::format("{} {}", distribution, fmt::join(node.inputs, " "));
    return shaped(std::move(node), shape);
  }

  const Variables& inputs_;
  std::vector<Entry> generic_formulas_;
  std::unordered_map<std::string, std::size_t> shapes_;
};

Correction::Variable read_variable(const Entry& entry, const std::vector<std::string>& types) {
  return {entry["name"].text(), types[entry["type"].choice("type", types)], description_of(entry)};
}

// What plain and compound corrections have in common.
Correction::State read_signature(const Entry& entry) {
  Correction::State state{.name = entry["name"].text(), .description = description_of(entry)};
  for (const Entry& input : entry["inputs"].items())
    state.inputs.push_back(read_variable(input, {"real", "int", "string"}));
  state.output = read_variable(entry["output"], {"real"});
  return state;
}

Correction::State read_plain(const Entry& entry) {
  Correction::State state = read_signature(entry);
  state.version = entry["version"].integer();
  state.tree = TreeReader(state.inputs, items_of(entry, "generic_formulas")).read(entry["data"], 1);
  return state;
}

Correction::State read_compound(const Entry& entry, const CorrectionSet::Corrections& parts) {
  Correction::State state = read_signature(entry);
  for (const Entry& name : entry["inputs_update"].items()) {
    state.updated_inputs.push_back(read_input(name, state.inputs, "real"));
  }
  const std::vector ops{SERRATE_OP_ADD, SERRATE_OP_MULTIPLY, SERRATE_OP_DIVIDE};
  state.input_op = ops[entry["input_op"].choice("operation", {"+", "*", "/"})];
  const std::size_t output_op = entry["output_op"].choice("operation", {"+", "*", "/", "last"});
  if (output_op < ops.size()) state.output_op = ops[output_op];

  for (const Entry& name : entry["stack"].items()) {
    name.choice("correction", names_of(parts));
    Correction::State::Stage stage{parts.at(name.text())};
    for (const Correction::Variable& input : stage.correction.inputs()) {
      const auto found = std::ranges::find(state.inputs, input.name, &Correction::Variable::name);
      if (found == state.inputs.end() || found->type != input.type) {
        name.fail(fmt::format("{} has the {} input {}, which the compound correction lacks", quote(name.text()),
                              input.type, quote(input.name)));
      }
      stage.inputs.push_back(found - state.inputs.begin());
    }
    state.stack.push_back(std::move(stage));
  }
  if (state.stack.empty()) entry["stack"].fail("at least one correction is needed");
  return state;
}

void add(CorrectionSet::Corrections& all, const Entry& entry, Correction::State state) {
  const Correction correction(std::make_shared<const Correction::State>(std::move(state)));
  if (!all.emplace(correction.name(), correction).second) {
    entry["name"].fail("an earlier correction is also named " + quote(correction.name()));
  }
}

}  // namespace
}  // namespace serrate::corrections

namespace serrate {

CorrectionSet CorrectionSet::from_file(const std::string& path) {
  return from_string(corrections::file_bytes(path), path);
}

CorrectionSet CorrectionSet::from_string(std::string_view text, const std::string& name) {
  using namespace corrections;
  const Entry root = Entry::parse(text, name);
  if (const Entry version = root["schema_version"]; version.integer() != 2) {
    version.fail(fmt::format("it is {}, and only 2 can be read", version.integer()));
  }
  State state{description_of(root)};
  for (const Entry& entry : root["corrections"].items()) add(state.corrections, entry, read_plain(entry));
  for (const Entry& entry : items_of(root, "compound_corrections")) {
    add(state.compound, entry, read_compound(entry, state.corrections));
  }
  return CorrectionSet(std::make_shared<const State>(std::move(state)));
}

Correction CorrectionSet::operator[](const std::string& name) const {
  const auto found = state_->corrections.find(name);
  if (found != state_->corrections.end()) return found->second;
  throw Error(ErrorKind::index, "no correction " + not_among(name, corrections::names_of(state_->corrections)));
}

}  // namespace serrate
