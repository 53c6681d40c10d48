#include "runtime/graph/buffer.hpp"

#include <algorithm>
#include <serrate/sdk/types.hpp>

#include "runtime/device/trace.hpp"
#include "runtime/graph/download.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/graph/running_total.hpp"
#include "runtime/plan/evaluate.hpp"

namespace serrate {
namespace {

using std::int64_t;

Length combine(char symbol, const Length& a, const Length& b) {
  const task::Arithmetic arithmetic{symbol, a, b};
  if (!a.node() && !b.node()) return arithmetic.value();
  const auto task = std::make_shared<Task>(arithmetic);
  if (!a.known() || !b.known()) return length_output(task);
  return Length(std::make_shared<Node>(nullptr, SERRATE_INT64, Stored{nullptr, arithmetic.value()}, task->output(0)));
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
  if (node_ && other.node_ && node_->fingerprint == other.node_->fingerprint) return true;
  return known() && known() == other.known();
}

Length operator+(const Length& a, const Length& b) {
  if (a.known() == 0) return b;
  if (b.known() == 0) return a;
  return combine('+', a, b);
}

Length operator-(const Length& a, const Length& b) {
  if (b.known() == 0) return a;
  return combine('-', a, b);
}

Length operator*(const Length& a, const Length& b) {
  if (a.known() == 1 || b.known() == 0) return b;
  if (b.known() == 1 || a.known() == 0) return a;
  return combine('*', a, b);
}

Length operator/(const Length& a, int64_t divisor) { return combine('/', a, divisor); }

bool Buffer::is(const Buffer& other) const {
  return node_ == other.node_ || (node_ && other.node_ && fingerprint() == other.fingerprint());
}

Device& Buffer::device() const { return *node_->device; }
serrate_dtype Buffer::dtype() const { return node_->dtype; }
const Length& Buffer::length() const { return node_->length; }
const Fingerprint& Buffer::fingerprint() const { return node_->fingerprint; }
bool Buffer::is_materialized() const { return node_->ready(); }

bool Buffer::is_loaded() const {
  bool loaded = true;
  walk({&node_, 1},
       [&loaded](const Node&, const Recipe& recipe) { return loaded = recipe.task_as<task::Load>() == nullptr; });
  return loaded;
}

std::optional<std::uint64_t> Buffer::constant() const { return node_->ready() ? std::nullopt : node_->word; }

void materialize(std::span<const Buffer> buffers) {
  std::vector<NodePtr> nodes;
  for (const Buffer& buffer : buffers) nodes.push_back(buffer.node());
  evaluate(nodes);
}

HostItems read(const Buffer& buffer) {
  if (const auto word = buffer.constant(); word && buffer.length().known() == 1) {
    std::vector<std::uint64_t> one(1);
    sdk::store_word(one.data(), buffer.dtype(), 0, *word);
    return host_items(std::move(one), buffer.dtype());
  }
  return read({&buffer, 1})[0];
}

std::vector<HostItems> read(std::span<const Buffer> buffers) {
  materialize(buffers);
  const auto is_in_place = [](const Buffer& buffer) { return buffer.device().is_host() && buffer.node()->bytes() > 0; };
  std::vector<Buffer> elsewhere;
  std::ranges::remove_copy_if(buffers, std::back_inserter(elsewhere), is_in_place);
  const std::vector<HostItems> copies = download(elsewhere);
  std::vector<HostItems> items;
  auto copy = copies.begin();
  for (const Buffer& buffer : buffers) {
    const Stored& stored = buffer.node()->stored();
    items.push_back(is_in_place(buffer) ? HostItems{stored.memory, buffer.dtype(), stored.count} : *copy++);
  }
  return items;
}

Length item(const Buffer& buffer, const Length& at) {
  const Buffer one = slice(buffer, at, 1);
  if (const auto word = one.constant()) return static_cast<int64_t>(*word);
  return length_output(std::make_shared<Task>(task::Fetch{one}));
}

Buffer transfer(const Buffer& buffer, Device& device) {
  if (&buffer.device() == &device) return buffer;
  if (const auto word = buffer.constant()) return filled(device, buffer.dtype(), *word, buffer.length());
  const auto recipe = buffer.node()->recipe();
  if (const auto* moved = recipe ? recipe->task_as<task::Transfer>() : nullptr) return transfer(moved->source, device);
  return buffer_output(std::make_shared<Task>(task::Transfer{buffer, &device}), device, buffer.dtype(),
                       buffer.length());
}

Buffer join(const std::vector<Buffer>& parts) {
  std::vector<Buffer> used;
  std::copy_if(parts.begin(), parts.end(), std::back_inserter(used),
               [](const Buffer& part) { return part.length().known() != 0; });
  if (used.size() <= 1) return used.empty() ? parts[0] : used[0];
  Device& device = parts[0].device();
  const serrate_dtype dtype = parts[0].dtype();
  RunningTotal total;
  bool uniform = true;
  for (const Buffer& part : used) {
    total.add(part.length());
    uniform = uniform && part.constant() && part.constant() == used[0].constant();
  }
  const Length length = total.get();
  if (uniform) return filled(device, dtype, used[0].constant().value_or(0), length);
  if (used.size() == 2 && used[0].constant() && used[1].constant()) {
    const auto whole = [&](const Buffer& part) { return filled(device, dtype, part.constant().value_or(0), length); };
    return select(iota(device, length) < used[0].length(), whole(used[0]), whole(used[1]));
  }
  return buffer_output(std::make_shared<Task>(task::Join{std::move(used), length, dtype}), device, dtype, length);
}

Buffer as_words(const Buffer& bytes) {
  const Length length = (bytes.length() + 7) / 8;
  const Buffer zeros = filled(bytes.device(), SERRATE_UINT8, 0, length * 8 - bytes.length());
  const task::Join padded{{bytes, zeros}, length, SERRATE_UINT64};
  return buffer_output(std::make_shared<Task>(padded), bytes.device(), SERRATE_UINT64, length);
}

const char* dtype_name(serrate_dtype dtype) { return dtype_text(dtype); }

}  // namespace serrate
