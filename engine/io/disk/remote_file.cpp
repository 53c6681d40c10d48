#include "io/disk/remote_file.hpp"

#include <algorithm>
#include <stdexcept>

namespace serrate::files {
namespace {

using std::int64_t;

// A file up to this size comes with its footer, and is kept whole.
constexpr int64_t kSmallFileBytes = 64 << 10;

std::string_view bytes_from(const RemoteFile::Blocks& blocks, int64_t position) {
  const auto after = std::ranges::upper_bound(blocks, position, {}, &FetchedBytes::position);
  if (after == blocks.begin()) return {};
  const FetchedBytes& block = after[-1];
  return block.bytes.substr(std::min(position - block.position, std::ssize(block.bytes)));
}

}  // namespace

RemoteFile::RemoteFile(std::string name, int64_t size, Blocks ends, Start start)
    : name_(std::move(name)), size_(size), start_(std::move(start)) {
  kept_.push_back(hold(std::move(ends)));
}

std::function<RemoteFile::Held()> RemoteFile::fetch(std::vector<ByteRange> ranges, bool joins) {
  std::erase_if(ranges, [this](const ByteRange& range) {
    const auto has_it = [&](const Held& blocks) {
      return std::ssize(bytes_from(*blocks, range.position)) >= range.count;
    };
    return range.position < 0 || range.count <= 0 || range.count > size_ - range.position ||
           std::ranges::any_of(kept_, has_it);
  });
  if (ranges.empty()) return [] { return Held(); };
  return [this, wait = start_(ranges, joins)] { return hold(wait()); };
}

void RemoteFile::keep(std::vector<ByteRange> ranges) {
  if (Held blocks = fetch(std::move(ranges), false)()) kept_.push_back(std::move(blocks));
}

void RemoteFile::read_only_what_is_held() {
  if (size_ > kSmallFileBytes) kept_.clear();
  fetches_in_read_ = false;
}

void RemoteFile::read(int64_t position, std::span<char> out) {
  Held rest;
  while (!out.empty()) {
    const std::size_t count = held_from(position).bytes.copy(out.data(), out.size());
    if (count == 0) {
      if (!fetches_in_read_ || rest) throw std::runtime_error("a column refers to bytes outside its own");
      rest = hold(start_({{position, std::ssize(out)}}, false)());
    }
    position += static_cast<int64_t>(count);
    out = out.subspan(count);
  }
}

RemoteFile::Held RemoteFile::hold(Blocks blocks) {
  Held held = std::make_shared<const Blocks>(std::move(blocks));
  const std::scoped_lock lock(mutex_);
  std::erase_if(held_, [](const auto& earlier) { return earlier.expired(); });
  held_.push_back(held);
  return held;
}

FetchedBytes RemoteFile::held_from(int64_t position) {
  const std::scoped_lock lock(mutex_);
  for (const auto& entry : held_) {
    const Held blocks = entry.lock();
    if (const auto bytes = blocks ? bytes_from(*blocks, position) : ""; !bytes.empty())
      return {position, bytes, blocks};
  }
  return {};
}

}  // namespace serrate::files
