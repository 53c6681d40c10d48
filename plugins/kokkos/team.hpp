#pragma once

namespace serrate::kokkos {

/// Starts the OpenMP threads that serve this thread, of which each caller has its own, unless they are running or
/// Kokkos has no OpenMP. Throws sdk::Failure if there is no room for them, where OpenMP would end the process.
void start_team();

}  // namespace serrate::kokkos
