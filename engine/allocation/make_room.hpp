#pragma once

/// Has every backend return what its pool holds. It allocates nothing. Null in a process without the engine.
extern "C" [[gnu::weak, gnu::visibility("default")]] void serrate_trim_pools() noexcept;

namespace serrate {

/// For when memory has run out, before trying once more.
[[gnu::visibility("hidden")]] inline void make_room() noexcept {
  // A plugin may be holding its pool's lock.
#if !defined(SERRATE_IN_PLUGIN)
  if (serrate_trim_pools != nullptr) serrate_trim_pools();
#endif
}

/// `attempt()`, and if that gives null or false, the same again after make_room().
template <class Attempt>
auto with_room(const Attempt& attempt) {
  if (auto result = attempt()) return result;
  make_room();
  return attempt();
}

}  // namespace serrate
