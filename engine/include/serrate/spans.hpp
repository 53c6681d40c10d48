// Flat arrays over the caller's memory, and an array's memory for the caller, on the host or a GPU.
//
// A `stream` is a cudaStream_t, or what else the backend orders its work with. Backends without streams ignore it.
#pragma once

#include <serrate/array.hpp>
#include <span>

namespace serrate {

/// Stands for every stream of the backend's GPU, which takes a wait on the host. Null is CUDA's default stream.
inline void* const kAllStreams = reinterpret_cast<void*>(-1);

/// Items that stay valid while `owner` or a copy of it lives. They may be memory that the caller lent with no owner.
template <class T>
struct SharedSpan {
  std::span<const T> items;
  std::shared_ptr<const void> owner;
};

struct SpanOptions {
  /// By default, the default backend.
  std::optional<Backend> backend = std::nullopt;
  /// For memory on a GPU: the stream that writes it. The backend waits for its work so far.
  void* stream = kAllStreams;
  /// Released once no array needs the memory and the backend has finished with it.
  std::shared_ptr<const void> owner = nullptr;
};

namespace detail {

template <class T>
requires std::is_arithmetic_v<T> std::string dtype_name() {
  if (std::is_same_v<T, bool>) return "bool";
  return (std::is_floating_point_v<T> ? "float" : std::is_signed_v<T> ? "int" : "uint") + std::to_string(8 * sizeof(T));
}

Array from_memory(const void* data, std::size_t length, const std::string& dtype, bool on_host,
                  const SpanOptions& options);
SharedSpan<std::byte> to_memory(const Array& array, const std::string& dtype, bool on_host, void* stream);

template <class T>
SharedSpan<T> as_items(SharedSpan<std::byte> bytes) {
  return {{reinterpret_cast<const T*>(bytes.items.data()), bytes.items.size() / sizeof(T)}, std::move(bytes.owner)};
}

}  // namespace detail

/// A flat array of host memory. A host backend shares it, and another copies it now. Shared memory must stay as it is
/// while this array lives, or any result that has yet to be computed from it or that shares it in turn.
template <class T, std::size_t Extent>
Array from_span(std::span<T, Extent> items, const SpanOptions& options = {}) {
  return detail::from_memory(items.data(), items.size(), detail::dtype_name<std::remove_const_t<T>>(), true, options);
}

/// The same for memory that is the backend's kind already, such as cudaMalloc's on its GPU. It is always shared.
template <class T>
Array from_device(const T* items, std::size_t length, const SpanOptions& options = {}) {
  return detail::from_memory(items, length, detail::dtype_name<T>(), false, options);
}

/// Computes a flat array of exactly that dtype, and gives its items on the host: its own memory on a host backend.
template <class T>
SharedSpan<T> to_span(const Array& array) {
  return detail::as_items<T>(detail::to_memory(array, detail::dtype_name<T>(), true, nullptr));
}

/// The same in the backend's memory, for work that is queued on `stream` afterwards. When the owner is released, the
/// backend waits for that stream before it reuses the memory, so the stream must outlive the owner.
template <class T>
SharedSpan<T> to_device(const Array& array, void* stream = kAllStreams) {
  return detail::as_items<T>(detail::to_memory(array, detail::dtype_name<T>(), false, stream));
}

/// Has the backend's later work wait for the stream's work so far.
void backend_waits_for(const Backend& backend, void* stream);
/// Has the stream's later work wait for what the backend has launched. A virtual array has launched nothing.
void stream_waits_for(void* stream, const Backend& backend);

}  // namespace serrate
