#include "python/interrupt.hpp"

#include <atomic>
#include <csignal>
#include <ctime>

namespace serrate::python {
namespace {

// The handler may run on any thread and at any time, so no token that it could be using is ever freed.
std::atomic<const CancellationToken*> main_token{new CancellationToken};
std::atomic<bool> is_listening{false};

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

const CancellationToken& interrupt_token() {
  if (main_token.load()->is_cancelled()) main_token = new CancellationToken;
  return *main_token;
}

void listen_for_interrupt() noexcept {
  keep_handler();
  is_listening.store(true, std::memory_order_release);
}

void stop_listening() noexcept { is_listening.store(false, std::memory_order_release); }

void interrupt() noexcept {
  if (is_listening) main_token.load()->cancel();
}

}  // namespace serrate::python
