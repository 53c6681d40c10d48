#include "io/arrow/library/formats.hpp"

#include <arrow/memory_pool.h>

#include <cstdlib>

#include "base/tasks.hpp"

namespace serrate::files {
namespace {

// Columns may still be decoding ahead at exit, and must be done before Arrow's memory pool is destroyed. Handlers run
// in reverse order, so that pool is made first.
[[maybe_unused]] const bool waits_at_exit = arrow::default_memory_pool() != nullptr && std::atexit(wait_for_tasks) == 0;

}  // namespace

constinit const Formats serrate_arrow_formats{open_parquet, open_arrow_ipc, create_parquet, create_arrow_ipc};

}  // namespace serrate::files
