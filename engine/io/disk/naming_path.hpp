#pragma once

#include <new>
#include <serrate/error.hpp>
#include <string>

#include "base/cancellation.hpp"

namespace serrate::files {

/// Runs `work`, reporting a failure as "cannot VERB PATH: reason".
template <class Work>
auto naming_path(const char* verb, const std::string& path, const Work& work) {
  const auto failure = [&](ErrorKind kind, const char* reason) {
    // Arrow passes a cancellation on as one of its own errors.
    check_cancelled();
    return Error(kind, std::string("cannot ") + verb + " \"" + path + "\": " + reason);
  };
  try {
    return work();
  } catch (const Error& error) {
    throw failure(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    throw failure(ErrorKind::memory, "out of host memory");
  } catch (const std::exception& error) {
    throw failure(ErrorKind::io, error.what());
  }
}

}  // namespace serrate::files
