#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <type_traits>

/// Calls of Arrow that can take seconds without a look at check_interrupt(), as a codec does on one giant page.
namespace serrate::files {

/// Under way for as long as it lives.
class LongCall {
 public:
  LongCall();
  LongCall(const LongCall&) = delete;
  LongCall& operator=(const LongCall&) = delete;
  virtual ~LongCall();

  /// Whether work on that many bytes is worth a thread.
  static bool is_needed_for(std::int64_t bytes);
  static void run(const std::shared_ptr<LongCall>& call);

 private:
  virtual void work() = 0;

  std::atomic<bool> is_abandoned_ = false;
};

/// Until none is under way. A process that exits does this by itself.
void wait_for_long_calls();

/// `work()`, which handles about that many bytes. An interrupt ends this call at once, and `work` at its next
/// check_interrupt(). So it must own all that it uses, and must not wait for Tasks.
template <class Work>
auto interruptibly(std::int64_t bytes, Work work) {
  using Result = decltype(work());
  if (!LongCall::is_needed_for(bytes)) return work();
  struct Call final : LongCall {
    explicit Call(Work given) : body(std::move(given)) {}
    void work() override {
      if constexpr (std::is_void_v<Result>) {
        body();
      } else {
        result = body();
      }
    }

    Work body;
    std::conditional_t<std::is_void_v<Result>, std::nullptr_t, Result> result{};
  };
  const auto call = std::make_shared<Call>(std::move(work));
  LongCall::run(call);
  if constexpr (!std::is_void_v<Result>) return Result(std::move(call->result));
}

}  // namespace serrate::files
