// Arrays from and to lists, NumPy's memory, Awkward's buffers and JSON.
#include <cstring>
#include <serrate/io.hpp>
#include <serrate/operations.hpp>

#include "io/dataset/read_file.hpp"
#include "ops/call.hpp"
#include "python/convert.hpp"
#include "python/dense.hpp"
#include "runtime/device/device.hpp"
#include "runtime/graph/foreign.hpp"

namespace serrate::python {
namespace {

using BackendName = std::optional<std::string>;

Generator generator_for(nb::handle function) {
  return [held = share(nb::borrow(function))] {
    HostBuffer buffer;
    call_back([&] { buffer = to_host_buffer(call_patiently(held.get())); });
    return buffer;
  };
}

nb::object import_buffers(nb::handle form, std::int64_t length, const nb::dict& given, const BackendName& backend) {
  BufferMap buffers;
  for (const auto [key, buffer] : given) {
    if (PyCallable_Check(buffer.ptr()) != 0) {
      buffers.emplace(to_text(key), generator_for(buffer));
    } else {
      buffers.emplace(to_text(key), to_host_buffer(buffer));
    }
  }
  return from_array(
      work([&, text = to_text(form)] { return from_buffers(text, length, buffers, backend_named(backend)); }));
}

// A device has a copy of its own.
Array as_changeable(const Array& flat) {
  Primitive numbers = *flat.state().content.primitive();
  if (!numbers.data.device().is_host()) return flat;
  numbers.data = changeable(numbers.data);
  if (numbers.imaginary) numbers.imaginary = changeable(numbers.imaginary);
  return wrap(make_primitive(numbers));
}

nb::tuple export_buffers(nb::handle x) {
  const Buffers parts = work([array = to_array(x)] { return to_buffers(array); });
  nb::dict buffers;
  for (const auto& [key, buffer] : parts.buffers) buffers[key.c_str()] = from_host_buffer(std::get<HostBuffer>(buffer));
  return nb::make_tuple(parts.form, parts.length, buffers);
}

}  // namespace

void define_interchange(nb::module_& module) {
  module.def(
      "from_list",
      [](nb::handle items, const BackendName& backend) {
        return from_array(work([&, value = to_value(items)] { return from_list(value, backend_named(backend)); }));
      },
      nb::arg().none(), nb::arg().none());
  module.def(
      "to_list", [](nb::handle x) { return from_value(to_value(x)); }, nb::arg().none());

  module.def("from_flat", [](nb::handle ndarray, const BackendName& backend, bool is_shared) {
    return from_array(work([&, items = to_host_buffer(ndarray)] {
      const Array flat = from_host(items, backend_named(backend));
      return is_shared ? as_changeable(flat) : flat;
    }));
  });
  module.def("from_dense", [](const std::vector<std::int64_t>& shape, nb::handle items) {
    return from_array(work([&, flat = to_array(items)] {
      return from_dense({shape, Call("from_numpy", flat).array()});
    }));
  });
  module.def("to_dense", [](nb::handle x) {
    const auto [shape, items] = work([array = to_array(x)] {
      Dense dense = to_dense(array);
      return std::pair(std::move(dense.shape), wrap(dense.items));
    });
    return nb::make_tuple(shape, from_array(items));
  });

  module.def("from_buffers", import_buffers);
  module.def("to_buffers", export_buffers);

  module.def("from_json",
             [](const nb::bytes& text, std::optional<bool> lines, nb::handle name, const BackendName& backend) {
               return from_array(work([&, view = std::string_view(text.c_str(), text.size()), label = to_text(name)] {
                 return from_json(view, {.line_delimited = lines, .name = label, .backend = backend_named(backend)});
               }));
             });
  module.def("read_json", [](nb::handle name, std::optional<bool> lines, const BackendName& backend) {
    return from_array(work([&, path = to_text(name)] {
      return from_json(read_file(path), {.line_delimited = lines, .name = path, .backend = backend_named(backend)});
    }));
  });
  module.def("to_json", [](nb::handle x, bool lines) {
    return from_text(work([&, array = to_array(x)] { return to_json(array, lines); }));
  });
}

}  // namespace serrate::python
