#pragma once

#include <map>
#include <mutex>

#include "io/root/branch.hpp"

namespace serrate::root {

/// Decodes some entries of a tree's branches, side by side. A counter is decoded once for all its branches. Any thread
/// may use it, apart from the pool's tasks that are not `nesting`.
class BranchDecoder {
 public:
  /// The file and the branches must outlive it.
  BranchDecoder(const files::InputFile& file, Range entries) : file_(file), entries_(entries) {}

  /// Starts on branches that read() will be asked for, or on fetching them if the file is remote.
  void begin(std::span<const Branch* const> branches);

  Decoded read(const Branch& branch);

 private:
  /// The baskets of some branches, on their way from a remote file.
  struct Fetch {
    std::mutex mutex;
    std::function<files::RemoteFile::Held()> wait;
    files::RemoteFile::Held bytes;
  };

  std::function<files::RemoteFile::Held()> request(std::span<const Branch* const> branches) const;
  files::RemoteFile::Held fetched(const Branch& branch);
  // With the mutex held.
  std::unique_ptr<BranchJob> make_job(const Branch& branch, TaskKind kind);

  const files::InputFile& file_;
  const Range entries_;
  std::mutex mutex_;
  /// By their counter and their entries.
  std::map<std::pair<const Branch*, Range>, HostItems> offsets_;
  std::map<const Branch*, std::shared_ptr<Fetch>> fetches_;
  std::map<const Branch*, std::unique_ptr<BranchJob>> begun_;
};

}  // namespace serrate::root
