#include "io/parquet/pages/cursor.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/host_memory.hpp"
#include "io/arrow/library/failures.hpp"

namespace serrate::files {
namespace {

using std::int64_t;

// Small pages are read many at a time. Of a large one the cursor reads only the header, so as not to hold up others.
constexpr int64_t kLargePage = 32 << 10;
constexpr int64_t kBytesAhead = 128 << 10;
constexpr int64_t kHeaderBytes = 1 << 10;
// Arrow's limit. Only statistics of very long strings come near it.
constexpr int64_t kMostHeaderBytes = 16 << 20;

/// Reads the integers and booleans of a PageHeader, in Thrift's compact protocol, by their field ids in parquet.thrift.
class HeaderParser {
 public:
  using Fields = std::array<std::optional<std::int32_t>, 9>;

  explicit HeaderParser(const Bytes& bytes) : bytes_(bytes) { read_struct(&outer, 0); }

  /// False if the header goes on beyond the bytes.
  bool is_whole() const { return size <= bytes_.size; }

  Fields outer;
  /// Those of the struct for the page's type.
  Fields inner;
  int64_t size = 0;

 private:
  enum Kind { kStop, kTrue, kFalse, kByte, kShort, kInt, kLong, kDouble, kBinary, kList, kSet, kMap, kStruct };
  static constexpr int kMostDepth = 16;

  std::uint8_t byte() { return size++ < bytes_.size ? bytes_.data[size - 1] : 0; }

  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::uint64_t next = byte();
      value |= (next & 0x7f) << shift;
      if (next < 0x80) return value;
    }
    refuse_page("its header has a number that does not end");
  }

  std::int32_t integer() {
    const std::uint64_t zigzag = varint();
    return static_cast<std::int32_t>((zigzag >> 1) ^ -(zigzag & 1));
  }

  void read_struct(Fields* fields, int depth) {
    for (std::uint32_t id = 0, tag = byte(); tag != kStop; tag = byte()) {
      id = tag >> 4 != 0 ? id + (tag >> 4) : integer();
      const int kind = static_cast<int>(tag & 15);
      if (kind == kTrue || kind == kFalse || kind == kInt) {
        const std::int32_t value = kind == kInt ? integer() : kind == kTrue ? 1 : 0;
        if (fields != nullptr && id < fields->size()) (*fields)[id] = value;
      } else if (kind == kStruct && depth == 0 && id < fields->size()) {
        read_struct(&inner, 1);
      } else {
        skip(kind, depth + 1);
      }
    }
  }

  void skip(int kind, int depth) {
    if (depth > kMostDepth || kind == kStop || kind == kMap || kind > kStruct) refuse_page("its header cannot be read");
    if (kind == kStruct) {
      read_struct(nullptr, depth);
    } else if (kind == kList || kind == kSet) {
      const int tag = byte();
      for (auto count = tag >> 4 == 15 ? varint() : tag >> 4; count > 0 && is_whole(); --count)
        skip(tag & 15, depth + 1);
    } else if (kind >= kShort && kind <= kLong) {
      varint();
    } else {
      const std::uint64_t count = kind == kBinary ? varint() : kind == kDouble ? 8 : 1;
      size += static_cast<int64_t>(std::min<std::uint64_t>(count, kMostHeaderBytes));
    }
  }

  const Bytes& bytes_;
};

Page page_of(const HeaderParser& header, const Chunk& chunk) {
  const auto required = [](const std::optional<std::int32_t>& field) {
    if (field.value_or(-1) < 0) refuse_page("its header lacks a size or a type");
    return field.value_or(0);
  };
  const auto encoding = [&](int id) {
    return static_cast<parquet::Encoding::type>(
        std::min<int>(required(header.inner[id]), parquet::Encoding::UNDEFINED));
  };
  Page page{.type = static_cast<parquet::PageType::type>(
                std::min<int>(required(header.outer[1]), parquet::PageType::UNDEFINED)),
            .codec = chunk.codec,
            .checksum = header.outer[4],
            .stored_size = required(header.outer[3]),
            .size = required(header.outer[2])};
  if (page.type == parquet::PageType::INDEX_PAGE || page.type == parquet::PageType::UNDEFINED) return page;
  page.count = required(header.inner[1]);
  page.encoding = encoding(page.type == parquet::PageType::DATA_PAGE_V2 ? 4 : 2);
  if (page.type == parquet::PageType::DATA_PAGE) {
    page.definition_encoding = encoding(3);
    page.repetition_encoding = encoding(4);
  } else if (page.type == parquet::PageType::DATA_PAGE_V2) {
    page.definition_bytes = required(header.inner[5]);
    page.repetition_bytes = required(header.inner[6]);
    if (header.inner[7] == 0 && !chunk.is_always_compressed) page.codec = parquet::Compression::UNCOMPRESSED;
  }
  return page;
}

void fill(const Bytes& bytes, const InputFile& file, int64_t position) {
  if (file.read_into(position, {reinterpret_cast<char*>(bytes.data), static_cast<std::size_t>(bytes.size)}) !=
      bytes.size) {
    refuse_page("it runs past the end of the file");
  }
}

}  // namespace

void refuse_page(const std::string& problem) { throw std::runtime_error("a page is damaged: " + problem); }

Bytes Bytes::allocate(int64_t size) {
  const auto owner = allocate_host(size + kSlack);
  return {owner, owner.get(), size};
}

Bytes Bytes::first(int64_t count) const {
  if (count < 0 || count > size) refuse_page("it is shorter than its parts");
  return {owner, data, count};
}

Bytes Bytes::after(int64_t count) const { return {owner, data + first(count).size, size - count}; }

std::uint32_t Bytes::prefix() const {
  std::uint32_t number = 0;
  std::memcpy(&number, first(sizeof number).data, sizeof number);
  return number;
}

Bytes reuse(Bytes& scratch, int64_t size) {
  // The pages of a column differ a little in size.
  if (scratch.size < size || scratch.owner.use_count() != 1) scratch = Bytes::allocate(size + size / 8);
  return scratch.first(size);
}

Page PageCursor::read_header() {
  // Some old writers understate a chunk's size, so only the file's end is a limit.
  const int64_t available = std::min(file_.size() - rest_.position, kMostHeaderBytes);
  for (int64_t wanted = has_large_pages_ ? kHeaderBytes : kBytesAhead;;) {
    const HeaderParser header(ahead_);
    if (header.is_whole()) {
      Page page = page_of(header, rest_);
      page.position = rest_.position + header.size;
      if (page.stored_size > file_.size() - page.position) refuse_page("it runs past the end of the file");
      const int64_t size = header.size + page.stored_size;
      if (size <= ahead_.size) page.stored = ahead_.first(size).after(header.size);
      ahead_ = ahead_.after(std::min(size, ahead_.size));
      rest_.position += size;
      rest_.bytes -= size;
      has_large_pages_ = size >= kLargePage;
      return page;
    }
    if (ahead_.size >= available) refuse_page("its header does not end");
    wanted = std::max(wanted, 4 * ahead_.size);
    ahead_ =
        Bytes::allocate(std::min(wanted, rest_.bytes > ahead_.size ? std::min(rest_.bytes, available) : available));
    fill(ahead_, file_, rest_.position);
  }
}

std::optional<DataPage> PageCursor::next() {
  const std::scoped_lock lock(mutex_);
  while (true) {
    check_cancelled();
    if (rest_.levels == 0) {
      ahead_ = {};
      dictionary_ = nullptr;
      if (next_chunk_ == chunks_.size()) return std::nullopt;
      rest_ = chunks_[next_chunk_++];
      continue;
    }
    Page page = read_header();
    if (page.type == parquet::PageType::DICTIONARY_PAGE) {
      if (dictionary_) refuse_page("its column has a dictionary already");
      dictionary_ = std::make_shared<Dictionary>();
      dictionary_->page = std::move(page);
    } else if (page.count > 0) {
      if (page.count > rest_.levels) refuse_page("it has more values than the footer says");
      rest_.levels -= page.count;
      return DataPage{std::move(page), pages_++, dictionary_};
    }
  }
}

Bytes PageLoader::load(const Page& page) {
  Bytes stored = page.stored ? *page.stored : reuse(stored_, page.stored_size);
  if (!page.stored) fill(stored, file_, page.position);
  if (page.checksum && libdeflate_crc32(0, stored.data, stored.size) != page.checksum)
    refuse_page("its checksum does not match");
  if (page.codec == parquet::Compression::UNCOMPRESSED) return stored;
  if (page.codec != codec_type_) {
    codec_ = parquet::GetCodec(page.codec);
    codec_type_ = page.codec;
  }
  Bytes whole = reuse(unpacked_, page.size);
  const int64_t levels = page.repetition_bytes + page.definition_bytes;
  const Bytes from = stored.after(levels);
  const Bytes to = whole.after(levels);
  std::memcpy(whole.data, stored.data, levels);
  // Where all values are missing, some writers leave out even the codec's frame.
  if (to.size > 0 && check(codec_->Decompress(from.size, from.data, to.size, to.data)) != to.size) {
    refuse_page("it does not unpack to the size in its header");
  }
  return whole;
}

}  // namespace serrate::files
