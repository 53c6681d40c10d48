#include "io/ipc/metadata.hpp"

#include <cstring>
#include <functional>
#include <stdexcept>

#include "io/disk/remote_file.hpp"

namespace serrate::files {
namespace {

using std::int32_t;
using std::int64_t;

// The places of fields in their tables.
constexpr int kFooterSchema = 1;
constexpr int kFooterDictionaries = 2;
constexpr int kFooterBatches = 3;
constexpr int kMessageHeader = 2;
constexpr int kBatchLength = 0;
constexpr int kBatchBuffers = 2;
constexpr int kBatchCompression = 3;
constexpr int kDictionaryData = 1;
constexpr int kSchemaFields = 1;
constexpr int kFieldTypeTag = 2;
constexpr int kFieldType = 3;
constexpr int kFieldChildren = 5;
constexpr int kFieldMetadata = 6;
constexpr int kEntryKey = 0;
constexpr int kIntWidth = 0;
constexpr int kIntIsSigned = 1;

// Tags of the union Type.
constexpr char kInt = 2;
constexpr char kFixedSizeBinary = 15;
constexpr char kFixedSizeList = 16;
constexpr char kLargeList = 21;

constexpr int64_t kBlockSize = 24;
constexpr int64_t kBufferSize = 16;
// Zstandard packs a run of 128 KiB into four bytes, and LZ4 far less.
constexpr int64_t kBestRatio = 1 << 15;
// Deeper than Arrow's own reader goes.
constexpr std::size_t kMostDepth = 256;

[[noreturn]] void refuse() { throw std::runtime_error("its metadata is damaged"); }

/// Reads with bounds checked. Everything is named by its position, and 0 stands for what is absent.
struct Flatbuffer {
  std::string_view bytes;

  template <class T>
  T at(int64_t position) const {
    if (position < 0 || position > std::ssize(bytes) - static_cast<int64_t>(sizeof(T))) refuse();
    T value;
    std::memcpy(&value, bytes.data() + position, sizeof value);
    return value;
  }

  int64_t follow(int64_t position) const { return position + at<std::uint32_t>(position); }

  int64_t slot(int64_t table, int field) const {
    if (table == 0) return 0;
    const int64_t layout = table - at<int32_t>(table);
    const int64_t entry = 4 + 2 * field;
    const int64_t offset = entry < at<std::uint16_t>(layout) ? at<std::uint16_t>(layout + entry) : 0;
    return offset == 0 ? 0 : table + offset;
  }

  template <class T>
  T scalar(int64_t table, int field) const {
    return slot(table, field) == 0 ? T{} : at<T>(slot(table, field));
  }

  int64_t child(int64_t table, int field) const { return slot(table, field) == 0 ? 0 : follow(slot(table, field)); }
  int64_t count(int64_t vector) const { return vector == 0 ? 0 : at<std::uint32_t>(vector); }
  int64_t table_in(int64_t vector, int64_t index) const { return follow(vector + 4 + 4 * index); }

  /// A message begins with its length and, since Arrow 0.15, with a marker before that.
  int64_t message_header() const { return child(follow(at<int32_t>(0) == -1 ? 8 : 4), kMessageHeader); }

  void for_each_field(Envelope envelope, const std::function<void(int64_t, const LeafPath&)>& visit) const {
    LeafPath path;
    // Fields that share children could otherwise be visited without end.
    int64_t budget = std::ssize(bytes);
    const std::function<void(int64_t)> descend = [&](int64_t fields) {
      for (int index = 0; index < count(fields); ++index) {
        if (--budget < 0 || path.size() == kMostDepth) refuse();
        path.push_back(index);
        visit(table_in(fields, index), path);
        descend(child(table_in(fields, index), kFieldChildren));
        path.pop_back();
      }
    };
    descend(child(envelope == Envelope::footer ? child(follow(0), kFooterSchema) : message_header(), kSchemaFields));
  }
};

/// One of the messages that a footer lists.
struct Block {
  static ByteRange header(const Flatbuffer& footer, int64_t blocks, int64_t index) {
    const int64_t entry = blocks + 4 + kBlockSize * index;
    return {footer.at<int64_t>(entry), footer.at<int32_t>(entry + 8)};
  }

  Block(const InputFile& file, const Flatbuffer& footer, int64_t blocks, int64_t index) {
    const auto [position, count] = header(footer, blocks, index);
    metadata = file.read(position, count);
    body = position + count;
  }

  std::string metadata;
  /// Its position in the file.
  int64_t body;
};

void check_unpacked_sizes(const InputFile& file, const Block& block, bool is_dictionary) {
  const Flatbuffer message{block.metadata};
  const int64_t header = message.message_header();
  const int64_t batch = is_dictionary ? message.child(header, kDictionaryData) : header;
  if (message.child(batch, kBatchCompression) == 0) return;
  const int64_t buffers = message.child(batch, kBatchBuffers);
  for (int64_t index = 0; index < message.count(buffers); ++index) {
    const auto offset = message.at<int64_t>(buffers + 4 + kBufferSize * index);
    const auto length = message.at<int64_t>(buffers + 4 + kBufferSize * index + 8);
    if (length < 8 || offset < 0 || offset > file.size()) continue;
    const auto claimed = Flatbuffer{file.read(block.body + offset, 8)}.at<int64_t>(0);
    if (claimed / kBestRatio > length) throw std::runtime_error("the size of a compressed buffer is damaged");
  }
}

}  // namespace

std::vector<LackingType> disguise_wide_integers(std::string& bytes, Envelope envelope) {
  const std::string original = bytes;
  const Flatbuffer buffer{original};
  std::vector<LackingType> found;
  buffer.for_each_field(envelope, [&](int64_t field, const LeafPath& path) {
    const int64_t type = buffer.child(field, kFieldType);
    if (buffer.scalar<char>(field, kFieldTypeTag) != kInt || buffer.scalar<int32_t>(type, kIntWidth) != 128) return;
    // Both tables begin with a width: one in bits and one in bytes.
    bytes[buffer.slot(field, kFieldTypeTag)] = kFixedSizeBinary;
    bytes[buffer.slot(type, kIntWidth)] = 16;
    found.push_back({path, buffer.scalar<char>(type, kIntIsSigned) != 0 ? "int128" : "uint128"});
  });
  return found;
}

bool make_types_plain(std::string& message) {
  constexpr std::string_view kExtensionKey = "ARROW:extension:name";
  const std::string original = message;
  const Flatbuffer buffer{original};
  bool found = false;
  buffer.for_each_field(Envelope::message, [&](int64_t field, const LeafPath&) {
    if (buffer.scalar<char>(field, kFieldTypeTag) == kFixedSizeList) {
      message[buffer.slot(field, kFieldTypeTag)] = kLargeList;
      found = true;
    }
    const int64_t entries = buffer.child(field, kFieldMetadata);
    for (int64_t index = 0; index < buffer.count(entries); ++index) {
      const int64_t key = buffer.child(buffer.table_in(entries, index), kEntryKey);
      if (buffer.count(key) > 0 && buffer.bytes.substr(key + 4, buffer.count(key)) == kExtensionKey) {
        message[key + 4] = '_';
        found = true;
      }
    }
  });
  return found;
}

BatchList list_batches(const InputFile& file, const std::string& footer) {
  const Flatbuffer buffer{footer};
  const int64_t blocks = buffer.child(buffer.follow(0), kFooterBatches);
  if (RemoteFile* remote = file.remote()) {
    std::vector<ByteRange> headers;
    for (int64_t index = 0; index < buffer.count(blocks); ++index)
      headers.push_back(Block::header(buffer, blocks, index));
    remote->keep(std::move(headers));
  }
  BatchList list;
  for (int64_t index = 0; index < buffer.count(blocks); ++index) {
    const Block block(file, buffer, blocks, index);
    const Flatbuffer message{block.metadata};
    list.rows.push_back(message.scalar<int64_t>(message.message_header(), kBatchLength));
    list.is_compressed |= message.child(message.message_header(), kBatchCompression) != 0;
  }
  return list;
}

void check_unpacked_sizes(const InputFile& file, const std::string& footer, int batch) {
  const Flatbuffer buffer{footer};
  check_unpacked_sizes(file, Block(file, buffer, buffer.child(buffer.follow(0), kFooterBatches), batch), false);
  const int64_t dictionaries = buffer.child(buffer.follow(0), kFooterDictionaries);
  for (int64_t index = 0; index < buffer.count(dictionaries); ++index) {
    check_unpacked_sizes(file, Block(file, buffer, dictionaries, index), true);
  }
}

}  // namespace serrate::files
