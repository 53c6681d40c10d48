// The driver stages pageable memory on one core, far below the speed of the bus. Here several threads do it, each
// filling one pinned buffer while its other one is in flight.
#include "runtime/transfer.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <future>
#include <utility>
#include <vector>

#include "base/resources.hpp"
#include "runtime/tuning.hpp"

namespace serrate::cuda {
namespace {

void queue_copy(const Context& context, void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  check(cudaMemcpyAsync(to, from, bytes, kind, context.stream()), "copy memory");
}

void mark(const Context& context, const PinnedBuffer& buffer) {
  check(cudaEventRecord(buffer.done.get(), context.stream()), "record an event");
}

void wait_for(const PinnedBuffer& buffer) { check(cudaEventSynchronize(buffer.done.get()), "finish the GPU's work"); }

bool is_pageable(const void* memory) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, memory), "inspect host memory");
  return attributes.type == cudaMemoryTypeUnregistered;
}

struct Piece {
  std::size_t start = 0;
  std::size_t bytes = 0;
};

// Deals out a transfer to threads. An empty piece means that none is left.
class Pieces {
 public:
  explicit Pieces(std::size_t bytes) : bytes_(bytes) {}

  Piece next() {
    const std::size_t start = std::min(taken_.fetch_add(kStageBytes), bytes_);
    return {start, std::min(kStageBytes, bytes_ - start)};
  }

 private:
  std::size_t bytes_;
  std::atomic<std::size_t> taken_{0};
};

// Calls work(pieces, buffer, other buffer) on a few threads, this one among them.
template <class Work>
void share_out(Context& context, std::size_t bytes, const Work& work) {
  Pieces pieces(bytes);
  const auto run = [&] {
    const DeviceScope scope(context.device());
    const std::array buffers{context.stages().borrow(), context.stages().borrow()};
    work(pieces, buffers[0].get(), buffers[1].get());
  };
  static const int allowed = std::min<int>(kMostCopyThreads, resources::default_threads());
  const auto threads = std::min<std::size_t>(allowed, bytes / (2 * kStageBytes));
  std::vector<std::future<void>> helpers;
  // Deferred only if the system has no thread to give.
  for (std::size_t k = 1; k < threads && resources::affordable_threads() > 0; ++k)
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, run));
  run();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace

void upload(Context& context, void* to, const void* from, std::size_t bytes) {
  const bool pageable = is_pageable(from);
  if (!pageable || bytes < kLeastStagedUploadBytes) {
    queue_copy(context, to, from, bytes, cudaMemcpyHostToDevice);
    // The driver has read pageable memory by now, but reads pinned memory in its own time.
    if (!pageable) context.synchronize();
    return;
  }
  share_out(context, bytes, [&](Pieces& pieces, PinnedBuffer* buffer, PinnedBuffer* other) {
    for (Piece piece = pieces.next(); piece.bytes != 0; piece = pieces.next()) {
      wait_for(*buffer);
      std::memcpy(buffer->memory.get(), static_cast<const char*>(from) + piece.start, piece.bytes);
      queue_copy(context, static_cast<char*>(to) + piece.start, buffer->memory.get(), piece.bytes,
                 cudaMemcpyHostToDevice);
      mark(context, *buffer);
      std::swap(buffer, other);
    }
  });
}

void download(Context& context, void* to, const void* from, std::size_t bytes) {
  if (bytes <= kMailboxBytes) return Readback(context, from, bytes).wait_into(to);
  if (bytes < kLeastStagedBytes || !is_pageable(to)) {
    queue_copy(context, to, from, bytes, cudaMemcpyDeviceToHost);
    return context.synchronize();
  }
  share_out(context, bytes, [&](Pieces& pieces, PinnedBuffer* buffer, PinnedBuffer* other) {
    Piece arriving;
    do {
      const Piece piece = pieces.next();
      if (piece.bytes != 0) {
        queue_copy(context, buffer->memory.get(), static_cast<const char*>(from) + piece.start, piece.bytes,
                   cudaMemcpyDeviceToHost);
        mark(context, *buffer);
      }
      if (arriving.bytes != 0) {
        wait_for(*other);
        std::memcpy(static_cast<char*>(to) + arriving.start, other->memory.get(), arriving.bytes);
      }
      arriving = piece;
      std::swap(buffer, other);
    } while (arriving.bytes != 0);
  });
}

void download_together(Context& context, std::span<const serrate_download> ranges) {
  std::vector<serrate_download> staged;
  std::vector<serrate_download> others;
  std::size_t bytes = 0;
  for (const serrate_download& range : ranges) {
    if (range.bytes == 0) continue;
    const bool fits = bytes + range.bytes <= kStageBytes;
    (fits ? staged : others).push_back(range);
    if (fits) bytes += range.bytes;
  }
  if (!staged.empty()) {
    const PinnedPool::Loan buffer = (bytes <= kMailboxBytes ? context.mailboxes() : context.stages()).borrow();
    char* next = static_cast<char*>(buffer->memory.get());
    for (serrate_download& range : staged) {
      queue_copy(context, next, range.from, range.bytes, cudaMemcpyDeviceToHost);
      range.from = std::exchange(next, next + range.bytes);
    }
    mark(context, *buffer);
    wait_for(*buffer);
    for (const serrate_download& range : staged) std::memcpy(range.to, range.from, range.bytes);
  }
  for (const serrate_download& range : others) download(context, range.to, range.from, range.bytes);
}

void copy_within(const Context& context, void* to, const void* from, std::size_t bytes) {
  queue_copy(context, to, from, bytes, cudaMemcpyDeviceToDevice);
}

Readback::Readback(Context& context, const void* from, std::size_t bytes)
    : mailbox_(context.mailboxes().borrow()), bytes_(bytes) {
  queue_copy(context, mailbox_->memory.get(), from, bytes, cudaMemcpyDeviceToHost);
  mark(context, *mailbox_);
}

void Readback::wait_into(void* to) const {
  wait_for(*mailbox_);
  std::memcpy(to, mailbox_->memory.get(), bytes_);
}

}  // namespace serrate::cuda
