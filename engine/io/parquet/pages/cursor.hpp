// Finds the pages of a column in a Parquet file. Several threads take them in turn, and each reads and unpacks its own.
#pragma once

#include <arrow/util/compression.h>
#include <parquet/types.h>

#include <functional>
#include <mutex>
#include <optional>
#include <span>

#include "io/disk/disk.hpp"

namespace serrate::files {

/// Some bytes, and their owner. kSlack more may be read after them, and written at the end of an allocation.
struct Bytes {
  static constexpr std::int64_t kSlack = 64;
  /// Not cleared.
  static Bytes allocate(std::int64_t size);

  /// Each throws if there are too few.
  Bytes first(std::int64_t count) const;
  Bytes after(std::int64_t count) const;
  /// The little-endian number in the first four.
  std::uint32_t prefix() const;

  std::shared_ptr<std::uint8_t> owner;
  std::uint8_t* data = nullptr;
  std::int64_t size = 0;
};

[[noreturn]] void refuse_page(const std::string& problem);

/// A column's part of one row group.
struct Chunk {
  std::int64_t position = 0;
  std::int64_t bytes = 0;
  std::int64_t levels = 0;
  parquet::Compression::type codec = parquet::Compression::UNCOMPRESSED;
  /// Early versions of parquet-cpp compressed pages that they marked as not compressed.
  bool is_always_compressed = false;
};

struct Page {
  parquet::PageType::type type = parquet::PageType::DATA_PAGE;
  /// Levels, or a dictionary's entries.
  int count = 0;
  parquet::Encoding::type encoding = parquet::Encoding::PLAIN;
  /// In version 1.
  parquet::Encoding::type repetition_encoding = parquet::Encoding::RLE;
  parquet::Encoding::type definition_encoding = parquet::Encoding::RLE;
  /// In version 2, where the levels are not compressed.
  std::int64_t repetition_bytes = 0;
  std::int64_t definition_bytes = 0;

  parquet::Compression::type codec = parquet::Compression::UNCOMPRESSED;
  std::optional<std::uint32_t> checksum;
  std::int64_t position = 0;
  std::int64_t stored_size = 0;
  std::int64_t size = 0;
  /// Set if they were read with the header.
  std::optional<Bytes> stored;
};

/// The values of a chunk's dictionary page, which the first thread to need them decodes.
struct Dictionary {
  Page page;
  std::mutex mutex;
  std::optional<Bytes> values;
};

struct DataPage {
  Page page;
  /// Counts from 0 through all the chunks.
  std::int64_t number = 0;
  std::shared_ptr<Dictionary> dictionary;
};

class PageCursor {
 public:
  /// The file must outlive it.
  PageCursor(const InputFile& file, std::vector<Chunk> chunks) : file_(file), chunks_(std::move(chunks)) {}

  /// Nothing at the end. Any thread may call it.
  std::optional<DataPage> next();

 private:
  Page read_header();

  const InputFile& file_;
  std::vector<Chunk> chunks_;
  std::mutex mutex_;
  std::size_t next_chunk_ = 0;
  /// What is left of the chunk under way.
  Chunk rest_;
  /// What has been read of that already.
  Bytes ahead_;
  bool has_large_pages_ = false;
  std::shared_ptr<Dictionary> dictionary_;
  std::int64_t pages_ = 0;
};

/// One thread's means to read pages.
class PageLoader {
 public:
  explicit PageLoader(const InputFile& file) : file_(file) {}

  /// The page's bytes, checked and decompressed. Their memory is used again for a later page unless they are held.
  Bytes load(const Page& page);

 private:
  const InputFile& file_;
  parquet::Compression::type codec_type_ = parquet::Compression::UNCOMPRESSED;
  std::unique_ptr<arrow::util::Codec> codec_;
  Bytes stored_;
  Bytes unpacked_;
};

/// `size` bytes: those of `scratch` if it has enough and nothing else holds them, and otherwise its new ones.
Bytes reuse(Bytes& scratch, std::int64_t size);

}  // namespace serrate::files
