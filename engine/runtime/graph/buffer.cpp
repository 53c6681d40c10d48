#include "runtime/graph/buffer.hpp"

#include <algorithm>
#include <serrate/error.hpp>
#include <serrate/sdk/types.hpp>

#include "base/text.hpp"
#include "runtime/device/out_of_memory.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/generator.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/graph/running_total.hpp"

namespace serrate {
namespace {

using std::int64_t;

// `overflows` computes the result as __builtin_add_overflow does.
template <class Function>
Length combine(const Length& a, const Length& b, Function overflows) {
  const auto compute = [a, b, overflows] {
    int64_t result = 0;
    if (overflows(a.get(), b.get(), &result)) {
      throw Error(ErrorKind::value, "the result would have more than 2^63 - 1 items");
    }
    return result;
  };
  return a.known() && b.known() ? Length(compute()) : computed_length({a, b}, compute);
}

std::shared_ptr<void> host_memory(std::size_t bytes) {
  void* const allocated = with_all_memory([bytes] {
    if (void* memory = ::operator new(bytes, std::nothrow)) return memory;
    throw Error(ErrorKind::memory, "out of host memory, asking for " + byte_size(static_cast<double>(bytes)));
  });
  return {allocated, [](void* memory) { ::operator delete(memory); }};
}

HostItems download(const Node& node) {
  const Stored& stored = node.stored();
  const std::size_t bytes = stored.count * sdk::item_size(node.dtype);
  const std::shared_ptr<void> host = host_memory(bytes);
  node.device->copy(host.get(), stored.memory.get(), bytes, SERRATE_COPY_TO_HOST);
  return {host, node.dtype, stored.count};
}

}  // namespace

std::optional<int64_t> Length::known() const {
  if (!node_) return value_;
  if (node_->ready()) return node_->stored().count;
  return std::nullopt;
}

int64_t Length::get() const {
  if (node_ && !node_->ready()) evaluate({&node_, 1});
  return node_ ? node_->stored().count : value_;
}

bool Length::same_as(const Length& other) const {
  return (node_ && node_ == other.node_) || (known() && known() == other.known());
}

Length operator+(const Length& a, const Length& b) {
  if (a.known() == 0) return b;
  if (b.known() == 0) return a;
  return combine(a, b, [](int64_t x, int64_t y, int64_t* sum) { return __builtin_add_overflow(x, y, sum); });
}

Length operator-(const Length& a, const Length& b) {
  if (b.known() == 0) return a;
  return combine(a, b, [](int64_t x, int64_t y, int64_t* rest) { return __builtin_sub_overflow(x, y, rest); });
}

Length operator*(const Length& a, const Length& b) {
  if (a.known() == 1 || b.known() == 0) return b;
  if (b.known() == 1 || a.known() == 0) return a;
  return combine(a, b, [](int64_t x, int64_t y, int64_t* product) { return __builtin_mul_overflow(x, y, product); });
}

Device& Buffer::device() const { return *node_->device; }
serrate_dtype Buffer::dtype() const { return node_->dtype; }
const Length& Buffer::length() const { return node_->length; }
std::uint64_t Buffer::id() const { return node_->id; }
bool Buffer::is_materialized() const { return node_->ready(); }

bool Buffer::is_loaded() const {
  bool loaded = true;
  walk({&node_, 1},
       [&loaded](const Node&, const Recipe& recipe) { return loaded = !recipe.task || !recipe.task->is_generator; });
  return loaded;
}

std::optional<std::uint64_t> Buffer::constant() const {
  const auto recipe = node_->recipe();
  if (!recipe || recipe->kind != Recipe::Kind::instruction || recipe->op != SERRATE_OP_CONSTANT || recipe->inputs[0]) {
    return std::nullopt;
  }
  return recipe->immediate;
}

void materialize(std::span<const Buffer> buffers) {
  std::vector<NodePtr> nodes;
  for (const Buffer& buffer : buffers) nodes.push_back(buffer.node());
  evaluate(nodes);
}

HostItems read(const Buffer& buffer) {
  if (const auto word = buffer.constant(); word && buffer.length().known() == 1) {
    const std::shared_ptr<void> host = host_memory(sizeof *word);
    sdk::store_word(host.get(), buffer.dtype(), 0, *word);
    return {host, buffer.dtype(), 1};
  }
  evaluate({&buffer.node(), 1});
  const Stored& stored = buffer.node()->stored();
  if (buffer.device().is_host() && stored.count > 0) return {stored.memory, buffer.dtype(), stored.count};
  return download(*buffer.node());
}

Length item(const Buffer& buffer, const Length& at) {
  const Buffer one = slice(buffer, at, 1);
  if (const auto word = one.constant()) return static_cast<int64_t>(*word);
  auto task = std::make_shared<Task>();
  task->needs = {one.node()};
  task->run = [one](const auto&, const auto&) {
    const std::uint64_t word = sdk::load_word(download(*one.node()).data.get(), one.dtype(), 0);
    return std::vector<Stored>{{nullptr, static_cast<int64_t>(word)}};
  };
  return length_output(task);
}

Buffer transfer(const Buffer& buffer, Device& device) {
  if (&buffer.device() == &device) return buffer;
  if (const auto word = buffer.constant()) return filled(device, buffer.dtype(), *word, buffer.length());
  if (const auto recipe = buffer.node()->recipe(); recipe && recipe->task && recipe->task->is_transfer) {
    return transfer(Buffer(recipe->task->needs[0]), device);
  }
  auto task = std::make_shared<Task>();
  task->is_transfer = true;
  task->needs = {buffer.node()};
  task->run = [buffer, &device](const auto&, const auto&) {
    const Stored& stored = buffer.node()->stored();
    const std::shared_ptr<const void> host = buffer.device().is_host() ? stored.memory : download(*buffer.node()).data;
    return std::vector<Stored>{{device.adopt(host, stored.count, buffer.dtype()), stored.count}};
  };
  return buffer_output(task, device, buffer.dtype(), buffer.length());
}

Buffer join(const std::vector<Buffer>& parts) {
  std::vector<Buffer> used;
  std::copy_if(parts.begin(), parts.end(), std::back_inserter(used),
               [](const Buffer& part) { return part.length().known() != 0; });
  if (used.size() <= 1) return used.empty() ? parts[0] : used[0];
  Device& device = parts[0].device();
  const serrate_dtype dtype = parts[0].dtype();
  auto task = std::make_shared<Task>();
  task->is_join = true;
  RunningTotal total;
  bool uniform = true;
  for (const Buffer& part : used) {
    task->needs.push_back(part.node());
    total.add(part.length());
    uniform = uniform && part.constant() && part.constant() == used[0].constant();
  }
  const Length length = total.get();
  if (uniform) return filled(device, dtype, used[0].constant().value_or(0), length);
  if (used.size() == 2 && used[0].constant() && used[1].constant()) {
    const auto whole = [&](const Buffer& part) { return filled(device, dtype, part.constant().value_or(0), length); };
    return select(iota(device, length) < used[0].length(), whole(used[0]), whole(used[1]));
  }
  bound_depth({.kind = Recipe::Kind::task, .task = task});
  task->needs.push_back(length.node());
  task->run = [&device, dtype, length, used](const auto&, const auto&) {
    const Memory memory = device.allocate(length.get(), dtype);
    auto* next = static_cast<char*>(memory.get());
    for (const Buffer& part : used) {
      const Stored& stored = part.node()->stored();
      const std::size_t bytes = stored.count * sdk::item_size(dtype);
      device.copy(next, stored.memory.get(), bytes, SERRATE_COPY_WITHIN);
      next += bytes;
    }
    return std::vector<Stored>{{memory, length.get()}};
  };
  return buffer_output(task, device, dtype, length);
}

const char* dtype_name(serrate_dtype dtype) {
  static constexpr std::array kNames = {"bool",  "int64", "uint64", "float32", "float64", "int8",
                                        "int16", "int32", "uint8",  "uint16",  "uint32",  "float16"};
  return kNames.at(dtype);
}

}  // namespace serrate
