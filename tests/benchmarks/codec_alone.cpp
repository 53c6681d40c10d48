// The ceiling for reading Parquet: its codec on pages that are in memory, into a buffer that stays in the cache.
#include <atomic>

#include "io/parquet/pages/leaf.hpp"

namespace serrate::files {
namespace {

std::vector<Page> pages;

void hold(const Page& page, const InputFile& file) {
  Page raw = page;
  raw.codec = parquet::Compression::UNCOMPRESSED;
  Page& held = pages.emplace_back(page);
  held.stored = PageLoader(file).load(raw);
  held.checksum.reset();
}

}  // namespace

/// Loads the pages of these leaves in place of any earlier ones. Returns their size after decompression.
extern "C" std::int64_t hold_pages(const char* path, const int* leaves, int count) {
  pages.clear();
  const ParquetFile file{InputFile(path)};
  for (const int leaf : std::span(leaves, count)) {
    PageCursor cursor(file.input, LeafPlan::find(file, file.all_groups(), leaf).value_or(LeafPlan()).chunks);
    std::shared_ptr<Dictionary> latest;
    while (const auto next = cursor.next()) {
      if (next->dictionary && std::exchange(latest, next->dictionary) != next->dictionary)
        hold(latest->page, file.input);
      hold(next->page, file.input);
    }
  }
  std::int64_t bytes = 0;
  for (const Page& page : pages) bytes += page.size;
  return bytes;
}

extern "C" void unpack_pages(const char* path, int threads) {
  const InputFile file(path);
  const ThreadCount scope(threads);
  std::atomic<std::size_t> next = 0;
  for_each_in_parallel(threads, [&](int /*thread*/) {
    PageLoader loader(file);
    for (std::size_t page = next++; page < pages.size(); page = next++) loader.load(pages[page]);
  });
}

}  // namespace serrate::files
