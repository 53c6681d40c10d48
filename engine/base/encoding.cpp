#include "base/encoding.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <serrate/error.hpp>

#define ZLIB_CONST
#include <zlib.h>

#include "base/cancellation.hpp"
#include "base/text.hpp"

namespace serrate {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kGzipMagic = "\x1F\x8B";
// How much text is made between two looks at the cancellation token.
constexpr std::size_t kBlock = 1 << 16;

// Several members, as `cat a.gz b.gz` makes, are one text.
std::string gunzip(std::string_view bytes, std::string_view name) {
  constexpr int kWithGzipHeader = 16 + MAX_WBITS;
  z_stream stream{};
  if (inflateInit2(&stream, kWithGzipHeader) != Z_OK) throw std::bad_alloc();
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
      throw std::bad_alloc();
    } else if (status != Z_OK) {
      throw Error(ErrorKind::value, fmt::format("{}: its gzip data is {}", printable(name),
                                                status == Z_BUF_ERROR ? "truncated" : "damaged"));
    }
  }
}

// As iconv names it, or null for UTF-8. The byte-order mark tells, or the zeros in the first character, which is ASCII.
const char* wide_encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\0\0"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || (bytes.size() >= 4 && bytes.substr(1, 3) == "\0\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0')) return "UTF-16BE";
  if (bytes.starts_with("\xFF\xFE") || (bytes.size() >= 2 && bytes[1] == 0)) return "UTF-16LE";
  return nullptr;
}

std::string to_utf8(std::string_view bytes, const char* encoding, std::string_view name) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw Error(ErrorKind::io, fmt::format("{}: this system's iconv cannot convert {}", printable(name), encoding));
  }
  const std::unique_ptr<void, decltype(&iconv_close)> owner(converter, iconv_close);
  std::string text;
  std::string block(kBlock, '\0');
  char* next = const_cast<char*>(bytes.data());
  for (std::size_t left = bytes.size(); left > 0;) {
    check_cancelled();
    char* end = block.data();
    std::size_t room = kBlock;
    const int problem = iconv(converter, &next, &left, &end, &room) == SIZE_MAX ? errno : 0;
    text.append(block.data(), end);
    if (problem == 0 || problem == E2BIG) continue;
    throw Error(
        ErrorKind::value,
        fmt::format("{}:{}: the text begins as {:.6}, but {}", printable(name), std::ranges::count(text, '\n') + 1,
                    encoding, problem == EINVAL ? "it ends inside a character" : "this line is not valid as that"));
  }
  return text;
}

}  // namespace

std::optional<std::string> decode_text(std::string_view bytes, std::string_view name) {
  const bool is_packed = bytes.starts_with(kGzipMagic);
  std::string unpacked = is_packed ? gunzip(bytes, name) : std::string();
  if (is_packed) bytes = unpacked;
  if (const char* encoding = wide_encoding_of(bytes)) return to_utf8(bytes, encoding, name);
  return is_packed ? std::optional(std::move(unpacked)) : std::nullopt;
}

}  // namespace serrate
