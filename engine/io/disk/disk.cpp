#include "io/disk/disk.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <random>
#include <serrate/arrow_files.hpp>
#include <stdexcept>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/cancellation.hpp"
#include "io/dataset/file_kind.hpp"
#include "io/disk/remote_file.hpp"

namespace serrate::files {
namespace {

// A slow disk takes a tenth of a second for this much.
constexpr std::int64_t kPieceBytes = 8 << 20;

// The temporary files being written. Any more than fit here are only not removed on a signal.
std::array<std::atomic<const char*>, 64> partial_files;

template <class Result>
Result checked(Result result) {
  // Making the exception can change errno.
  if (const int number = errno; result < 0) throw std::runtime_error(std::generic_category().message(number));
  return result;
}

void require_regular(const struct stat& status) {
  if (S_ISDIR(status.st_mode)) throw std::runtime_error("it is a folder, not a file");
  if (!S_ISREG(status.st_mode)) throw std::runtime_error("it is a pipe or a device, not a regular file");
}

/// The file that writing to `path` replaces, which for a symbolic link is its target.
std::filesystem::path destination_of(const std::filesystem::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0) {
    require_regular(status);
    // Renaming would not ask.
    checked(::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS));
    return std::filesystem::canonical(path);
  }
  if (errno == ELOOP) checked(-1);
  std::error_code no_link;
  const std::filesystem::path target = std::filesystem::read_symlink(path, no_link);
  return no_link ? path : destination_of(path.parent_path() / target);
}

std::string path_of_descriptor(int number) { return "/proc/self/fd/" + std::to_string(number); }

void replace_partial_file(const char* from, const char* to) {
  for (auto& slot : partial_files) {
    if (const char* expected = from; slot.compare_exchange_strong(expected, to)) return;
  }
}

}  // namespace

Descriptor::~Descriptor() { ::close(number_); }

InputFile::InputFile(const std::filesystem::path& path)
    : name_(path.string()), path_(path.empty() ? path : std::filesystem::absolute(path)), version_(current_version()) {}

InputFile::InputFile(std::shared_ptr<RemoteFile> remote)
    : name_(remote->name()), version_{.size = remote->size()}, remote_(std::move(remote)) {}

void InputFile::require_start(std::string_view magic, std::string_view format) const {
  if (size() == 0) throw std::runtime_error("the file is empty");
  if (read(0, std::min(std::ssize(magic), size())) != magic) {
    const std::string start = read(0, std::min<std::int64_t>(size(), kTellingBytes));
    const std::string_view kind = start[0] == '[' || start[0] == '{' ? "JSON; read it with from_json or as .json"
                                  : start.starts_with("\x1F\x8B")    ? "compressed with gzip; unpack it"
                                                                     : kind_of_file(start).value_or("");
    throw std::runtime_error("it is not " + std::string(format) + (kind.empty() ? "" : ": it is ") + std::string(kind));
  }
}

const InputFile& InputFile::require_format(std::string_view magic, std::string_view format) const {
  require_start(magic, format);
  const auto width = std::ssize(magic);
  if (size() < 2 * width || read(size() - width, width) != magic) {
    throw std::runtime_error("it begins as " + std::string(format) + " but has no footer; it may be truncated");
  }
  return *this;
}

std::int64_t InputFile::read_into(std::int64_t position, std::span<char> out) const {
  if (position < 0) throw std::runtime_error("it refers to bytes before its start");
  const std::int64_t count = std::clamp<std::int64_t>(size() - position, 0, std::ssize(out));
  if (remote_) {
    remote_->read(position, out.first(count));
    return count;
  }
  const Descriptor file(checked(::open(path_.c_str(), O_RDONLY | O_CLOEXEC)));
  std::int64_t done = 0;
  while (done < count) {
    check_cancelled();
    const ssize_t piece =
        ::pread(file.number(), out.data() + done, std::min(count - done, kPieceBytes), position + done);
    if (piece < 0 && errno == EINTR) continue;
    if (checked(piece) == 0) break;
    done += piece;
  }
  return done;
}

std::string InputFile::read(std::int64_t position, std::int64_t count) const {
  const auto fail = [] { throw std::runtime_error("it refers to bytes beyond its end"); };
  if (position < 0 || count < 0 || count > size() - position) fail();
  std::string bytes(count, '\0');
  if (read_into(position, bytes) != count) fail();
  return bytes;
}

void InputFile::check_unchanged() const {
  if (!remote_ && current_version() != version_)
    throw std::runtime_error("the file changed after it was opened; open it again");
}

InputFile::Version InputFile::current_version() const {
  struct stat status {};
  checked(::stat(path_.c_str(), &status));
  require_regular(status);
  return {status.st_ino,
          status.st_size,
          {status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
          {status.st_ctim.tv_sec, status.st_ctim.tv_nsec}};
}

OutputFile::Temporary::Temporary(const std::filesystem::path& destination) {
  std::random_device random;
  path_ = std::filesystem::absolute(destination).parent_path() /
          (".serrate-" + std::to_string(random()) + "-" + std::to_string(random()) + ".partial");
  replace_partial_file(nullptr, c_str());
}

OutputFile::Temporary::~Temporary() { replace_partial_file(c_str(), nullptr); }

OutputFile::OutputFile(const std::filesystem::path& path)
    : destination_(destination_of(path)), temporary_(destination_), descriptor_(open()) {
  // Replacing a private file must not make it public, or lock its owner out. Where that cannot be had, it is let be.
  struct stat replaced {};
  if (::stat(destination_.c_str(), &replaced) != 0) return;
  ::fchmod(descriptor_.number(), replaced.st_mode & 0777);
  if (::fchown(descriptor_.number(), replaced.st_uid, replaced.st_gid) == 0) return;
  std::ignore = ::fchown(descriptor_.number(), static_cast<uid_t>(-1), replaced.st_gid);
}

OutputFile::~OutputFile() {
  if (has_name_) ::unlink(temporary_.c_str());
}

int OutputFile::open() {
  constexpr mode_t kMode = 0666;
  const int nameless = ::open(temporary_.folder().c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, kMode);
  if (nameless >= 0) {
    // Only /proc can give it a name later.
    if (::access(path_of_descriptor(nameless).c_str(), F_OK) == 0) return nameless;
    ::close(nameless);
  }
  has_name_ = true;
  return checked(::open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, kMode));
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    check_cancelled();
    const ssize_t written = ::write(descriptor_.number(), bytes.data(), std::min(std::ssize(bytes), kPieceBytes));
    if (written < 0 && errno == EINTR) continue;
    bytes.remove_prefix(checked(written));
    const std::int64_t piece = std::exchange(size_, size_ + written) / kPieceBytes;
    // The disk then works while the rest is made, and commit() has little to wait for. It reports any failure.
    if (size_ / kPieceBytes > piece)
      ::sync_file_range(descriptor_.number(), piece * kPieceBytes, kPieceBytes, SYNC_FILE_RANGE_WRITE);
  }
}

// fsync() cannot be interrupted, so it is left little to do.
void OutputFile::wait_for_disk() const {
  constexpr std::int64_t kAhead = 4 * kPieceBytes;
  constexpr unsigned kWholly = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
  const int file = descriptor_.number();
  for (std::int64_t done = 0; done + kPieceBytes < size_; done += kPieceBytes) {
    check_cancelled();
    if (::sync_file_range(file, done, kAhead, SYNC_FILE_RANGE_WRITE) != 0 && errno != EIO && errno != ENOSPC) break;
    // A failure that shows here would not show again.
    checked(::sync_file_range(file, done, kPieceBytes, kWholly));
  }
  checked(::fsync(file));
}

void OutputFile::commit() {
  // Without this a crash could keep the new name and lose the data.
  wait_for_disk();
  check_cancelled();
  if (!has_name_) {
    const std::string self = path_of_descriptor(descriptor_.number());
    checked(::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW));
    has_name_ = true;
  }
  checked(::rename(temporary_.c_str(), destination_.c_str()));
  has_name_ = false;
}

}  // namespace serrate::files

void serrate::remove_partial_files() noexcept {
  for (const auto& slot : files::partial_files) {
    if (const char* path = slot.load()) ::unlink(path);
  }
}
