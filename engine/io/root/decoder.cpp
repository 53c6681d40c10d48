#include "io/root/decoder.hpp"

#include <utility>

#include "base/cancellation.hpp"

namespace serrate::root {

using files::RemoteFile;

void BranchDecoder::begin(std::span<const Branch* const> branches) {
  if (file_.remote() != nullptr) {
    const auto fetch = std::make_shared<Fetch>();
    fetch->wait = request(branches);
    const std::scoped_lock lock(mutex_);
    for (const Branch* branch : branches) fetches_.try_emplace(branch, fetch);
    return;
  }
  const std::scoped_lock lock(mutex_);
  try {
    for (const Branch* branch : branches) {
      if (!begun_.contains(branch)) begun_.emplace(branch, make_job(*branch, TaskKind::ahead));
    }
  } catch (const std::exception&) {
    return;  // Reading that branch will say why.
  }
}

Decoded BranchDecoder::read(const Branch& branch) {
  const RemoteFile::Held bytes = fetched(branch);
  std::unique_lock lock(mutex_);
  if (const auto begun = begun_.extract(&branch)) {
    lock.unlock();
    try {
      return begun.mapped()->finish();
    } catch (const std::exception&) {
      // The reason may have passed, such as the cancelled token under which it was begun.
      check_cancelled();
    }
    lock.lock();
  }
  const auto job = make_job(branch, TaskKind::needed);
  lock.unlock();
  return job->finish();
}

std::unique_ptr<BranchJob> BranchDecoder::make_job(const Branch& branch, TaskKind kind) {
  if (!branch.counter) return std::make_unique<BranchJob>(file_, branch, entries_, HostItems(), kind);
  const Range entries = branch.widened(entries_);
  HostItems& offsets = offsets_[{branch.counter.get(), entries}];
  if (offsets.length == 0) {
    const Decoded counts = BranchJob(file_, *branch.counter, entries, {}, TaskKind::needed).finish();
    offsets = offsets_from(*branch.counter, counts, entries);
  }
  return std::make_unique<BranchJob>(file_, branch, entries_, offsets, kind);
}

std::function<RemoteFile::Held()> BranchDecoder::request(std::span<const Branch* const> branches) const {
  std::vector<files::ByteRange> ranges;
  const auto add = [&ranges](auto places) { ranges.insert(ranges.end(), places.begin(), places.end()); };
  for (const Branch* branch : branches) {
    add(branch->places_of(entries_));
    if (branch->counter) add(branch->counter->places_of(branch->widened(entries_)));
  }
  return file_.remote()->fetch(std::move(ranges));
}

RemoteFile::Held BranchDecoder::fetched(const Branch& branch) {
  if (file_.remote() == nullptr) return nullptr;
  std::unique_lock lock(mutex_);
  const auto begun = fetches_.extract(&branch);
  lock.unlock();
  if (begun) {
    Fetch& fetch = *begun.mapped();
    const std::scoped_lock waiting(fetch.mutex);
    if (fetch.wait) fetch.bytes = std::exchange(fetch.wait, {})();
    if (fetch.bytes) return fetch.bytes;
  }
  return request(std::array{&branch})();
}

}  // namespace serrate::root
