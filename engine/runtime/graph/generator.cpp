#include "runtime/graph/generator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <serrate/error.hpp>

#include "base/text.hpp"
#include "runtime/graph/node.hpp"

namespace serrate {
namespace {

thread_local const Expectation* innermost = nullptr;

// What a generator gave, kept on the host until it has passed its checks and reached the backend. So a wrong dtype or
// a failed upload does not run the generator again.
struct Arrival {
  std::string name;
  serrate_dtype dtype;
  HostItems items;
};

std::shared_ptr<Arrival> start(Source source, Length& count) {
  auto arrival = std::make_shared<Arrival>(Arrival{std::move(source.name), source.dtype});
  auto task = std::make_shared<Task>();
  task->is_generator = true;
  task->key = source.key;
  task->run = [arrival, generate = std::move(source.generate)](const auto&, const Demand& demand) {
    arrival->items = generate(demand);
    return std::vector<Stored>{{nullptr, arrival->items.length}};
  };
  count = length_output(task);
  return arrival;
}

Buffer finish(Device& device, const std::shared_ptr<Arrival>& arrival, const Length& count, const Length& length) {
  auto task = std::make_shared<Task>();
  task->needs = {count.node(), length.node()};
  task->run = [&device, arrival, length](const auto&, const auto&) {
    const HostItems& items = arrival->items;
    if (items.dtype != arrival->dtype) {
      throw Error(ErrorKind::type, fmt::format("buffer {} holds {} where {} is expected", quote(arrival->name),
                                               dtype_name(items.dtype), dtype_name(arrival->dtype)));
    }
    if (items.length < length.get()) {
      throw Error(ErrorKind::value, fmt::format("buffer {} has {} and needs {}", quote(arrival->name),
                                                counted(items.length, "item"), length.get()));
    }
    return std::vector<Stored>{{device.adopt(items.data, length.get(), items.dtype), length.get()}};
  };
  return buffer_output(task, device, arrival->dtype, length);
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
    if (recipe.task && recipe.task->key != nullptr) keys.insert(recipe.task->key);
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

Buffer generated(Device& device, Source source, const Length& length) {
  Length count;
  const auto arrival = start(std::move(source), count);
  return finish(device, arrival, count, length);
}

Buffer generated(Device& device, Source source) {
  Length count;
  const auto arrival = start(std::move(source), count);
  return finish(device, arrival, count, count);
}

Buffer defined_later(serrate_dtype dtype, const Length& length, const std::vector<Buffer>& uses,
                     std::function<Buffer()> define) {
  auto task = std::make_shared<Task>();
  task->needs = nodes_of(uses);
  task->needs.push_back(length.node());
  task->run = [define = std::move(define)](const auto&, const auto&) {
    const Buffer buffer = define();
    materialize({&buffer, 1});
    return std::vector<Stored>{buffer.node()->stored()};
  };
  return buffer_output(task, uses[0].device(), dtype, length);
}

Length computed_length(const std::vector<Length>& uses, std::function<std::int64_t()> compute) {
  if (std::all_of(uses.begin(), uses.end(), [](const Length& use) { return use.known(); })) return compute();
  auto task = std::make_shared<Task>();
  for (const Length& use : uses) task->needs.push_back(use.node());
  task->run = [compute = std::move(compute)](const auto&, const auto&) {
    return std::vector<Stored>{{nullptr, compute()}};
  };
  return length_output(task);
}

}  // namespace serrate
