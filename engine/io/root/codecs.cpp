#include "io/root/codecs.hpp"

#include <libdeflate.h>
#include <lz4.h>
#include <lzma.h>
#include <xxhash.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <stdexcept>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "io/root/big_endian.hpp"

namespace serrate::root {
namespace {

using std::int64_t;
using std::size_t;

constexpr size_t kHeaderBytes = 9;

template <class Context>
Context* made(Context* context) {
  if (context == nullptr) throw std::bad_alloc();
  return context;
}

bool unpack_zlib(std::string_view block, std::span<char> out) {
  thread_local const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> context(
      made(libdeflate_alloc_decompressor()), libdeflate_free_decompressor);
  return libdeflate_zlib_decompress(context.get(), block.data(), block.size(), out.data(), out.size(), nullptr) ==
         LIBDEFLATE_SUCCESS;
}

bool unpack_lzma(std::string_view block, std::span<char> out) {
  // The highest preset needs 65 MiB.
  std::uint64_t most_memory = 256 << 20;
  size_t taken = 0;
  size_t given = 0;
  const lzma_ret status =
      lzma_stream_buffer_decode(&most_memory, 0, nullptr, reinterpret_cast<const std::uint8_t*>(block.data()), &taken,
                                block.size(), reinterpret_cast<std::uint8_t*>(out.data()), &given, out.size());
  if (status == LZMA_MEM_ERROR) throw std::bad_alloc();
  return status == LZMA_OK && given == out.size();
}

bool unpack_lz4(std::string_view block, std::span<char> out) {
  if (block.size() < sizeof(std::uint64_t)) return false;
  const std::string_view packed = block.substr(sizeof(std::uint64_t));
  return XXH64(packed.data(), packed.size(), 0) == big_endian<std::uint64_t>(block.data()) &&
         LZ4_decompress_safe(packed.data(), out.data(), static_cast<int>(packed.size()),
                             static_cast<int>(out.size())) == std::ssize(out);
}

ZSTD_DCtx* zstd_context() {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(made(ZSTD_createDCtx()),
                                                                                  ZSTD_freeDCtx);
  return context.get();
}

bool unpack_zstd(std::string_view block, std::span<char> out) {
  return ZSTD_decompressDCtx(zstd_context(), out.data(), out.size(), block.data(), block.size()) == out.size();
}

// Stopping early would skip a checksum, so this is for frames with none, which is what ROOT and uproot write.
bool can_stop_early(std::string_view codec, std::string_view block, size_t size) {
  constexpr int kChecksumFlag = 4;
  return codec == "ZS" && block.size() > 4 && (block[4] & kChecksumFlag) == 0 &&
         ZSTD_getFrameContentSize(block.data(), block.size()) == size;
}

bool unpack_start_of_zstd(std::string_view block, std::span<char> out) {
  ZSTD_DCtx_reset(zstd_context(), ZSTD_reset_session_only);
  ZSTD_inBuffer from{block.data(), block.size(), 0};
  ZSTD_outBuffer to{out.data(), out.size(), 0};
  return ZSTD_isError(ZSTD_decompressStream(zstd_context(), &to, &from)) == 0 && to.pos == to.size;
}

// `out` may be shorter than the block's `size`.
bool unpack_block(std::string_view codec, std::string_view block, size_t size, std::span<char> out) {
  const auto whole = codec == "ZS"   ? unpack_zstd
                     : codec == "ZL" ? unpack_zlib
                     : codec == "L4" ? unpack_lz4
                     : codec == "XZ" ? unpack_lzma
                                     : nullptr;
  if (whole == nullptr) throw std::runtime_error("its codec, " + quote(codec) + ", is not zlib, LZ4, zstd or LZMA");
  if (out.size() == size) return whole(block, out);
  if (can_stop_early(codec, block, size)) return unpack_start_of_zstd(block, out);
  const auto scratch = allocate_host(static_cast<int64_t>(size));
  if (!whole(block, {reinterpret_cast<char*>(scratch.get()), size})) return false;
  std::memcpy(out.data(), scratch.get(), out.size());
  return true;
}

size_t three_bytes(std::string_view header, int first) {
  const auto byte = [&](int k) -> size_t { return static_cast<unsigned char>(header[first + k]); };
  return byte(0) | byte(1) << 8 | byte(2) << 16;
}

}  // namespace

void unpack(std::string_view stored, int64_t size, std::span<char> out) {
  // What would not shrink is stored as it is.
  if (std::ssize(stored) == size) return void(stored.copy(out.data(), out.size()));
  const auto refuse_sizes = [] { throw std::runtime_error("its compressed blocks do not add up to its size"); };
  for (auto left = static_cast<size_t>(size); left > 0;) {
    if (stored.size() < kHeaderBytes) refuse_sizes();
    const size_t packed = three_bytes(stored, 3);
    const size_t unpacked = three_bytes(stored, 6);
    if (packed > stored.size() - kHeaderBytes || unpacked > left) refuse_sizes();
    const std::span<char> wanted = out.first(std::min(unpacked, out.size()));
    if (!wanted.empty() && !unpack_block(stored.substr(0, 2), stored.substr(kHeaderBytes, packed), unpacked, wanted)) {
      throw std::runtime_error("it does not decompress");
    }
    stored.remove_prefix(kHeaderBytes + packed);
    out = out.subspan(wanted.size());
    left -= unpacked;
  }
}

}  // namespace serrate::root
