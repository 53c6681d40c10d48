// Fetches several ranges in one wait, with or without the plugin's download_together.
#include <cstring>
#include <vector>

#include "runtime/device/device.hpp"
#include "runtime/device/trace.hpp"

namespace serrate {
namespace {

// Beyond this, copying a range twice more takes longer than the wait that it would save.
constexpr std::size_t kMostStagedBytes = std::size_t{1} << 20;

std::size_t total_bytes(std::span<const Download> ranges) {
  std::size_t total = 0;
  for (const Download& range : ranges) total += range.bytes;
  return total;
}

}  // namespace

void Device::download_together(std::span<const Download> ranges) {
  const std::size_t total = total_bytes(ranges);
  if (total == 0) return;
  if (table_.download_together == nullptr && !is_host()) return download_through_staging(ranges);
  serrate_error error;
  error.message[0] = '\0';
  if (table_.download_together != nullptr) {
    if (is_tracing()) trace(name_, describe_download(ranges));
    check(table_.download_together(context_, ranges.data(), ranges.size(), &error), error, "a copy");
  } else {
    for (const auto& [from, to, bytes] : ranges) {
      if (bytes == 0) continue;
      if (is_tracing()) trace(name_, describe_copy(bytes, SERRATE_COPY_TO_HOST));
      check(table_.copy(context_, to, from, bytes, SERRATE_COPY_TO_HOST, &error), error, "a copy");
    }
  }
  bytes_to_host_ += static_cast<std::int64_t>(total);
  ++synchronizations_;
}

// A copy within a backend does not wait, so the small ranges are joined there and come back as one.
void Device::download_through_staging(std::span<const Download> ranges) {
  std::vector<Download> small;
  for (const Download& range : ranges) {
    if (range.bytes > kMostStagedBytes) {
      copy(range.to, range.from, range.bytes, SERRATE_COPY_TO_HOST);
    } else if (range.bytes != 0) {
      small.push_back(range);
    }
  }
  if (small.size() == 1) return copy(small[0].to, small[0].from, small[0].bytes, SERRATE_COPY_TO_HOST);
  std::vector<char> joined(total_bytes(small));
  const Memory staging = allocate(std::ssize(joined), SERRATE_UINT8);
  std::size_t start = 0;
  for (const Download& range : small) {
    copy(static_cast<char*>(staging.get()) + start, range.from, range.bytes, SERRATE_COPY_WITHIN);
    start += range.bytes;
  }
  copy(joined.data(), staging.get(), joined.size(), SERRATE_COPY_TO_HOST);
  start = 0;
  for (const Download& range : small) {
    std::memcpy(range.to, joined.data() + start, range.bytes);
    start += range.bytes;
  }
}

}  // namespace serrate
