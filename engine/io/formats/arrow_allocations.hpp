#pragma once

#include <cstddef>
#include <cstdint>

namespace serrate::files {

/// Arrow's codecs take their working space from malloc, and when that fails they tell no size, or report damage. So
/// once one of these has been made, Arrow's calls of malloc and new pass through here. A request that fails has the
/// backends' pools emptied and is tried again. If it fails again, it is noted.
class AllocationWatch {
 public:
  AllocationWatch();

  /// The size of the last request that has failed since this was made, on any thread, or 0.
  std::size_t refused_bytes() const;

 private:
  std::int64_t earlier_refusals_;
};

}  // namespace serrate::files
