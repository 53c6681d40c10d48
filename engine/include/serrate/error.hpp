#pragma once

#include <stdexcept>
#include <string>

namespace serrate {

enum class ErrorKind {
  value,      ///< The data or an argument has the right type and a wrong value.
  type,       ///< The operation does not apply to this type.
  index,      ///< A position, field or axis does not exist.
  syntax,     ///< A query does not parse.
  io,         ///< A file cannot be read or written.
  memory,     ///< The host or a device is out of memory.
  backend,    ///< A backend is unknown or unusable, or one of its calls failed.
  cancelled,  ///< The thread's CancellationToken was cancelled.
};

/// Every failure that Serrate reports. An exception thrown by a user's generator passes through unchanged.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace serrate
