#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

/// Files on disk, whatever their format. System calls that fail throw std::runtime_error with the reason alone; the
/// caller adds the path.
namespace serrate::files {

class RemoteFile;

/// Owns an open file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

/// A file as it was when it was first seen. It holds no descriptor, so thousands can exist at once.
class InputFile {
 public:
  /// Requires a regular file.
  explicit InputFile(const std::filesystem::path& path);
  explicit InputFile(std::shared_ptr<RemoteFile> remote);

  /// Throws unless it begins with `magic`. `format` names that kind of file in the error.
  void require_start(std::string_view magic, std::string_view format) const;
  /// This file, if it also ends so.
  const InputFile& require_format(std::string_view magic, std::string_view format) const;

  /// The path as it was given.
  const std::string& name() const { return name_; }
  std::int64_t size() const { return version_.size; }
  /// Null for a file on a disk.
  RemoteFile* remote() const { return remote_.get(); }

  /// Fills as much of `out` as the file has bytes for, and returns how much that is.
  std::int64_t read_into(std::int64_t position, std::span<char> out) const;

  /// Throws unless the file has all these bytes.
  std::string read(std::int64_t position, std::int64_t count) const;

  /// Throws unless the path still names the same file, with the same size and modification time. A remote file
  /// is checked as its bytes are fetched.
  void check_unchanged() const;

 private:
  struct Version {
    std::uint64_t inode = 0;
    std::int64_t size = 0;
    /// In seconds and nanoseconds. A program can set the first back, but not the second.
    std::pair<std::int64_t, std::int64_t> modified, changed;
    bool operator==(const Version&) const = default;
  };

  Version current_version() const;

  std::string name_;
  std::filesystem::path path_;
  Version version_;
  std::shared_ptr<RemoteFile> remote_;
};

/// A temporary file beside its destination, which commit() renames. Until then it has no name, so that nothing is left
/// however the process ends. Where the file system needs a name, the destructor and remove_partial_files() remove it.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  ~OutputFile();

  std::int64_t size() const { return size_; }
  /// For a writer that must seek and read, in place of write().
  int descriptor() const { return descriptor_.number(); }

  /// These two throw if the thread's token is cancelled.
  void write(std::string_view bytes);
  void commit();

 private:
  /// A name for the file, which a signal handler can find for as long as this lives.
  class Temporary {
   public:
    explicit Temporary(const std::filesystem::path& destination);
    Temporary(const Temporary&) = delete;
    Temporary& operator=(const Temporary&) = delete;
    ~Temporary();

    std::filesystem::path folder() const { return path_.parent_path(); }
    const char* c_str() const { return path_.c_str(); }

   private:
    std::filesystem::path path_;
  };

  int open();
  void wait_for_disk() const;

  std::filesystem::path destination_;
  Temporary temporary_;
  bool has_name_ = false;
  Descriptor descriptor_;
  std::int64_t size_ = 0;
};

}  // namespace serrate::files
