// Compiled kernels on disk, a file for each, shared by all of a user's processes. Nothing here throws for a fault of
// the folder or of a file: the kernel is then compiled again.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace serrate::cuda::compiled {

/// As SERRATE_CUDA_CACHE says, or else in the user's cache folder. Empty if there is to be none.
std::filesystem::path cache_folder();

/// FNV-1a. It names files and finds damage; an entry holds its whole key.
std::uint64_t hash_of(std::string_view bytes, std::uint64_t hash = 0xcbf29ce484222325);

class DiskCache {
 public:
  struct Entry {
    std::string text;
    std::vector<char> code;
    /// From recent(): whether it was marked within the last hour, so that marking it again would gain little.
    bool is_fresh = false;
  };

  /// The entries of one compiler, as compiler_identity() names it, for one architecture.
  DiskCache(std::filesystem::path folder, const std::string& identity, int architecture);

  /// Empty if there is no sound entry.
  std::vector<char> find(const std::string& text) const;
  /// At most that many, of those that were used last.
  std::vector<Entry> recent(std::size_t count) const;
  void mark_used(const std::string& text) const;
  /// Then removes the entries, of any compiler, that were used longest ago, until the folder is within `most_bytes`.
  void store(const Entry& entry, std::uintmax_t most_bytes = kMostBytes) const;

 private:
  /// About three thousand kernels.
  static constexpr std::uintmax_t kMostBytes = 128 << 20;

  std::filesystem::path path_of(const std::string& text) const;
  Entry read(const std::filesystem::path& path) const;

  std::filesystem::path folder_;
  std::string kind_;
  std::string prefix_;
};

}  // namespace serrate::cuda::compiled
