// Decides which programs are worth compiling, and keeps their kernels for the life of the process.
#pragma once

#include <cstdint>
#include <optional>

#include "source.hpp"

namespace serrate::cuda::compiled {

enum class Policy : std::uint8_t {
  kNever,
  kHot,     ///< In the background, once a program has run often on large inputs. A failure leaves it interpreted.
  kAlways,  ///< Before a program's first run. A failure is an error.
};

/// The policy that SERRATE_CUDA_COMPILE names.
Policy chosen_policy();

struct Kernel {
  const void* function;
  Source source;
};

/// Notes that the job is about to run, and returns its kernel if that is ready.
std::optional<Kernel> find_kernel(const Job& job, Policy policy, int architecture);

}  // namespace serrate::cuda::compiled
