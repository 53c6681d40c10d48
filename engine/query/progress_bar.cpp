#include "query/progress_bar.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace serrate {
namespace {

constexpr const char* kEraseLine = "\r\033[K";
constexpr std::chrono::milliseconds kRedrawEvery(100);
constexpr int kWidestBar = 40;

std::string rounded(double count) {
  if (count < 1000) return fmt::format("{:.0f}", count);
  const char* prefix = "kMGTPE";
  for (count /= 1000; count >= 1000 && prefix[1] != '\0'; count /= 1000) ++prefix;
  return fmt::format("{:.1f}{}", count, *prefix);
}

std::string clock_time(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::ceil(std::min(seconds, 1e9)));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

int terminal_width(int descriptor) {
  constexpr int kWithoutTerminal = 140;
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kWithoutTerminal;
}

ProgressBar::~ProgressBar() { std::fputs(kEraseLine, stderr); }

void ProgressBar::show(const Progress& progress) {
  const Clock::time_point now = Clock::now();
  if (now < next_ && progress.parts_done < progress.parts) return;
  next_ = now + kRedrawEvery;
  const auto done = static_cast<double>(progress.rows_done);
  const auto all = static_cast<double>(progress.rows);
  const double share = progress.rows == 0 ? 1 : done / all;
  std::string text = fmt::format("{:3.0f}%  {} of {} rows", std::floor(100 * share), rounded(done), rounded(all));
  if (progress.rows_done > 0) {
    const double rate = done / std::chrono::duration<double>(now - start_).count();
    text += fmt::format("  {} rows/s  {} left", rounded(rate), clock_time((all - done) / rate));
  }
  // A line that wraps cannot be erased.
  constexpr int kLongestText = 60;
  const int columns = terminal_width(STDERR_FILENO) - 1;
  const int width = std::clamp(columns - kLongestText, 0, kWidestBar);
  text.resize(std::min<std::size_t>(text.size(), columns - width));
  std::string bar;
  for (int cell = 0; cell < width; ++cell) bar += cell + 1 <= share * width ? "█" : "░";
  std::fputs((kEraseLine + bar + text).c_str(), stderr);
}

}  // namespace serrate
