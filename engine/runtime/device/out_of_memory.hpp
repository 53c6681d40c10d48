#pragma once

#include <new>
#include <serrate/error.hpp>

#include "runtime/device/running.hpp"

namespace serrate {

/// Runs `work`. If memory runs out, has every backend return what its pool holds, and runs it once more.
template <class Work>
auto with_all_memory(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::memory) throw;
  } catch (const std::bad_alloc&) {
  }
  empty_pools();
  return work();
}

}  // namespace serrate
