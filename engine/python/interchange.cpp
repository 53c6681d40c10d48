// Arrays from and to lists, NumPy's memory, Awkward's buffers and JSON.
#include <cstring>
#include <serrate/io.hpp>
#include <serrate/operations.hpp>

#include "io/dataset/file_kind.hpp"
#include "io/dataset/read_file.hpp"
#include "ops/call.hpp"
#include "python/convert.hpp"
#include "python/dense.hpp"
#include "python/settings.hpp"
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

JsonSpellings json_spellings(const nb::dict& given) {
  JsonSpellings spellings;
  read_setting(given, "nan_string", spellings.nan_string);
  read_setting(given, "posinf_string", spellings.posinf_string);
  read_setting(given, "neginf_string", spellings.neginf_string);
  read_setting(given, "complex_record_fields", spellings.complex_record_fields);
  return spellings;
}

// From the file of that name, if there is no text.
nb::object read_json(const std::optional<nb::bytes>& text, nb::handle name, const nb::dict& given,
                     const BackendName& backend) {
  JsonOptions options{.name = to_text(name), .spellings = json_spellings(given)};
  read_setting(given, "line_delimited", options.line_delimited);
  read_setting(given, "schema", options.schema);
  const auto view = text ? std::string_view(text->c_str(), text->size()) : std::string_view();
  return from_array(work([&] {
    JsonOptions placed = options;
    placed.backend = backend_named(backend);
    // Before a large file is read in vain.
    if (!text) refuse_what_is_not_json(read_file(options.name, kTellingBytes), options.name);
    return text ? from_json(view, placed) : from_json(read_file(options.name), placed);
  }));
}

std::function<Value(const Value&)> converter_for(nb::handle function) {
  if (function.is_none()) return {};
  return [held = share(nb::borrow(function))](const Value& value) {
    Value converted;
    call_back([&] {
      const nb::object call =
          nb::module_::import_("functools").attr("partial")(nb::handle(held.get()), from_value(value));
      converted = to_value(call_patiently(call));
    });
    return converted;
  };
}

}  // namespace

JsonWriteOptions json_write_options(const nb::dict& given) {
  JsonWriteOptions options{.spellings = json_spellings(given),
                           .convert_bytes = converter_for(given["convert_bytes"]),
                           .convert_other = converter_for(given["convert_other"])};
  read_setting(given, "line_end", options.line_end);
  read_setting(given, "num_indent_spaces", options.num_indent_spaces);
  read_setting(given, "num_readability_spaces", options.num_readability_spaces);
  return options;
}

void define_interchange(nb::module_& module) {
  module.def(
      "from_list", [](nb::handle items, const BackendName& backend) { return from_array(from_items(items, backend)); },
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

  module.def("read_json", read_json, nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("to_json", [](nb::handle x, const nb::dict& given) {
    return from_text(
        work([array = to_array(x), options = json_write_options(given)] { return to_json(array, options); }));
  });
}

}  // namespace serrate::python
