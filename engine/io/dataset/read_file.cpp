#include "io/dataset/read_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <serrate/error.hpp>

#include "base/cancellation.hpp"
#include "base/text.hpp"

namespace serrate {
namespace {

[[noreturn]] void fail(std::string_view name) {
  const int number = errno;
  throw Error(ErrorKind::io, fmt::format("cannot read {}: {}", printable(name), std::strerror(number)));
}

std::string read_all(int descriptor, std::string_view name, std::size_t most) {
  std::string text;
  if (struct stat status{}; ::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
    text.reserve(std::min<std::size_t>(status.st_size, most));
  }
  std::string block(std::min<std::size_t>(most, 1 << 16), '\0');
  while (text.size() < most) {
    check_cancelled();
    const ssize_t count = ::read(descriptor, block.data(), std::min(block.size(), most - text.size()));
    if (count == 0) break;
    if (count < 0 && errno != EINTR && errno != EAGAIN) fail(name);
    // Another process may have made the pipe non-blocking.
    if (pollfd awaited{.fd = descriptor, .events = POLLIN}; count < 0 && errno == EAGAIN) ::poll(&awaited, 1, -1);
    if (count > 0) text.append(block.data(), count);
  }
  return text;
}

}  // namespace

std::string read_file(const std::string& path, std::size_t most) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail(path);
  const std::unique_ptr<const int, void (*)(const int*)> owner(&descriptor, [](const int* file) { ::close(*file); });
  return read_all(descriptor, path, most);
}

std::string read_text(const std::string& path, std::size_t most) {
  return path == "-" ? read_all(STDIN_FILENO, "standard input", most) : read_file(path, most);
}

}  // namespace serrate
