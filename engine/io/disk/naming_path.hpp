#pragma once

#include <new>
#include <serrate/error.hpp>
#include <string>
#include <typeinfo>

#include "allocation/make_room.hpp"
#include "allocation/reserve.hpp"

namespace serrate::files {

/// Runs `work`, reporting a failure as "cannot VERB PATH: reason".
template <class Work>
auto naming_path(const char* verb, const std::string& path, const Work& work) {
  const auto prefix = [&] { return std::string("cannot ") + verb + " \"" + path + "\": "; };
  try {
    require_heap_room();
    return work();
  } catch (const Error& error) {
    // Arrow's own allocations do not empty the pools, and a write cannot be repeated here.
    if (error.kind() == ErrorKind::memory) make_room();
    throw Error(error.kind(), prefix() + error.what());
  } catch (const std::bad_alloc& error) {
    make_room();
    const bool says_more = typeid(error) != typeid(std::bad_alloc);
    throw Error(ErrorKind::memory, prefix() + (says_more ? error.what() : "out of memory"));
  } catch (const std::exception& error) {
    throw Error(ErrorKind::io, prefix() + error.what());
  }
}

}  // namespace serrate::files
