// The engine's errors as the exceptions that an Awkward user catches.
#include <cerrno>
#include <cstring>

#include "work.hpp"

namespace serrate::python {
namespace {

PyObject* backend_error = nullptr;
PyObject* axis_error = nullptr;

void set_error(PyObject* type, std::string_view message) {
  const nb::object text = nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
  if (text.is_valid()) PyErr_SetObject(type, text.ptr());
}

PyObject* exception_for(const Error& error) {
  const std::string_view message = error.what();
  switch (error.kind()) {
    case ErrorKind::value:
      // NumPy's is both a ValueError and an IndexError.
      return message.find(": axis ") != std::string_view::npos ? axis_error : PyExc_ValueError;
    case ErrorKind::type:
      return PyExc_TypeError;
    case ErrorKind::index:
      return PyExc_IndexError;
    case ErrorKind::syntax:
      return PyExc_SyntaxError;
    case ErrorKind::io:
      if (message.ends_with(std::strerror(EACCES))) return PyExc_PermissionError;
      return message.ends_with(std::strerror(ENOENT)) ? PyExc_FileNotFoundError : PyExc_OSError;
    case ErrorKind::memory:
      return PyExc_MemoryError;
    default:
      return backend_error;
  }
}

}  // namespace

void define_errors(nb::module_& module) {
  axis_error = nb::object(nb::module_::import_("numpy.exceptions").attr("AxisError")).release().ptr();
  backend_error =
      checked(PyErr_NewExceptionWithDoc(
                  "serrate.BackendError", "A backend is unknown or unusable, or one of its calls failed.",
                  nb::make_tuple(nb::handle(PyExc_ValueError), nb::handle(PyExc_RuntimeError)).ptr(), nullptr))
          .release()
          .ptr();
  module.attr("BackendError") = nb::handle(backend_error);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*unused*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error&) {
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
    PyErr_NoMemory();
  } catch (const std::length_error&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    set_error(PyExc_RuntimeError, error.what());
  }
}

void raise(PyObject* type, const std::string& message) {
  set_error(type, message);
  throw nb::python_error();
}

}  // namespace serrate::python
