#include <fmt/format.h>

#include <serrate/spans.hpp>

#include "ops/call.hpp"
#include "runtime/graph/foreign.hpp"
#include "runtime/graph/generator.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

// Calls `finish` before it lets go of `owner`.
template <class Finish>
Memory guarded(const void* data, std::shared_ptr<const void> owner, Finish finish) {
  return {const_cast<void*>(data), [owner = std::move(owner), finish](void* /*data*/) mutable {
            try {
              finish();
            } catch (const std::exception&) {
              // A device that fails here has no work left to protect.
            }
            owner.reset();
          }};
}

const char* way_to_numbers(const Content& content) {
  if (content.option() != nullptr) return "; fill_none or drop_none removes the option";
  if (content.dimension() != nullptr) return "; flatten gives the items, and num the lists' lengths";
  if (content.record() != nullptr) return "; take one field at a time";
  return content.primitive() != nullptr ? "; values_astype converts it" : "";
}

}  // namespace

Array detail::from_memory(const void* data, std::size_t length, const std::string& dtype, bool on_host,
                          const SpanOptions& options) {
  if (length > INT64_MAX / 16 || (data == nullptr && length > 0)) {
    throw Error(ErrorKind::value, fmt::format("there is no memory for {} items of {}", length, dtype));
  }
  Device& device = (options.backend ? *options.backend : Backend()).device();
  const serrate_dtype storage = Dtype::named(dtype).storage;
  const auto count = static_cast<std::int64_t>(length);
  Buffer items;
  if (on_host && !device.is_host()) {
    items = upload(device, {guarded(data, nullptr, [] {}), storage, count});
  } else {
    device.order_stream(options.stream, true);
    const auto finish = [&device, must_wait = options.owner && !device.is_host()] {
      if (must_wait) device.synchronize();
    };
    // Its owner may fill it again and wrap it anew.
    items = changeable(borrow(device, guarded(data, options.owner, finish), storage, count));
  }
  const Array::State state{make_numbers(items), std::nullopt, false, on_host && !options.backend};
  return Array(std::make_shared<const Array::State>(state));
}

SharedSpan<std::byte> detail::to_memory(const Array& array, const std::string& dtype, bool on_host, void* stream) {
  const Call call(on_host ? "to_span" : "to_device", array);
  if (array.is_scalar()) call.fail(ErrorKind::type, "an array is needed; to_list gives the value of a scalar");
  const Content& content = call[0];
  const Primitive* numbers = content.primitive();
  if (numbers == nullptr || numbers->dtype.name() != dtype) {
    call.fail(ErrorKind::type,
              fmt::format("the array holds {}, not {}{}", type_of(content), dtype, way_to_numbers(content)));
  }
  std::shared_ptr<const void> memory = on_host ? read(numbers->data).data : lend(numbers->data);
  if (Device& device = call.device(); !on_host && !device.is_host()) {
    stream_waits_for(stream, Backend(device));
    memory = guarded(memory.get(), memory, [&device, stream] { device.order_stream(stream, true); });
  }
  const auto bytes = static_cast<std::size_t>(content.length().get() * numbers->dtype.bytes());
  return {{static_cast<const std::byte*>(memory.get()), bytes}, memory};
}

void backend_waits_for(const Backend& backend, void* stream) { backend.device().order_stream(stream, true); }

void stream_waits_for(void* stream, const Backend& backend) {
  // The ABI has every stream only as something to wait for.
  if (stream == kAllStreams) return backend.synchronize();
  backend.device().order_stream(stream, false);
}

}  // namespace serrate
