#include "io/parquet/pages/values.hpp"

#include <arrow/array/data.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <parquet/encoding.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "base/tasks.hpp"
#include "io/arrow/library/failures.hpp"
#include "io/parquet/pages/runs.hpp"

namespace serrate::files {
namespace {

using parquet::Encoding;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

bool has_indexes(Encoding::type encoding) {
  return encoding == Encoding::RLE_DICTIONARY || encoding == Encoding::PLAIN_DICTIONARY;
}

template <class Item>
std::span<Item> items_of(const Bytes& bytes) {
  return {reinterpret_cast<Item*>(bytes.data), bytes.size / sizeof(Item)};
}

template <class Physical>
void decode_by_arrow(const parquet::ColumnDescriptor& column, const Page& page, const Bytes& values, const Bytes& out) {
  const auto items = items_of<typename Physical::c_type>(out);
  const int count = static_cast<int>(items.size());
  const auto decoder = parquet::MakeTypedDecoder<Physical>(page.encoding, &column);
  if (!decoder) refuse_page("its encoding does not fit its type");
  decoder->SetData(page.count, values.data, static_cast<int>(values.size));
  if (decoder->Decode(items.data(), count) != count) refuse_page("it has too few values");
}

template <class Value, class Slot = Value>
void spread(const Bytes& values, const Bits& validity, const Bytes& out) {
  const Value* value = items_of<Value>(values).data();
  const std::span<Slot> slots = items_of<Slot>(out);
  if (validity.empty()) {
    std::transform(value, value + slots.size(), slots.begin(), [](Value wide) { return static_cast<Slot>(wide); });
    return;
  }
  std::ranges::fill(slots, 0);
  for (std::size_t k = 0; k < validity.size(); ++k) {
    for (uint64_t left = validity[k]; left != 0; left &= left - 1)
      slots[64 * k + std::countr_zero(left)] = static_cast<Slot>(*value++);
  }
}

/// A string's slot points to its size, which its bytes follow.
std::string_view string_at(uint64_t slot) {
  static constexpr char kMissing[4 + Bytes::kSlack] = {};
  const char* const entry = slot == 0 ? kMissing : std::bit_cast<const char*>(slot);
  uint32_t size = 0;
  std::memcpy(&size, entry, sizeof size);
  return {entry + sizeof size, size};
}

/// Turns the slots into offsets, and returns the bytes.
Bytes join_strings(std::span<uint64_t> slots, uint64_t& end) {
  constexpr std::size_t kBlock = 1 << 16;
  const auto block = [&](std::size_t k) {
    return slots.subspan(k * kBlock, std::min(kBlock, slots.size() - k * kBlock));
  };
  const int blocks = static_cast<int>((slots.size() + kBlock - 1) / kBlock);
  std::vector<uint64_t> starts(blocks + 1);
  for_each_in_parallel(blocks, [&](int k) {
    uint64_t size = 0;
    for (const uint64_t slot : block(k)) size += string_at(slot).size();
    starts[k + 1] = size;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Bytes bytes = Bytes::allocate(static_cast<int64_t>(end = starts.back()));
  for_each_in_parallel(blocks, [&, to = bytes.data](int k) {
    // A copy of fixed size is a load and a store. What it writes too much, the next strings overwrite.
    constexpr std::size_t kShort = 16;
    uint64_t offset = starts[k];
    const uint64_t last = starts[k + 1];
    for (uint64_t& slot : block(k)) {
      const std::string_view text = string_at(std::exchange(slot, offset));
      if (text.size() <= kShort && offset + kShort <= last) {
        std::memcpy(to + offset, text.data(), kShort);
      } else {
        std::memcpy(to + offset, text.data(), text.size());
      }
      offset += text.size();
    }
  });
  return bytes;
}

}  // namespace

std::shared_ptr<arrow::Buffer> as_buffer(const Bytes& bytes) {
  return {new arrow::Buffer(bytes.data, bytes.size),
          [owner = bytes.owner](const arrow::Buffer* buffer) { delete buffer; }};
}

bool LeafValues::supports(const parquet::ColumnDescriptor& column, const arrow::DataType& type,
                          std::span<const Encoding::type> encodings) {
  using Arrow = arrow::Type;
  const Arrow::type id = type.id();
  const bool is_integer = arrow::is_integer(id) || arrow::is_temporal(id) || id == Arrow::DURATION;
  const auto is_delta = [](Encoding::type encoding) {
    return encoding == Encoding::DELTA_BYTE_ARRAY || encoding == Encoding::DELTA_LENGTH_BYTE_ARRAY;
  };
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN:
      return id == Arrow::BOOL;
    case parquet::Type::INT32:
      return is_integer && type.byte_width() <= 4;
    case parquet::Type::INT64:
      return is_integer && type.byte_width() == 8;
    case parquet::Type::FLOAT:
      return id == Arrow::FLOAT;
    case parquet::Type::DOUBLE:
      return id == Arrow::DOUBLE;
    case parquet::Type::BYTE_ARRAY:
      return arrow::is_base_binary_like(id) && std::ranges::none_of(encodings, is_delta);
    default:
      return false;
  }
}

LeafValues::LeafValues(const parquet::ColumnDescriptor& column, std::shared_ptr<arrow::DataType> type, int64_t capacity)
    : column_(column),
      type_(std::move(type)),
      value_width_(
          column.physical_type() == parquet::Type::BYTE_ARRAY ? 8 : parquet::GetTypeByteSize(column.physical_type())),
      slot_width_(column.physical_type() == parquet::Type::INT32 ? type_->byte_width() : value_width_),
      slots_(Bytes::allocate((capacity + 1) * slot_width_)) {}

void LeafValues::decode_plain(const Bytes& values, const Bytes& out) {
  if (column_.physical_type() == parquet::Type::BOOLEAN) return unpack_bits(values, out);
  if (column_.physical_type() != parquet::Type::BYTE_ARRAY) {
    std::memcpy(out.data, values.first(out.size).data, out.size);
    return;
  }
  int64_t next = 0;
  for (uint64_t& slot : items_of<uint64_t>(out)) {
    slot = std::bit_cast<uint64_t>(values.data + next);
    next += 4 + std::ssize(string_at(slot));
    if (next > values.size) refuse_page("a string runs past its end");
  }
  const std::scoped_lock lock(mutex_);
  pages_of_strings_.push_back(values);
}

Bytes LeafValues::entries_of(Dictionary* dictionary, PageLoader& loader) {
  if (dictionary == nullptr || value_width_ == 1) refuse_page("it has no dictionary");
  const std::scoped_lock lock(dictionary->mutex);
  if (dictionary->values) return *dictionary->values;
  const Page& page = dictionary->page;
  if (page.encoding != Encoding::PLAIN && page.encoding != Encoding::PLAIN_DICTIONARY)
    refuse_page("its dictionary is not plain");
  const Bytes bytes = loader.load(page);
  if (page.count > bytes.size / 4) refuse_page("its dictionary has too few values");
  const Bytes entries = Bytes::allocate(int64_t{page.count} * value_width_);
  decode_plain(bytes, entries);
  return dictionary->values.emplace(entries);
}

void LeafValues::decode(const DataPage& page, const Bytes& values, const Bytes& out, PageLoader& loader) {
  const Encoding::type encoding = page.page.encoding;
  const parquet::Type::type physical = column_.physical_type();
  if (out.size == 0) return;
  if (encoding == Encoding::PLAIN) return decode_plain(values, out);
  if (has_indexes(encoding)) {
    const Bytes entries = entries_of(page.dictionary.get(), loader);
    if (value_width_ == 4) return look_up(values, items_of<const uint32_t>(entries), items_of<uint32_t>(out));
    return look_up(values, items_of<const uint64_t>(entries), items_of<uint64_t>(out));
  }
  if (physical == parquet::Type::BOOLEAN && encoding == Encoding::RLE)
    return unpack_runs(values.after(4).first(values.prefix()), 1, out);
  if (physical == parquet::Type::INT32 && encoding == Encoding::DELTA_BINARY_PACKED) {
    // DuckDB gives the differences of 32-bit integers 33 bits.
    const Bytes wide = Bytes::allocate(2 * out.size);
    decode_by_arrow<parquet::Int64Type>(column_, page.page, values, wide);
    return spread<uint64_t, uint32_t>(wide, {}, out);
  }
  if (physical == parquet::Type::INT32) return decode_by_arrow<parquet::Int32Type>(column_, page.page, values, out);
  if (physical == parquet::Type::INT64) return decode_by_arrow<parquet::Int64Type>(column_, page.page, values, out);
  if (physical == parquet::Type::FLOAT) return decode_by_arrow<parquet::FloatType>(column_, page.page, values, out);
  if (physical == parquet::Type::DOUBLE) return decode_by_arrow<parquet::DoubleType>(column_, page.page, values, out);
  refuse_page("its encoding does not fit its type");
}

void LeafValues::read(const DataPage& page, const Bytes& values, const Bits& validity, int64_t first, int64_t count,
                      PageLoader& loader) {
  const Bytes slots = slots_.after(first * slot_width_).first(count * slot_width_);
  // Booleans are unpacked several at a time, which would run into the next page's slots.
  if (validity.empty() && slot_width_ >= 4) return decode(page, values, slots, loader);
  const Bytes dense = Bytes::allocate((validity.empty() ? count : count_ones(validity)) * value_width_);
  decode(page, values, dense, loader);
  if (value_width_ == 1) return spread<uint8_t>(dense, validity, slots);
  if (slot_width_ == 1) return spread<uint32_t, uint8_t>(dense, validity, slots);
  if (slot_width_ == 2) return spread<uint32_t, std::uint16_t>(dense, validity, slots);
  return slot_width_ == 4 ? spread<uint32_t>(dense, validity, slots) : spread<uint64_t>(dense, validity, slots);
}

std::shared_ptr<arrow::ArrayData> LeafValues::finish(int64_t count) {
  const Bytes slots = std::exchange(slots_, {});
  if (column_.physical_type() == parquet::Type::BOOLEAN) {
    const Bytes bits = Bytes::allocate((count + 7) / 8);
    pack_flags(slots.first(count), items_of<uint64_t>(bits).data());
    return arrow::ArrayData::Make(type_, count, {nullptr, as_buffer(bits)});
  }
  if (column_.physical_type() != parquet::Type::BYTE_ARRAY) {
    return arrow::ArrayData::Make(type_, count, {nullptr, as_buffer(slots.first(count * slot_width_))});
  }
  const std::vector<Bytes> pages = std::exchange(pages_of_strings_, {});
  const std::span<uint64_t> offsets = items_of<uint64_t>(slots);
  const Bytes bytes = join_strings(offsets.first(count), offsets[count]);
  return arrow::ArrayData::Make(arrow::is_string(type_->id()) ? arrow::large_utf8() : arrow::large_binary(), count,
                                {nullptr, as_buffer(slots), as_buffer(bytes)});
}

}  // namespace serrate::files
