// Preloaded, it makes flushing a large file and freeing its blocks take seconds. Each first writes a line.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <string_view>
#include <thread>
#include <tuple>

namespace {

void stall_if_large(int file, std::string_view line, bool only_nameless) {
  struct stat status {};
  if (fstat(file, &status) != 0 || status.st_size < 70'000'000 || (only_nameless && status.st_nlink > 0)) return;
  std::ignore = write(STDOUT_FILENO, line.data(), line.size());
  std::this_thread::sleep_for(std::chrono::seconds(2));
}

}  // namespace

extern "C" int fsync(int file) {
  stall_if_large(file, "flushing\n", false);
  return static_cast<int>(syscall(SYS_fsync, file));
}

extern "C" int close(int file) {
  stall_if_large(file, "freeing\n", true);
  return static_cast<int>(syscall(SYS_close, file));
}
