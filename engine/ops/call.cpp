#include "ops/call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <serrate/sdk/types.hpp>
#include <set>

#include "base/text.hpp"
#include "layout/builder.hpp"
#include "layout/form.hpp"
#include "layout/logical/decimal.hpp"
#include "layout/take.hpp"
#include "runtime/device/device.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

Content build(const Value& value, Device& device, Uploader send = upload) {
  // The commonest literals are spared the builder.
  if (const auto* real = value.get_if<double>())
    return make_numbers(filled(device, SERRATE_FLOAT64, sdk::to_word(*real), 1));
  if (const auto* integer = value.get_if<std::int64_t>()) return make_numbers(filled(device, *integer, 1));
  Builder builder;
  if (const auto* list = value.get_if<Value::List>()) {
    for (const Value& item : *list) builder.add(item);
  } else {
    builder.add(value);
  }
  return std::move(builder).finish(device, send);
}

Array scalar_of(const Content& content) {
  return Array(std::make_shared<const Array::State>(Array::State{.content = content, .is_scalar = true}));
}

}  // namespace

Array wrap(const Content& content) {
  require_supported(content);
  content.length().get();
  return Array(std::make_shared<const Array::State>(Array::State{content}));
}

Array unwrap_item(const Content& content) {
  if (const Union* node = content.as_union()) return unwrap_item(node->branches[item(node->tags, 0).get()]);
  if (const Option* option = content.option()) {
    return item(option->valid, 0).get() != 0 ? unwrap_item(option->content)
                                             : scalar_of(build(Value(), content.device()));
  }
  if (const List* list = content.dimension()) {
    if (list->lists->is_packed()) return wrap(list->content);
    const std::int64_t count = item(list->lists->counts(), 0).get();
    const Length start = count == 0 ? 0 : item(list->lists->starts(), 0).get();
    return wrap(take(list->content, Selection::range(start, count)));
  }
  require_supported(content);
  return scalar_of(content);
}

Call::Call(std::string_view name, std::vector<Array> operands)
    : name_(name), scope_(name), operands_(std::move(operands)), expectation_([this] {
        std::vector<Buffer> buffers;
        for (const Content& content : contents_) {
          for (Buffer& buffer : buffers_of(content)) buffers.push_back(std::move(buffer));
        }
        return buffers;
      }) {
  Device* follower = nullptr;
  for (const Array& operand : operands_) {
    const Array::State& state = operand.state();
    if (!state.content) continue;
    Device* device = &state.content.device();
    if (state.follows) {
      if (follower == nullptr) follower = device;
    } else if (device_ == nullptr) {
      device_ = device;
    } else if (device_ != device) {
      fail(ErrorKind::value, fmt::format("one array is on backend {} and another on {}; move one with to_backend",
                                         quote(device_->name()), quote(device->name())));
    }
  }
  if (device_ == nullptr) device_ = follower != nullptr ? follower : &Backend().device();
  contents_.reserve(operands_.size());
  for (const Array& operand : operands_) {
    const Array::State& state = operand.state();
    contents_.push_back(state.literal ? build(*state.literal, *device_, name == "from_list" ? upload : upload_literal)
                                      : transfer(state.content, *device_));
  }
}

const Content& Call::array(std::size_t which) const {
  if (is_scalar(which)) fail(ErrorKind::type, "an array is needed, not a scalar of type " + type_of(contents_[which]));
  return contents_[which];
}

const Value* Call::literal_number(std::size_t which) const {
  const std::optional<Value>& literal = operands_[which].state().literal;
  const Primitive* numbers = contents_[which].primitive();
  return literal && is_scalar(which) && numbers != nullptr && !numbers->dtype.is_time() ? &*literal : nullptr;
}

bool Call::is_none(std::size_t which) const {
  const Option* option = contents_[which].option();
  return is_scalar(which) && option != nullptr && option->content.unknown() != nullptr;
}

void Call::refuse_none(std::size_t which) const {
  if (operands_[which].state().literal && is_none(which)) {
    fail(ErrorKind::type, "None is not an operand; is_none finds missing values, and fill_none replaces them");
  }
}

Array Call::result(const Content& content) const {
  const bool scalars = std::all_of(operands_.begin(), operands_.end(), std::mem_fn(&Array::is_scalar));
  return scalars ? unwrap_item(content) : wrap(content);
}

void Call::fail(ErrorKind kind, const std::string& message) const {
  const bool is_about_decimals = kind == ErrorKind::type && message.find("decimal") != std::string::npos &&
                                 std::ranges::any_of(contents_, holds_decimals);
  const char* advice = is_about_decimals ? R"(; values_astype(x, "float64") converts decimals to floats)" : "";
  throw Error(kind, fmt::format("{}: {}{}", name_, message, advice));
}

Parameters record_parameters(const Call& call, const RecordOptions& options, std::size_t count) {
  if (const auto& names = options.fields) {
    if (names->size() != count) {
      call.fail(ErrorKind::value, fmt::format("{} for {}", counted(names->size(), "name"), counted(count, "field")));
    }
    if (std::set(names->begin(), names->end()).size() != count) call.fail(ErrorKind::value, "a field name repeats");
  }
  Parameters parameters = options.parameters == "{}" ? Parameters() : parse_parameters(options.parameters);
  if (options.with_name) parameters.set("__record__", ascii_json(*options.with_name));
  return parameters;
}

}  // namespace serrate
