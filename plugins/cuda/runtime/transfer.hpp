// Copies between the host and a device, in the order of the context's stream.
#pragma once

#include <cstddef>
#include <span>

#include "runtime/context.hpp"

namespace serrate::cuda {

/// The source may be reused on return.
void upload(Context& context, void* to, const void* from, std::size_t bytes);
/// The bytes have arrived on return.
void download(Context& context, void* to, const void* from, std::size_t bytes);
/// The same for several ranges, of which only the first to arrive waits for the queued work.
void download_together(Context& context, std::span<const serrate_download> ranges);
void copy_within(const Context& context, void* to, const void* from, std::size_t bytes);

/// A download of at most kMailboxBytes that does not wait for the work queued after it.
class Readback {
 public:
  Readback(Context& context, const void* from, std::size_t bytes);
  void wait_into(void* to) const;

 private:
  PinnedPool::Loan mailbox_;
  std::size_t bytes_;
};

}  // namespace serrate::cuda
