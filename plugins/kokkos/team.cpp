#include "team.hpp"

#include <Kokkos_Core.hpp>

#if defined(KOKKOS_ENABLE_OPENMP)
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <serrate/sdk/boundary.hpp>
#include <string>
#include <string_view>

#include "base/startable_threads.hpp"

namespace serrate::kokkos {
namespace {

using Flag = std::shared_ptr<std::atomic<bool>>;

// When other code asks for a smaller team, OpenMP ends the spare threads, and starts new ones for our next launch.
struct Member {
  ~Member() {
    if (team_is_whole) *team_is_whole = false;
  }
  Flag team_is_whole;
};
thread_local Member member;

int team_size() {
  if (Kokkos::is_initialized()) return Kokkos::OpenMP().concurrency();
  const char* setting = std::getenv("KOKKOS_NUM_THREADS");
  const int chosen = setting == nullptr ? 0 : std::atoi(setting);
  return chosen > 0 ? chosen : omp_get_max_threads();
}

// OpenMP has no call that tells it.
std::size_t team_stack_bytes() {
  for (const char* name : {"OMP_STACKSIZE", "GOMP_STACKSIZE", "KMP_STACKSIZE"}) {
    const char* setting = std::getenv(name);
    if (setting == nullptr) continue;
    char* unit = nullptr;
    const std::size_t count = std::strtoull(setting, &unit, 10);
    while (*unit == ' ') ++unit;
    const std::size_t power = *unit == '\0' ? 1 : std::string_view("bkmg").find(static_cast<char>(std::tolower(*unit)));
    if (count > 0 && power != std::string_view::npos) return count << 10 * power;
  }
  pthread_attr_t usual;
  pthread_attr_init(&usual);
  std::size_t bytes = 0;
  pthread_attr_getstacksize(&usual, &bytes);
  pthread_attr_destroy(&usual);
  return bytes;
}

}  // namespace

void start_team() {
  Flag& has_team = member.team_is_whole;
  if (!has_team) has_team = std::make_shared<std::atomic<bool>>(false);
  if (*has_team || omp_in_parallel() != 0) return;
  const int threads = team_size();
  if (const int helpers = std::min(threads, omp_get_thread_limit()) - 1; helpers > 0) {
    // Other threads may take some of the room between the trial and the start.
    const int wanted = helpers + helpers / 4 + 1;
    const std::size_t stack_bytes = team_stack_bytes();
    if (resources::startable_threads(wanted, stack_bytes) < wanted) {
      throw sdk::Failure(SERRATE_OUT_OF_MEMORY, "no room for " + std::to_string(threads) +
                                                    " OpenMP threads, asking for " +
                                                    std::to_string(wanted * stack_bytes) +
                                                    " bytes of stacks; a lower OMP_NUM_THREADS needs less");
    }
    const Flag ours = has_team;
#pragma omp parallel num_threads(threads)
    member.team_is_whole = ours;
  }
  *has_team = true;
}

}  // namespace serrate::kokkos
#else
void serrate::kokkos::start_team() {}
#endif
