// A file elsewhere, whose bytes the program fetches for the engine.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

namespace serrate::files {

struct ByteRange {
  std::int64_t position = 0;
  std::int64_t count = 0;
};

struct FetchedBytes {
  std::int64_t position = 0;
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// Fetching may need a lock of the program's, such as Python's GIL, which a thread can hold while it waits for the pool
/// at a fork, at exit or in a destructor. So of the pool's tasks only `nesting` ones may fetch, and the others read
/// what is held.
class RemoteFile {
 public:
  /// In order of position, and without overlaps.
  using Blocks = std::vector<FetchedBytes>;
  /// Waits for the blocks, and throws if the file has changed. Dropping it abandons them.
  using Wait = std::function<Blocks()>;
  /// Starts on blocks that cover these ranges, and if `joins` also the small gaps between them.
  using Start = std::function<Wait(const std::vector<ByteRange>& ranges, bool joins)>;
  /// While it lives, read() finds its bytes.
  using Held = std::shared_ptr<const Blocks>;

  /// `name` is for messages. `ends` are the first bytes and the footer, which are kept.
  RemoteFile(std::string name, std::int64_t size, Blocks ends, Start start);

  const std::string& name() const { return name_; }
  std::int64_t size() const { return size_; }

  /// Starts to fetch those of the ranges that lie in the file and are not kept. The result waits for them.
  std::function<Held()> fetch(std::vector<ByteRange> ranges, bool joins = true);

  /// Fetches exactly these ranges, for as long as the file lasts.
  void keep(std::vector<ByteRange> ranges);

  /// Says that the footer has been read, and that from now on all bytes are fetched before they are read.
  void read_only_what_is_held();

  /// Fetches what is not held. The bytes must lie in the file.
  void read(std::int64_t position, std::span<char> out);

 private:
  Held hold(Blocks blocks);
  /// Has no bytes if none are held there.
  FetchedBytes held_from(std::int64_t position);

  std::string name_;
  std::int64_t size_;
  Start start_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<const Blocks>> held_;
  // These two change only while the file is being opened.
  std::vector<Held> kept_;
  bool fetches_in_read_ = true;
};

}  // namespace serrate::files
