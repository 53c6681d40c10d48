#include "python/work.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <list>
#include <serrate/backend.hpp>
#include <thread>

#include "base/tasks.hpp"
#include "python/explain.hpp"
#include "python/interrupt.hpp"

namespace serrate::python {
namespace {

constexpr std::chrono::microseconds kPollPeriod{200};
// How long an ending process waits for its daemon threads to leave the engine.
constexpr std::chrono::seconds kExitPatience{5};
constexpr std::chrono::milliseconds kTimeToCancel{300};

// How many threads are running the engine, and how many have called back from it and so may hold its locks.
std::atomic<int> threads_working{0};
std::atomic<int> callbacks_open{0};
bool is_forked = false;
bool stranded = false;

struct ThreadState {
  /// Whether Python runs its signal handlers here.
  bool is_main = syscall(SYS_gettid) == getpid();  // glibc 2.28 has no gettid().
  bool is_working = false;
  int callbacks_open = 0;
};
thread_local ThreadState this_thread;

// The methods `get` of two context variables.
nb::handle get_default_backend;
nb::handle get_token;

// For all threads but the main one, which is the only one that Ctrl-C stops. Never destroyed.
const CancellationToken& exit_token = *new CancellationToken;

// A call within a cancellation_scope. The GIL guards the list.
struct ScopedCall {
  PyObject* users_token;
  CancellationToken token;
};
std::list<ScopedCall>& scoped_calls = *new std::list<ScopedCall>;

struct Release {
  void (*release)(void*);
  void* object;
  Release* next;
};
std::atomic<Release*> pending_releases{nullptr};

int run_releases(void* /*unused*/) {
  const nb::error_scope keep;
  for (Release* entry = pending_releases.exchange(nullptr); entry != nullptr;) {
    entry->release(entry->object);
    delete std::exchange(entry, entry->next);
  }
  return 0;
}

// Once the interpreter is ending, it ends a thread that asks for the GIL by unwinding its stack, which would abort in a
// destructor. This stops the thread where it is instead.
template <class Body>
[[gnu::noinline]] void or_stop_for_good(const Body& body) {
  struct Guard {
    bool returned = false;
    ~Guard() {
      while (!returned) pause();
    }
  } guard;
  body();
  guard.returned = true;
}

// These two are called with the GIL and without it, in turn.
void enter_engine(ThreadState& thread) {
  if (thread.is_main) listen_for_interrupt();
  thread.is_working = true;
  ++threads_working;
}

void leave_engine(ThreadState& thread) {
  if (thread.is_main) stop_listening();
  thread.is_working = false;
  --threads_working;
}

class Working {
 public:
  Working() : thread_(this_thread) {
    enter_engine(thread_);
    state_ = PyEval_SaveThread();
  }
  ~Working() {
    leave_engine(thread_);
    or_stop_for_good([this] { PyEval_RestoreThread(state_); });
    if (pending_releases.load(std::memory_order_relaxed) != nullptr) run_releases(nullptr);
  }
  Working(const Working&) = delete;
  Working& operator=(const Working&) = delete;

 private:
  ThreadState& thread_;
  PyThreadState* state_;
};

class CallingBack {
 public:
  CallingBack() : was_working_(this_thread.is_working) {
    if (Py_IsInitialized() == 0) throw Error(ErrorKind::backend, "Python is ending");
    ++callbacks_open;
    ++this_thread.callbacks_open;
    if (was_working_) leave_engine(this_thread);
    or_stop_for_good([this] { state_ = PyGILState_Ensure(); });
  }
  ~CallingBack() {
    if (was_working_) enter_engine(this_thread);
    --this_thread.callbacks_open;
    --callbacks_open;
    PyGILState_Release(state_);
  }
  CallingBack(const CallingBack&) = delete;
  CallingBack& operator=(const CallingBack&) = delete;

 private:
  bool was_working_;
  PyGILState_STATE state_{};
};

bool has_gil() {
#if PY_VERSION_HEX >= 0x030C0000
  // The stable ABI has no PyGILState_Check. From 3.12, a thread has a current state only while it has the GIL.
  return PyThreadState_GetDict() != nullptr;
#else
  return PyGILState_Check() != 0;
#endif
}

bool others_call_back() { return callbacks_open > this_thread.callbacks_open; }

// With the GIL held no thread can enter the engine, so waiting leaves all its locks free. A thread that has called back
// cannot be waited for, since it needs the GIL.
void before_fork() {
  if (Py_IsInitialized() == 0 || !has_gil()) return;
  while (threads_working > 0 && !others_call_back()) std::this_thread::sleep_for(kPollPeriod);
  if (threads_working == 0) wait_for_tasks();
}

void in_forked_child() {
  is_forked = true;
  stranded = stranded || threads_working > 0 || others_call_back();
  threads_working = 0;
  this_thread.is_main = true;
  stop_listening();
}

// The plugins' static objects are about to be destroyed.
void at_exit() {
  if (threads_working == 0 && callbacks_open == 0) return;
  exit_token.cancel();
  for (const ScopedCall& call : scoped_calls) call.token.cancel();
  // A thread that has called back is stopped for good, and cannot wait for the parts of its stream.
  if (callbacks_open > 0) std::this_thread::sleep_for(kTimeToCancel);
  const auto deadline = std::chrono::steady_clock::now() + kExitPatience;
  while (threads_working > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(kPollPeriod);
}

// Null if the context variable is not set.
nb::object value_of(nb::handle get) {
  nb::object value = get(nb::none());
  return value.is_none() ? nb::object() : std::move(value);
}

Device* chosen_device() {
  const nb::object capsule = value_of(get_default_backend);
  return capsule ? static_cast<Device*>(nb::borrow<nb::capsule>(capsule).data()) : nullptr;
}

// The engine's token for one call. Ctrl-C cancels it on the main thread, Python's exit on the others, and the user's
// token, if there is one, on any.
class CallToken {
 public:
  explicit CallToken(nb::handle users_token) : token_(this_thread.is_main ? &interrupt_token() : &exit_token) {
    if (!users_token) return;
    entry_ = scoped_calls.insert(scoped_calls.end(),
                                 {users_token.ptr(), this_thread.is_main ? *token_ : CancellationToken()});
    token_ = &(*entry_)->token;
  }
  ~CallToken() {
    if (entry_) scoped_calls.erase(*entry_);
  }
  CallToken(const CallToken&) = delete;
  CallToken& operator=(const CallToken&) = delete;

  const CancellationToken& get() const { return *token_; }

 private:
  const CancellationToken* token_;
  std::optional<std::list<ScopedCall>::iterator> entry_;
};

void cancel_calls(nb::handle users_token) {
  for (const ScopedCall& call : scoped_calls) {
    if (call.users_token == users_token.ptr()) call.token.cancel();
  }
}

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

void start_work(nb::module_& module) {
  const nb::object variable = nb::module_::import_("contextvars").attr("ContextVar");
  module.attr("default_backend") = variable("serrate.default_backend");
  module.attr("cancellation_token") = variable("serrate.cancellation_token");
  get_default_backend = nb::getattr(module.attr("default_backend"), "get").release();
  get_token = nb::getattr(module.attr("cancellation_token"), "get").release();
  module.def("cancel_calls", cancel_calls);
  module.def("backend_token",
             [](const char* name) { return nb::capsule(work([name] { return &Backend(name).device(); })); });
  pthread_atfork(before_fork, nullptr, in_forked_child);
  Py_AtExit(at_exit);
}

// A hook that is installed later runs earlier.
void wait_before_fork() { pthread_atfork(before_fork, nullptr, nullptr); }

void run_work(void (*body)(const void*), const void* closure) {
  if (stranded) {
    throw Error(ErrorKind::backend,
                "this process was forked while another thread was inside Serrate; start it with the \"spawn\" method");
  }
  const LineScope line(calling_line());
  std::optional<DefaultBackend> scope;
  if (Device* device = chosen_device()) scope.emplace(Backend(*device));
  const nb::object users_token = value_of(get_token);
  while (true) {
    check_signals();
    const CallToken token(users_token);
    if (users_token && users_token.attr("_is_cancelled").is(Py_True)) throw Error(ErrorKind::cancelled, "cancelled");
    try {
      const CancellationScope cancellable(token.get());
      const Working working;
      return body(closure);
    } catch (const Error& error) {
      if (token.get().is_cancelled() && this_thread.is_main) continue;
      if (!is_forked || error.kind() != ErrorKind::backend) throw;
      throw Error(error.kind(), std::string(error.what()) +
                                    " (this process was forked, and a device that its parent used needs \"spawn\")");
    }
  }
}

void run_in_python(void (*body)(const void*), const void* closure) {
  bool is_interrupted = false;
  try {
    const CallingBack calling_back;
    try {
      check_signals();
      body(closure);
    } catch (const nb::python_error& error) {
      is_interrupted = error.matches(PyExc_KeyboardInterrupt);
      throw;
    }
  } catch (const nb::python_error&) {
    // On its way out, the engine may wait for kernels on other threads.
    if (is_interrupted && this_thread.is_main) interrupt();
    throw;
  }
}

nb::object call_patiently(nb::handle function) {
  PyObject* result = nullptr;
  or_stop_for_good([&] { result = PyObject_CallNoArgs(function.ptr()); });
  return checked(result);
}

void release_with_gil(void (*release)(void*), void* object) noexcept {
  if (Py_IsInitialized() == 0) return;
  if (has_gil()) return release(object);
  auto* entry = new (std::nothrow) Release{release, object, pending_releases};
  if (entry == nullptr) return;
  Release* earlier = entry->next;
  while (!pending_releases.compare_exchange_weak(earlier, entry)) entry->next = earlier;
  // A working thread sees to it when it returns.
  if (!this_thread.is_working) Py_AddPendingCall(run_releases, nullptr);
}

void release_pending() { run_releases(nullptr); }

std::shared_ptr<PyObject> share(nb::object object) {
  return {object.release().ptr(), [](PyObject* held) {
            release_with_gil([](void* spent) { Py_DecRef(static_cast<PyObject*>(spent)); }, held);
          }};
}

bool is_stranded() noexcept { return stranded; }

}  // namespace serrate::python
