#include "disk.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <stdexcept>
#include <system_error>

namespace serrate::files {
namespace {

template <class Result>
Result checked(Result result) {
  if (result < 0) throw std::runtime_error(std::generic_category().message(errno));
  return result;
}

void require_regular(const struct stat& status) {
  if (S_ISDIR(status.st_mode)) throw std::runtime_error("it is a folder, not a file");
  if (!S_ISREG(status.st_mode)) throw std::runtime_error("it is a pipe or a device, not a regular file");
}

bool has_bytes_at(const Descriptor& file, std::int64_t position, std::string_view expected) {
  std::string found(expected.size(), '\0');
  checked(::pread(file.number(), found.data(), found.size(), position));
  return found == expected;
}

/// The file that writing to `path` replaces, which for a symbolic link is its target.
std::filesystem::path destination_of(const std::filesystem::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return path;
  require_regular(status);
  return std::filesystem::canonical(path);
}

std::filesystem::path temporary_beside(const std::filesystem::path& path) {
  std::random_device random;
  return path.parent_path() / (".serrate-" + std::to_string(random()) + "-" + std::to_string(random()) + ".partial");
}

}  // namespace

Descriptor::~Descriptor() { ::close(number_); }

int Descriptor::duplicate() const { return checked(::fcntl(number_, F_DUPFD_CLOEXEC, 0)); }

InputFile::InputFile(const std::filesystem::path& path, std::string_view magic, std::string_view format)
    : name_(path.string()), path_(path.empty() ? path : std::filesystem::absolute(path)), version_(current_version()) {
  if (size() == 0) throw std::runtime_error("the file is empty");
  const Descriptor file = open();
  if (!has_bytes_at(file, 0, magic)) throw std::runtime_error("it is not " + std::string(format));
  const auto width = static_cast<std::int64_t>(magic.size());
  if (size() < 2 * width || !has_bytes_at(file, size() - width, magic)) {
    throw std::runtime_error("it begins as " + std::string(format) + " but has no footer; it may be truncated");
  }
}

Descriptor InputFile::open() const { return Descriptor(checked(::open(path_.c_str(), O_RDONLY | O_CLOEXEC))); }

void InputFile::check_unchanged() const {
  if (current_version() != version_) throw std::runtime_error("the file changed after it was opened; open it again");
}

InputFile::Version InputFile::current_version() const {
  struct stat status {};
  checked(::stat(path_.c_str(), &status));
  require_regular(status);
  return {status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

OutputFile::OutputFile(const std::filesystem::path& path)
    : destination_(destination_of(path)),
      temporary_(temporary_beside(destination_)),
      descriptor_(checked(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666))) {
  // Replacing a private file must not make it public. File systems without permissions refuse this, harmlessly.
  struct stat replaced {};
  if (::stat(destination_.c_str(), &replaced) == 0) ::fchmod(descriptor_.number(), replaced.st_mode & 0777);
}

OutputFile::~OutputFile() {
  if (!committed_) ::unlink(temporary_.c_str());
}

void OutputFile::commit() {
  // Without this a crash could keep the new name and lose the data.
  checked(::fsync(descriptor_.number()));
  checked(::rename(temporary_.c_str(), destination_.c_str()));
  committed_ = true;
}

}  // namespace serrate::files
