#include "runtime/graph/generator.hpp"

#include <algorithm>
#include <serrate/sdk/types.hpp>

#include "runtime/graph/key.hpp"
#include "runtime/graph/node.hpp"

namespace serrate {
namespace {

thread_local const Expectation* innermost = nullptr;

// Beyond this a literal is data, which is not worth hashing.
constexpr std::int64_t kMostLiteralBytes = 1 << 16;

// With no length, takes all that arrives.
Buffer load(Device& device, Source source, const std::optional<Length>& length) {
  const auto arrival = std::make_shared<task::Arrival>(task::Arrival{std::move(source.name), source.dtype});
  const Length count =
      length_output(std::make_shared<Task>(task::Load{arrival, std::move(source.generate), source.key}));
  const Length wanted = length.value_or(count);
  return buffer_output(std::make_shared<Task>(task::Upload{arrival, &device, count, wanted}), device, source.dtype,
                       wanted);
}

std::vector<NodePtr> nodes_of(const std::vector<Buffer>& buffers) {
  std::vector<NodePtr> nodes;
  nodes.reserve(buffers.size() + 1);
  for (const Buffer& buffer : buffers) nodes.push_back(buffer.node());
  return nodes;
}

}  // namespace

Demand::Keys Demand::keys_of(std::span<const NodePtr> roots) {
  Keys keys;
  walk(roots, [&keys](const Node&, const Recipe& recipe) {
    if (const auto* load = recipe.task_as<task::Load>(); load != nullptr && load->key != nullptr)
      keys.insert(load->key);
    return true;
  });
  return keys;
}

bool Demand::needs(const void* key) const {
  if (!needed_) needed_ = keys_of(roots_);
  return needed_->contains(key);
}

bool Demand::expects(const void* key) const {
  if (!expected_) expected_ = innermost == nullptr ? Keys{} : keys_of(nodes_of(innermost->operands_()));
  return expected_->contains(key);
}

Expectation::Expectation(std::function<std::vector<Buffer>()> operands)
    : operands_(std::move(operands)), outer_(innermost) {
  innermost = this;
}

Expectation::~Expectation() { innermost = outer_; }

Buffer upload(Device& device, const HostItems& items) {
  Stored stored{device.adopt(items.data, items.length, items.dtype), items.length};
  return Buffer(std::make_shared<Node>(&device, items.dtype, std::move(stored)));
}

Buffer upload_literal(Device& device, const HostItems& items) {
  const std::int64_t bytes = items.length * sdk::item_size(items.dtype);
  if (bytes > kMostLiteralBytes) return upload(device, items);
  Key key("literal");
  key.add(device).add(items.dtype).add_bytes({items.as<char>(), static_cast<std::size_t>(bytes)});
  Stored stored{device.adopt(items.data, items.length, items.dtype), items.length};
  return Buffer(std::make_shared<Node>(&device, items.dtype, std::move(stored), key.fingerprint()));
}

Buffer generated(Device& device, Source source, const Length& length) {
  return load(device, std::move(source), length);
}

Buffer generated(Device& device, Source source) { return load(device, std::move(source), std::nullopt); }

Buffer defined_later(serrate_dtype dtype, const Length& length, const std::vector<Buffer>& uses,
                     std::function<Buffer()> define, std::string_view name) {
  task::Callback callback{name, nodes_of(uses), std::move(define)};
  callback.uses.push_back(length.node());
  return buffer_output(std::make_shared<Task>(std::move(callback)), uses[0].device(), dtype, length);
}

Length computed_length(const std::vector<Length>& uses, std::function<std::int64_t()> compute) {
  if (std::all_of(uses.begin(), uses.end(), [](const Length& use) { return use.known(); })) return compute();
  task::Callback callback{.function = std::move(compute)};
  for (const Length& use : uses) callback.uses.push_back(use.node());
  return length_output(std::make_shared<Task>(std::move(callback)));
}

}  // namespace serrate
