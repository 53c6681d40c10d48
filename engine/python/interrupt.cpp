#include "python/interrupt.hpp"

#include <sched.h>

#include <atomic>
#include <csignal>
#include <ctime>

#include "runtime/device/running.hpp"

namespace serrate::python {
namespace {

// The handler may run on any thread, at any point of the main thread's call.
enum class Listening { no, yes, cancelling, cancelled };
std::atomic<Listening> listening{Listening::no};
std::atomic<unsigned> epoch{0};

// The handler that ours replaced last, and the one that it replaced first.
struct sigaction latest_handler {};
struct sigaction first_handler {};
std::atomic<bool> is_handling{false};

void pass_on(const struct sigaction& handler, int signal, siginfo_t* info, void* context) {
  if ((handler.sa_flags & SA_SIGINFO) != 0) return handler.sa_sigaction(signal, info, context);
  handler.sa_handler(signal);
}

void on_interrupt(int signal, siginfo_t* info, void* context) {
  // A library may have put its handler over ours and call ours in turn.
  if (is_handling.exchange(true)) return pass_on(first_handler, signal, info, context);
  pass_on(latest_handler, signal, info, context);
  is_handling = false;
  interrupt();
}

// signal.signal() replaces our handler, as a notebook's kernel does for each cell. Looking takes a system call, so it
// is done at most once in a tick of the coarse clock, a few milliseconds.
void keep_handler() {
  static timespec last{};
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  if (now.tv_nsec == last.tv_nsec && now.tv_sec == last.tv_sec) return;
  last = now;

  struct sigaction handler {};
  sigaction(SIGINT, nullptr, &handler);
  if (handler.sa_handler == SIG_DFL || handler.sa_handler == SIG_IGN || handler.sa_sigaction == on_interrupt) return;
  if (first_handler.sa_handler == nullptr) first_handler = handler;
  latest_handler = handler;
  handler.sa_sigaction = on_interrupt;
  handler.sa_flags |= SA_SIGINFO;
  sigaction(SIGINT, &handler, nullptr);
}

}  // namespace

void listen_for_interrupt() noexcept {
  keep_handler();
  listening.store(Listening::yes, std::memory_order_release);
}

void interrupt() noexcept {
  Listening expected = Listening::yes;
  if (!listening.compare_exchange_strong(expected, Listening::cancelling)) return;
  ++epoch;
  set_cancelled(true);
  listening = Listening::cancelled;
}

void stop_listening() noexcept {
  Listening found = Listening::yes;
  if (listening.compare_exchange_strong(found, Listening::no) || found == Listening::no) return;
  while (listening == Listening::cancelling) sched_yield();
  forget_interrupt();
}

unsigned interrupt_epoch() noexcept { return epoch; }

void forget_interrupt() noexcept {
  if (epoch % 2 != 0) {
    set_cancelled(false);
    ++epoch;
  }
  listening = Listening::no;
}

}  // namespace serrate::python
