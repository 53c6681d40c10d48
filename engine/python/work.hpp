// Passing between Python and the engine: the GIL, Ctrl-C, fork and exit.
//
// No thread holds the GIL and a lock of the engine's at once while it waits for the other: the engine runs only inside
// work(), which releases the GIL, and comes back to Python only through call_back().
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <optional>
#include <serrate/error.hpp>
#include <type_traits>

namespace serrate::python {

namespace nb = nanobind;

/// Installs the hooks, and gives the module the context variable that holds the default backend.
void start_work(nb::module_& module);

void run_work(void (*body)(const void*), const void* closure);
void run_in_python(void (*body)(const void*), const void* closure);

template <class Body>
void invoke_closure(const void* body) {
  (*static_cast<const Body*>(body))();
}

/// Runs the body without the GIL, on the default backend of the current context. Ctrl-C cancels it on the main thread,
/// and it runs again if no signal handler raises.
template <class Body>
auto work(const Body& body) {
  using Result = decltype(body());
  if constexpr (std::is_void_v<Result>) {
    run_work(invoke_closure<Body>, &body);
  } else {
    std::optional<Result> result;
    work([&] { result.emplace(body()); });
    return Result(std::move(*result));  // NOLINT(bugprone-unchecked-optional-access)
  }
}

/// Runs the body with the GIL, from any thread that lacks it.
template <class Body>
void call_back(const Body& body) {
  run_in_python(invoke_closure<Body>, &body);
}

/// Calls `function()` inside call_back(). If the interpreter ends meanwhile, this thread stops for good.
nb::object call_patiently(nb::handle function);

/// Calls release(object) with the GIL: now if this thread has it, otherwise soon. Never waits, and does nothing once
/// the interpreter has ended.
void release_with_gil(void (*release)(void*), void* object) noexcept;

/// Makes the releases that wait, for callbacks that come often during one long call. Needs the GIL.
void release_pending();

/// A reference that any thread may drop.
std::shared_ptr<PyObject> share(nb::object object);

/// Has fork() wait for the engine's threads ahead of the hooks that are installed by now. Call it after loading a
/// library whose own hook takes locks that those threads need, as an allocator's does.
void wait_before_fork();

/// Whether the engine's locks may be held by threads that a fork left behind.
bool is_stranded() noexcept;

/// Gives the module its exception classes, and makes its functions raise them.
void define_errors(nb::module_& module);
/// Inside a catch block, sets Python's error.
void raise_current_exception() noexcept;

/// For a C slot: the body's result, or `failed` with Python's error set.
template <class Body, class Result = std::invoke_result_t<Body>>
Result guarded(const Body& body, Result failed = {}) {
  try {
    return body();
  } catch (const std::exception&) {
    raise_current_exception();
    return failed;
  }
}

/// Takes a new reference from Python's C API, or throws its error.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

[[noreturn]] void raise(PyObject* type, const std::string& message);

}  // namespace serrate::python
