#include "runtime/graph/task.hpp"

#include <bit>
#include <serrate/error.hpp>
#include <serrate/sdk/types.hpp>

#include "runtime/graph/key.hpp"
#include "runtime/graph/node.hpp"

namespace serrate {
namespace {

struct Description {
  std::string_view name;
  Operands operands;
  /// What decides the result besides the operands.
  boost::container::small_vector<std::uint64_t, 4> options = {};
  /// Set if nothing that the engine can compare does.
  bool is_unique = false;
};

template <class... Handles>
Operands::Nodes nodes(const Handles&... handles) {
  return {&handles.node()...};
}

template <class... Values>
boost::container::small_vector<std::uint64_t, 4> words(Values... values) {
  return {static_cast<std::uint64_t>(values)...};
}

Description describe(const task::Scan& t) {
  return {"scan", {nodes(t.offsets), nodes(t.values)}, words(t.leading_zero)};
}

Description describe(const task::Compact& t) {
  return {"compact", {nodes(t.offsets), nodes(t.positions), &t.keep.node()}};
}

Description describe(const task::Reduce& t) {
  return {"reduce", {nodes(t.offsets), nodes(t.values, t.imaginary), &t.present.node()}, words(t.reducer)};
}

Description describe(const task::Sort& t) {
  return {"sort", {nodes(t.values, t.offsets)}, words(t.descending, t.ranks)};
}

Description describe(const task::Scatter& t) { return {"scatter", {nodes(t.positions, t.values), nodes(t.base)}}; }

Description describe(const task::Search& t) {
  return {"search", {nodes(t.sorted, t.sorted_offsets, t.needles, t.needle_offsets)}, words(t.right)};
}

Description describe(const task::Fill& t) {
  const auto& [bins, low, high] = t.binning;
  return {"histogram",
          {{}, nodes(t.values, t.weights), &t.present.node()},
          words(bins, std::bit_cast<std::uint64_t>(low), std::bit_cast<std::uint64_t>(high), t.is_part)};
}

Description describe(const task::Fetch& t) { return {"fetch", {nodes(t.one)}}; }

Description describe(const task::Transfer& t) {
  return {"transfer", {nodes(t.source)}, words(reinterpret_cast<std::uintptr_t>(t.target))};
}

Description describe(const task::Join& t) {
  Description join{"join", {}, words(t.dtype)};
  for (const Buffer& part : t.parts) join.operands.stored.push_back(&part.node());
  join.operands.stored.push_back(&t.length.node());
  return join;
}

Description describe(const task::Arithmetic& t) {
  const auto number = [](const Length& length) { return length.node() ? 0 : length.get(); };
  return {"arithmetic", {nodes(t.a, t.b)}, words(t.symbol, number(t.a), number(t.b))};
}

Description describe(const task::Load& /*t*/) { return {.name = "load", .is_unique = true}; }

Description describe(const task::Upload& t) { return {"upload", {nodes(t.count, t.length)}, {}, true}; }

Description describe(const task::Callback& t) {
  Description callback{.name = t.name.empty() ? "check" : t.name, .is_unique = t.name.empty()};
  for (const NodePtr& use : t.uses) callback.operands.stored.push_back(&use);
  return callback;
}

Fingerprint fingerprint_of(const Description& description) {
  Key key(description.name);
  if (description.is_unique) return key.add(Fingerprint::unique()).fingerprint();
  const auto add = [&key](const NodePtr* node) { key.add(node != nullptr && *node ? (*node)->key() : Fingerprint()); };
  for (const NodePtr* node : description.operands.stored) add(node);
  for (const NodePtr* node : description.operands.fused) add(node);
  add(description.operands.present);
  for (const std::uint64_t option : description.options) key.add(option);
  return key.fingerprint();
}

}  // namespace

Task::Task(Step given) : step(std::move(given)) {
  Description description = std::visit([](const auto& kind) { return describe(kind); }, step);
  name_ = description.name;
  fingerprint_ = fingerprint_of(description);
  operands_ = std::move(description.operands);
}

serrate_dtype task::Reduce::dtype() const {
  const bool ranks = reducer == SERRATE_REDUCE_ARGMIN || reducer == SERRATE_REDUCE_ARGMAX;
  return ranks ? SERRATE_INT64 : sdk::value_type(values.dtype());
}

std::int64_t task::Arithmetic::value() const {
  const std::int64_t x = a.get();
  const std::int64_t y = b.get();
  if (symbol == '/') return x / y;
  std::int64_t result = 0;
  const bool overflows = symbol == '+'   ? __builtin_add_overflow(x, y, &result)
                         : symbol == '-' ? __builtin_sub_overflow(x, y, &result)
                                         : __builtin_mul_overflow(x, y, &result);
  if (overflows) throw Error(ErrorKind::value, "the result would have more than 2^63 - 1 items");
  return result;
}

}  // namespace serrate
