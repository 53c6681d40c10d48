// Stopping work early, from another thread or a signal handler.
#pragma once

#include <memory>

namespace serrate {

/// A flag that can be set once. Copies share it.
///
///     const CancellationToken token;
///     std::jthread worker([&] {
///       const CancellationScope scope(token);
///       try {
///         materialize(result);
///       } catch (const Error& error) {  // error.kind() == ErrorKind::cancelled
///       }
///     });
///     token.cancel();
class CancellationToken {
 public:
  CancellationToken();

  /// Returns at once. Any thread may call it, and so may a signal handler.
  void cancel() const noexcept;
  bool is_cancelled() const noexcept;

  struct State;
  State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

/// Makes a token this thread's for as long as it lives, in place of any earlier one. Once the token is cancelled, the
/// thread's calls throw an Error of kind `cancelled` at their next kernel, slice of a kernel, page or row group. Arrays
/// stay usable, no output file appears, and other threads' work goes on.
class CancellationScope {
 public:
  explicit CancellationScope(CancellationToken token);
  ~CancellationScope();
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;

 private:
  CancellationToken token_;
  const CancellationToken* previous_;
};

}  // namespace serrate
