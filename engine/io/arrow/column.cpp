#include "io/arrow/column.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/cancellation.hpp"
#include "io/arrow/notes.hpp"
#include "io/arrow/struct_owner.hpp"
#include "io/arrow/type_labels.hpp"
#include "io/arrow/window.hpp"

namespace serrate {
namespace {

using std::int64_t;

constexpr int64_t kRowsBetweenChecks = 1 << 16;

bool has_offsets(const Column& column) { return column.format == "U" || column.format == "Z"; }

}  // namespace

HostItems pack_bits(const Buffer& flags, int64_t* zeros) {
  const HostItems bytes = read(flags);
  std::vector<std::uint8_t> bits((bytes.length + 7) / 8);
  for (int64_t i = 0; i < bytes.length; ++i) {
    const bool set = bytes.as<std::uint8_t>()[i] != 0;
    bits[i / 8] |= static_cast<std::uint8_t>(set ? 1 << i % 8 : 0);
    if (zeros != nullptr && !set) ++*zeros;
  }
  return host_items(std::move(bits), SERRATE_UINT8);
}

void narrow_offsets(Column& column) {
  if (!has_offsets(column) && column.format != "+L") return;
  const auto* wide = column.buffers[1].as<int64_t>();
  if (wide[column.length] > INT32_MAX) return;
  column.buffers[1] = host_items(std::vector<std::int32_t>(wide, wide + column.length + 1), SERRATE_INT32);
  column.format.back() = static_cast<char>(std::tolower(column.format.back()));
}

void narrow_offsets(Column& column, const ArrowOptions& options) {
  for (Column& child : column.children) narrow_offsets(child, options);
  for (Column& values : column.dictionary) narrow_offsets(values, options);
  if (column.format == "+L"  ? options.list_to32
      : column.format == "U" ? options.string_to32
                             : options.bytestring_to32) {
    narrow_offsets(column);
  }
}

bool can_encode(const Column& column) { return has_offsets(column) || arrow_width(column.format).value_or(0) > 0; }

Column encode_dictionary(const Column& column, const Buffer& live, const std::vector<std::string>& known,
                         std::set<std::string>* seen) {
  std::unordered_map<std::string_view, int64_t> positions;
  std::vector<char> bytes;
  std::vector<int64_t> ends{0};
  const auto position_of = [&](std::string_view value) {
    const auto [entry, is_new] = positions.try_emplace(value, std::ssize(positions));
    if (is_new) {
      bytes.insert(bytes.end(), value.begin(), value.end());
      ends.push_back(std::ssize(bytes));
      if (seen != nullptr) seen->emplace(value);
    }
    return entry->second;
  };
  const int64_t width = has_offsets(column) ? 0 : arrow_width(column.format).value_or(0);
  for (const std::string& value : known) {
    if (width == 0 || std::ssize(value) == width) position_of(value);
  }
  const HostItems is_live = live ? read(live) : HostItems();
  const auto* offsets = column.buffers[1].as<int64_t>();
  const char* items = column.buffers.back().as<char>();
  std::vector<int64_t> indexes(column.length);
  for (int64_t i = 0; i < column.length; ++i) {
    if (i % kRowsBetweenChecks == 0) check_cancelled();
    if (live && is_live.as<std::uint8_t>()[i] == 0) continue;
    indexes[i] = position_of(width > 0 ? std::string_view(items + i * width, width)
                                       : std::string_view(items + offsets[i], items + offsets[i + 1]));
  }
  // An index under a missing parent must point at something too.
  const std::string zeros(width, '\0');
  if (positions.empty() && column.length > column.null_count) position_of(zeros);
  Column values{.format = column.format, .flags = ARROW_FLAG_NULLABLE, .length = std::ssize(positions)};
  if (width == 0) values.buffers.push_back(host_items(std::move(ends), SERRATE_INT64));
  values.buffers.push_back(host_items(std::move(bytes), SERRATE_UINT8));
  Column encoded = column;
  encoded.format = "l";
  encoded.buffers = {column.buffers[0], host_items(std::move(indexes), SERRATE_INT64)};
  encoded.dictionary = {std::move(values)};
  return encoded;
}

void narrow_indexes(Column& column, const std::string& format) {
  const auto* wide = column.buffers[1].as<int64_t>();
  const auto narrowed = [&]<class Index>(Index /*type*/) {
    return host_items(std::vector<Index>(wide, wide + column.length), arrow_storage(format).value_or(SERRATE_INT64));
  };
  const int64_t width = arrow_width(format).value_or(0);
  if (width == 1) column.buffers[1] = narrowed(std::uint8_t{});
  if (width == 2) column.buffers[1] = narrowed(std::uint16_t{});
  if (width == 4) column.buffers[1] = narrowed(std::uint32_t{});
  column.format = format;
}

void hand_over(const Column& column, std::vector<std::pair<std::string, std::string>> metadata, ArrowSchema& schema,
               ArrowArray& array) {
  auto type = std::make_unique<SchemaOwner>(column.children.size());
  auto data = std::make_unique<ArrayOwner>(column.children.size());
  for (std::size_t k = 0; k < column.children.size(); ++k) {
    hand_over(column.children[k], {}, type->children[k], data->children[k]);
  }
  for (const Column& values : column.dictionary) hand_over(values, {}, type->dictionary, data->dictionary);
  type->format = column.format;
  type->name = column.name;
  const ArrowSchema storage{.format = column.format.c_str(),
                            .n_children = std::ssize(type->children),
                            .children = type->child_pointers.data(),
                            .dictionary = column.dictionary.empty() ? nullptr : &type->dictionary};
  for (auto& entry : extension_metadata(column.extension, storage)) metadata.push_back(std::move(entry));
  type->metadata = write_metadata(metadata);
  for (const HostItems& buffer : column.buffers) {
    data->kept.push_back(buffer.data);
    data->buffers.push_back(buffer.data.get());
  }
  schema = make_schema(std::move(type), column.flags);
  array = make_array(std::move(data), column.length, column.null_count);
}

}  // namespace serrate
