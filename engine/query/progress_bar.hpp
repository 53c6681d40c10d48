#pragma once

#include <chrono>
#include <serrate/stream.hpp>

namespace serrate {

/// The columns of the terminal on that descriptor, or a guess.
int terminal_width(int descriptor);

/// One line on standard error, which must be a terminal. It is erased at the end.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(const Progress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
  Clock::time_point next_ = start_;
};

}  // namespace serrate
