// Python's objects as the engine's, and back. All of this needs the GIL.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "layout/content.hpp"
#include "ops/table/object.hpp"
#include "python/work.hpp"

namespace serrate::python {

/// What an instance of Array or Record holds. Assigning a field replaces the array, so take a copy before work().
struct Handle {
  explicit Handle(Array given) : array(std::move(given)) {}
  ~Handle();
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  Array array;
};
struct ArrayHandle : Handle {
  using Handle::Handle;
};
struct RecordHandle : Handle {
  using Handle::Handle;
};

/// Set by the parts of the module that define them.
struct Types {
  nb::handle array;
  nb::handle record;
  nb::handle histogram;
};
inline Types types;

/// An item of a list or a tuple, borrowed.
inline PyObject* item_of(PyObject* sequence, Py_ssize_t index) {
  return PyList_Check(sequence) ? PyList_GetItem(sequence, index) : PyTuple_GetItem(sequence, index);
}

/// The array in an Array or Record, otherwise null.
Array* held_array(nb::handle object);

/// Whether it is an Array or a Record with attrs, a behavior or other attributes of its own.
bool has_context(nb::handle object);
/// The name of the records or lists that are the content's items, or lie inside its lists. Empty if there is none.
std::string name_within(const Content& content);
/// Whether a call on the object, or on the arrays in this list, tuple or dict, must go through
/// serrate._behaviors._dispatch.
bool needs_dispatch(nb::handle object);
/// A function of serrate._behaviors._dispatch, which carries attrs, named axes and behaviors through a call.
nb::object dispatch(const char* function);

/// Numbers and strings become literals. Other libraries' arrays on the host follow the array that they are applied to.
Object to_object(nb::handle object);
Array to_array(nb::handle object);
/// What from_iter gives.
Array from_items(nb::handle items, const std::optional<std::string>& backend);
/// Everything in it, item by item.
Value to_value(nb::handle object);
std::string to_text(nb::handle text);
std::vector<std::string> to_texts(const nb::list& texts);
std::map<std::string, Array> to_arrays(const nb::dict& named);

nb::object from_text(std::string_view text);
nb::object from_value(const Value& value);
/// A scalar is computed, and becomes a NumPy scalar, a string or None, unless it is a record.
nb::object from_array(const Array& array);
nb::object from_object(const Object& object);
nb::object from_result(const Result& result);

/// Borrows a C-contiguous NumPy array in the machine's byte order.
HostBuffer to_host_buffer(nb::handle ndarray);
/// A read-only NumPy array that shares the memory.
nb::object from_host_buffer(const HostBuffer& buffer);
void define_memory(nb::module_& module);

/// With no name, the default. Only inside work().
Backend backend_named(const std::optional<std::string>& name);

// The parts of the module.
void define_arrays(nb::module_& module);
void define_behaviors(nb::module_& module);
void define_histogram(nb::module_& module);
void define_operations(nb::module_& module);
void define_interchange(nb::module_& module);
void define_arrow(nb::module_& module);
void define_dlpack(nb::module_& module);
void define_files(nb::module_& module);
void define_explain(nb::module_& module);
void define_stream(nb::module_& module);
void define_corrections(nb::module_& module);
void define_vectors(nb::module_& module);

}  // namespace serrate::python
