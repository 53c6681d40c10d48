// Decides which programs are worth compiling, and keeps their kernels for the life of the process.
#pragma once

#include <optional>

#include "compiled/source.hpp"
#include "runtime/context.hpp"

namespace serrate::cuda::compiled {

struct Kernel {
  const void* function;
  Source source;
};

/// Names the compiler and its file, after trying it on an empty program. Throws with the reason if nothing would be
/// compiled.
std::string try_compiler(int architecture);

/// For a new context. Until this is called, nothing is read from the cache on disk.
void load_recent_kernels(const Context& context);

/// Notes that the job is about to run, and returns its kernel if that is ready.
std::optional<Kernel> find_kernel(const Context& context, const Job& job);

}  // namespace serrate::cuda::compiled
