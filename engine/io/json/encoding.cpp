#include "io/json/encoding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <serrate/error.hpp>

#define ZLIB_CONST
#include <zlib.h>

#include "allocation/failed_allocation.hpp"
#include "base/text.hpp"
#include "runtime/device/running.hpp"

namespace serrate {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kGzipMagic = "\x1F\x8B";

// zlib's allocator, which notes the size in the std::size_t at `last_size`.
void* allocate_for_zlib(void* last_size, uInt count, uInt item_size) {
  return std::malloc(*static_cast<std::size_t*>(last_size) = std::size_t{count} * item_size);
}

// Several members, as `cat a.gz b.gz` makes, are one text.
std::string gunzip(std::string_view bytes, std::string_view name) {
  constexpr int kWithGzipHeader = 16 + MAX_WBITS;
  constexpr std::size_t kBlock = 1 << 16;
  std::size_t last_size = 0;
  z_stream stream{
      .zalloc = allocate_for_zlib, .zfree = [](void*, void* memory) { std::free(memory); }, .opaque = &last_size};
  if (inflateInit2(&stream, kWithGzipHeader) != Z_OK) throw FailedAllocation(last_size);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  std::string text;
  std::string block(kBlock, '\0');
  while (true) {
    check_cancelled();
    const std::size_t offered = std::min(bytes.size(), kBlock);
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = kBlock;
    const int status = inflate(&stream, Z_NO_FLUSH);
    bytes.remove_prefix(offered - stream.avail_in);
    text.append(block, 0, kBlock - stream.avail_out);
    if (status == Z_STREAM_END) {
      if (bytes.find_first_not_of('\0') == std::string_view::npos) return text;
      inflateReset(&stream);
    } else if (status == Z_MEM_ERROR) {
      throw FailedAllocation(last_size);
    } else if (status != Z_OK) {
      throw Error(ErrorKind::value, fmt::format("{}: its gzip data is {}", printable(name),
                                                status == Z_BUF_ERROR ? "truncated" : "damaged"));
    }
  }
}

struct Encoding {
  std::size_t width = 1;
  bool is_big_endian = false;
};

// By the byte-order mark or, without one, by the zeros in the first character, which is ASCII.
Encoding encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\0\0"sv)) return {4, true};
  if (bytes.size() >= 4 && bytes.substr(2, 2) == "\0\0"sv && (bytes[1] == 0 || bytes.starts_with("\xFF\xFE")))
    return {4};
  if (bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0')) return {2, true};
  if (bytes.starts_with("\xFF\xFE") || (bytes.size() >= 2 && bytes[1] == 0)) return {2};
  return {};
}

std::string to_utf8(std::string_view bytes, const Encoding& encoding, std::string_view name) {
  std::string text;
  const auto refuse = [&](const char* problem) {
    throw Error(ErrorKind::value,
                fmt::format("{}:{}: the text begins as UTF-{}, but {}", printable(name),
                            std::count(text.begin(), text.end(), '\n') + 1, 8 * encoding.width, problem));
  };
  const auto next = [&] {
    if (bytes.size() < encoding.width) refuse("it ends inside a character");
    char32_t unit = 0;
    for (std::size_t k = 0; k < encoding.width; ++k) {
      unit = unit << 8 | static_cast<unsigned char>(bytes[encoding.is_big_endian ? k : encoding.width - 1 - k]);
    }
    bytes.remove_prefix(encoding.width);
    return unit;
  };
  while (!bytes.empty()) {
    check_cancelled();
    char32_t code = next();
    if (encoding.width == 2 && code >> 10 == 0xD800 >> 10) {
      if (const char32_t low = next(); low >> 10 == 0xDC00 >> 10)
        code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    }
    if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) refuse("this line is not valid as that");
    append_character(text, code);
  }
  return text;
}

}  // namespace

void append_character(std::string& text, char32_t code) {
  constexpr std::array<char32_t, 4> leads{0x00, 0xC0, 0xE0, 0xF0};
  const int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  text += static_cast<char>(leads[extra] | code >> (6 * extra));
  for (int shift = 6 * (extra - 1); shift >= 0; shift -= 6) text += static_cast<char>(0x80 | (code >> shift & 0x3F));
}

std::optional<std::string> decode_text(std::string_view bytes, std::string_view name) {
  if (bytes.starts_with(kGzipMagic)) {
    std::string unpacked = gunzip(bytes, name);
    const Encoding encoding = encoding_of(unpacked);
    return encoding.width == 1 ? std::move(unpacked) : to_utf8(unpacked, encoding, name);
  }
  const Encoding encoding = encoding_of(bytes);
  return encoding.width == 1 ? std::nullopt : std::optional(to_utf8(bytes, encoding, name));
}

}  // namespace serrate
