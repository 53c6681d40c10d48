// The engine's errors as the exceptions that an Awkward user catches.
#include <cerrno>
#include <cstring>

#include "python/work.hpp"

namespace serrate::python {
namespace {

PyObject* backend_error = nullptr;
PyObject* argument_error = nullptr;
PyObject* axis_error = nullptr;
PyObject* cancelled_error = nullptr;
PyObject* field_error = nullptr;

void set_error(PyObject* type, std::string_view message) {
  const nb::object text = nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
  if (text.is_valid()) PyErr_SetObject(type, text.ptr());
}

// Arrays whose lengths differ along an axis do have that axis.
bool is_about_an_axis(std::string_view message) {
  const auto has = [message](std::string_view words) { return message.find(words) != std::string_view::npos; };
  return has(" an axis ") || (has(": axis ") && !has("cannot broadcast"));
}

template <class... Bases>
PyObject* define_error(nb::module_& module, const std::string& name, const char* doc, Bases*... base) {
  const nb::tuple bases = nb::make_tuple(nb::handle(base)...);
  nb::object type = checked(PyErr_NewExceptionWithDoc(
      ((name == "FieldNotFoundError" ? "serrate.errors." : "serrate.") + name).c_str(), doc, bases.ptr(), nullptr));
  module.attr(name.c_str()) = type;
  return type.release().ptr();
}

PyObject* exception_for(const Error& error) {
  const std::string_view message = error.what();
  switch (error.kind()) {
    case ErrorKind::value:
      // NumPy's is both a ValueError and an IndexError.
      return is_about_an_axis(message) ? axis_error : PyExc_ValueError;
    case ErrorKind::type:
      // Awkward raises either, depending on the operation.
      return argument_error;
    case ErrorKind::index:
      return message.starts_with("no field ") ? field_error : PyExc_IndexError;
    case ErrorKind::syntax:
      return PyExc_SyntaxError;
    case ErrorKind::io:
      if (message.ends_with(std::strerror(EACCES))) return PyExc_PermissionError;
      return message.ends_with(std::strerror(ENOENT)) ? PyExc_FileNotFoundError : PyExc_OSError;
    case ErrorKind::memory:
      return PyExc_MemoryError;
    case ErrorKind::cancelled:
      return cancelled_error;
    default:
      return backend_error;
  }
}

}  // namespace

void define_errors(nb::module_& module) {
  axis_error = nb::object(nb::module_::import_("numpy.exceptions").attr("AxisError")).release().ptr();
  argument_error = define_error(module, "ArgumentError", "An operation does not apply to a type, or is called wrongly.",
                                PyExc_TypeError, PyExc_ValueError);
  backend_error = define_error(module, "BackendError", "A backend is unknown or unusable, or one of its calls failed.",
                               PyExc_RuntimeError, PyExc_ValueError);
  field_error = define_error(module, "FieldNotFoundError", "The records have no such field.", PyExc_IndexError);
  cancelled_error =
      define_error(module, "CancelledError", "The call's CancellationToken was cancelled.", PyExc_Exception);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*unused*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error&) {
      raise_current_exception();
    } catch (const std::bad_alloc&) {
      raise_current_exception();
    }
  });
}

void raise_current_exception() noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Error& error) {
    set_error(exception_for(error), error.what());
  } catch (const std::bad_alloc&) {
    PyErr_SetString(PyExc_MemoryError, "out of host memory");
  } catch (const std::length_error&) {
    PyErr_SetString(PyExc_MemoryError, "out of host memory, asking for more than 2^63 bytes");
  } catch (const std::exception& error) {
    set_error(PyExc_RuntimeError, error.what());
  }
}

void raise(PyObject* type, const std::string& message) {
  set_error(type, message);
  throw nb::python_error();
}

}  // namespace serrate::python
