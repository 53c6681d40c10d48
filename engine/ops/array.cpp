// What an array says of itself, and its ways to and from the host.
#include <fmt/format.h>

#include <algorithm>

#include "layout/form.hpp"
#include "layout/host_content.hpp"
#include "layout/packing/tight.hpp"
#include "layout/take.hpp"
#include "ops/call.hpp"
#include "runtime/device/device.hpp"

namespace serrate {
namespace {

Array with_state(Array::State state) { return Array(std::make_shared<const Array::State>(std::move(state))); }

}  // namespace

Array::Array(Value literal) {
  const bool is_list = literal.get_if<Value::List>() != nullptr;
  state_ = std::make_shared<const State>(State{{}, std::move(literal), !is_list, true});
}

bool Array::is_scalar() const { return state_->is_scalar; }

std::int64_t Array::length() const { return Call("length", *this).array().length().get(); }

std::string Array::type() const {
  const Call call("type", *this);
  return is_scalar() ? type_of(call[0]) : fmt::format("{} * {}", call[0].length().get(), type_of(call[0]));
}

std::vector<std::string> Array::fields() const { return field_names(Call("fields", *this)[0]); }

Backend Array::backend() const { return state_->content ? Backend(state_->content.device()) : Backend(); }

bool Array::is_virtual() const {
  if (!state_->content) return false;
  const std::vector<Buffer> buffers = buffers_to_store(state_->content);
  return !std::all_of(buffers.begin(), buffers.end(), std::mem_fn(&Buffer::is_materialized));
}

Value Array::to_list() const {
  if (state_->literal && is_scalar()) return *state_->literal;
  const Call call("to_list", *this);
  const Content one = is_scalar() ? call[0] : make_regular(call[0], call[0].length().get(), 1);
  return std::move(to_values(to_host(one))[0]);
}

Array from_buffers(const std::string& form, std::int64_t length, const BufferMap& buffers, const Backend& backend) {
  return wrap(read_form(form, length, buffers, backend.device()));
}

Buffers to_buffers(const Array& array) { return write_form(Call("to_buffers", array).array()); }

Array from_list(const Value& value, const std::optional<Backend>& backend) {
  const DefaultBackend scope(backend ? *backend : Backend());
  const Array literal(value);
  return with_state({Call("from_list", literal)[0], std::nullopt, literal.is_scalar(), !backend});
}

Array from_host(const HostBuffer& items, const std::optional<Backend>& backend) {
  return with_state(
      {read_host_buffer(items, (backend ? *backend : Backend()).device()), std::nullopt, false, !backend});
}

Array to_backend(const Array& array, const Backend& backend) {
  const DefaultBackend scope(backend);
  return with_state({transfer(Call("to_backend", array)[0], backend.device()), std::nullopt, array.is_scalar()});
}

Array tightened(const Array& array, Tightener& tighten) {
  const Array::State& state = array.state();
  const Content content = state.content ? tighten(state.content) : state.content;
  return content.is(state.content) ? array : with_state({content, std::nullopt, state.is_scalar, state.follows});
}

Array materialize(const Array& array) {
  const Content& content = array.state().content;
  if (!content) return array;
  materialize(buffers_to_store(content));
  Tightener tighten;
  Array tight = tightened(array, tighten);
  content.device().synchronize();
  return tight;
}

std::string digest(const Array& array) {
  const Call call("digest", array);
  return digest_of(to_host(call[0]), array.type());
}

}  // namespace serrate
