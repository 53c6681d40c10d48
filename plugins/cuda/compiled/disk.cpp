// A file is a checksum, the kind, the source, a zero byte and the machine code. It gets its name once it is whole.
#include "compiled/disk.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>

namespace serrate::cuda::compiled {
namespace {

namespace fs = std::filesystem;

// Only files with this ending are ever removed, since the folder may be one that holds other things.
constexpr std::string_view kEnding = ".serrate-kernel";
constexpr std::size_t kDigits = 16;

std::string digits_of(std::uint64_t number) {
  std::string digits(kDigits, '0');
  for (auto digit = digits.rbegin(); number != 0; ++digit, number /= 16) *digit = "0123456789abcdef"[number % 16];
  return digits;
}

struct Listed {
  fs::path path;
  fs::file_time_type used;
  std::uintmax_t bytes;
};

// The latest first. Other processes may add and remove files meanwhile.
std::vector<Listed> list(const fs::path& folder, std::string_view prefix) {
  std::vector<Listed> files;
  std::error_code failed;
  for (fs::directory_iterator file(folder, failed), end; !failed && file != end; file.increment(failed)) {
    const std::string name = file->path().filename();
    if (!name.starts_with(prefix) || !name.ends_with(kEnding)) continue;
    std::error_code gone;
    const Listed listed{file->path(), file->last_write_time(gone), file->file_size(gone)};
    if (!gone) files.push_back(listed);
  }
  std::sort(files.begin(), files.end(), [](const Listed& a, const Listed& b) { return a.used > b.used; });
  return files;
}

}  // namespace

fs::path cache_folder() {
  const auto setting = [](const char* name) { return fs::path(std::getenv(name) != nullptr ? std::getenv(name) : ""); };
  const fs::path chosen = setting("SERRATE_CUDA_CACHE");
  std::error_code ignored;
  if (!chosen.empty()) return chosen == "off" ? "" : fs::absolute(chosen, ignored);
  const fs::path base =
      setting("XDG_CACHE_HOME").is_absolute() ? setting("XDG_CACHE_HOME") : setting("HOME") / ".cache";
  return base.is_absolute() ? base / "serrate" / "cuda" : "";
}

std::uint64_t hash_of(std::string_view bytes, std::uint64_t hash) {
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

DiskCache::DiskCache(fs::path folder, const std::string& identity, int architecture)
    : folder_(std::move(folder)),
      kind_(identity + ", sm_" + std::to_string(architecture) + "\n"),
      prefix_(digits_of(hash_of(kind_)) + "-") {}

fs::path DiskCache::path_of(const std::string& text) const {
  return folder_ / (prefix_ + digits_of(hash_of(text)) + std::string(kEnding));
}

DiskCache::Entry DiskCache::read(const fs::path& path) const {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string whole = contents.str();
  std::string_view rest = std::string_view(whole).substr(std::min(kDigits, whole.size()));
  if (!rest.starts_with(kind_) || !whole.starts_with(digits_of(hash_of(rest)))) return {};
  rest.remove_prefix(kind_.size());
  const std::size_t end = rest.find('\0');
  if (end == std::string_view::npos) return {};
  return {std::string(rest.substr(0, end)), {rest.begin() + end + 1, rest.end()}};
}

std::vector<char> DiskCache::find(const std::string& text) const {
  Entry entry = read(path_of(text));
  return entry.text == text ? std::move(entry.code) : std::vector<char>();
}

std::vector<DiskCache::Entry> DiskCache::recent(std::size_t count) const {
  std::vector<Entry> entries;
  for (const Listed& file : list(folder_, prefix_)) {
    if (entries.size() == count) break;
    Entry entry = read(file.path);
    entry.is_fresh = file.used > fs::file_time_type::clock::now() - std::chrono::hours(1);
    if (!entry.code.empty()) entries.push_back(std::move(entry));
  }
  return entries;
}

void DiskCache::mark_used(const std::string& text) const {
  std::error_code ignored;
  fs::last_write_time(path_of(text), fs::file_time_type::clock::now(), ignored);
}

void DiskCache::store(const Entry& entry, std::uintmax_t most_bytes) const {
  std::error_code ignored;
  if (fs::create_directories(folder_, ignored)) fs::permissions(folder_, fs::perms::owner_all, ignored);
  const std::string rest = kind_ + entry.text + '\0' + std::string(entry.code.begin(), entry.code.end());
  // One that a crash leaves behind ages like an entry.
  const fs::path draft = folder_ / ("draft-" + digits_of(std::random_device()()) + std::string(kEnding));
  std::ofstream file(draft, std::ios::binary);
  file << digits_of(hash_of(rest)) << rest;
  file.close();
  if (file) fs::rename(draft, path_of(entry.text), ignored);
  fs::remove(draft, ignored);

  std::uintmax_t bytes = 0;
  for (const Listed& listed : list(folder_, "")) {
    if ((bytes += listed.bytes) > most_bytes) fs::remove(listed.path, ignored);
  }
}

}  // namespace serrate::cuda::compiled
