#include "runtime/plan/profile.hpp"

#include <fmt/format.h>

#include <atomic>
#include <mutex>

#include "base/table.hpp"
#include "base/text.hpp"
#include "runtime/device/device.hpp"

namespace serrate {
namespace {

// Enough to recognise a line, and to keep the table within a terminal.
constexpr std::size_t kMostSourceBytes = 60;

std::mutex mutex;
std::vector<Profile*> open_profiles;
std::atomic<bool> is_open{false};

std::string shortened(const std::string& source) {
  std::string text = source.substr(std::min(source.find_first_not_of(" \t"), source.size()));
  if (text.size() <= kMostSourceBytes) return printable(text);
  std::size_t end = kMostSourceBytes;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return printable(text.substr(0, end)) + "...";
}

}  // namespace

Profile::Profile() {
  const std::scoped_lock lock(mutex);
  open_profiles.push_back(this);
  is_open = true;
}

Profile::~Profile() {
  const std::scoped_lock lock(mutex);
  std::erase(open_profiles, this);
  is_open = !open_profiles.empty();
}

bool Profile::is_any_open() { return is_open; }

std::vector<LineCost> Profile::lines() const {
  const std::scoped_lock lock(mutex);
  std::vector<LineCost> all;
  all.reserve(lines_.size());
  for (const auto& [place, cost] : lines_) all.push_back(cost);
  return all;
}

Meter::Meter(const Origin& origin) : is_on_(Profile::is_any_open()) {
  if (!is_on_) return;
  origin_ = origin;
  start_ = std::chrono::steady_clock::now();
}

void Meter::note_launch(Device& device, const char* kernel) {
  if (!is_on_) return;
  ++cost_.launches[kernel];
  device.wait_uncounted();
}

Origin Meter::discard() {
  is_on_ = false;
  return origin_;
}

Meter::~Meter() {
  if (!is_on_) return;
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  const bool is_notable = !cost_.launches.empty() || cost_.bytes_loaded != 0 || cost_.bytes_allocated != 0;
  const SourceLine own = origin_.line ? *origin_.line : SourceLine();
  const std::scoped_lock lock(mutex);
  for (Profile* profile : open_profiles) {
    if (!is_notable && !profile->lines_.contains({own.file, own.number})) continue;
    const auto entry = [profile](const SourceLine& line) -> LineCost& {
      return profile->lines_.try_emplace({line.file, line.number}, LineCost{line}).first->second;
    };
    LineCost& total = entry(own);
    for (const auto& [kernel, count] : cost_.launches) total.launches[kernel] += count;
    total.bytes_loaded += cost_.bytes_loaded;
    total.bytes_allocated += cost_.bytes_allocated;
    total.seconds += seconds;
    for (const Origin& part : fused_) {
      if (part.line && &entry(*part.line) != &total) entry(*part.line).fused_into.insert(place_of(own));
    }
  }
}

std::string place_of(const SourceLine& line) {
  if (line.file.empty()) return "elsewhere";
  return fmt::format("{}:{}", printable(line.file.substr(line.file.rfind('/') + 1)), line.number);
}

std::string to_string(const std::vector<LineCost>& lines) {
  const auto size = [](std::int64_t bytes) { return bytes == 0 ? "" : byte_size(static_cast<double>(bytes)); };
  Table table{{"line", "kernels", "loaded", "allocated", "time", "source"}};
  for (const LineCost& cost : lines) {
    std::vector<std::string> kernels;
    for (const auto& [kernel, count] : cost.launches) kernels.push_back(fmt::format("{} {}", count, kernel));
    if (kernels.empty() && !cost.fused_into.empty()) {
      const std::size_t others = cost.fused_into.size() - 1;
      kernels.push_back("in " + *cost.fused_into.begin() + (others == 0 ? "" : fmt::format(" and {} more", others)));
    }
    table.push_back({place_of(cost.line), fmt::to_string(fmt::join(kernels, ", ")), size(cost.bytes_loaded),
                     size(cost.bytes_allocated), cost.seconds == 0 ? "" : fmt::format("{:.2f} ms", cost.seconds * 1e3),
                     shortened(cost.line.text)});
  }
  return aligned(table);
}

}  // namespace serrate
