#include "io/root/codecs.hpp"

#include <libdeflate.h>
#include <lz4.h>
#include <lzma.h>
#include <xxhash.h>
#include <zstd.h>

#include <span>
#include <stdexcept>

#include "base/cancellation.hpp"
#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "io/root/big_endian.hpp"

namespace serrate::root {
namespace {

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

bool unpack_zstd(std::string_view block, std::span<char> out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(made(ZSTD_createDCtx()),
                                                                                  ZSTD_freeDCtx);
  return ZSTD_decompressDCtx(context.get(), out.data(), out.size(), block.data(), block.size()) == out.size();
}

bool unpack_block(std::string_view codec, std::string_view block, std::span<char> out) {
  if (codec == "ZS") return unpack_zstd(block, out);
  if (codec == "ZL") return unpack_zlib(block, out);
  if (codec == "L4") return unpack_lz4(block, out);
  if (codec == "XZ") return unpack_lzma(block, out);
  throw std::runtime_error("its codec, " + quote(codec) + ", is not zlib, LZ4, zstd or LZMA");
}

size_t three_bytes(std::string_view header, int first) {
  const auto byte = [&](int k) -> size_t { return static_cast<unsigned char>(header[first + k]); };
  return byte(0) | byte(1) << 8 | byte(2) << 16;
}

}  // namespace

Unpacked unpack(std::string_view stored, std::int64_t size) {
  if (std::ssize(stored) == size) return {stored};
  const auto memory = allocate_host(size);
  const std::span all(reinterpret_cast<char*>(memory.get()), size);
  const auto refuse_sizes = [] { throw std::runtime_error("its compressed blocks do not add up to its size"); };
  for (std::span<char> out = all; !out.empty();) {
    check_cancelled();
    if (stored.size() < kHeaderBytes) refuse_sizes();
    const size_t packed = three_bytes(stored, 3);
    const size_t unpacked = three_bytes(stored, 6);
    if (packed > stored.size() - kHeaderBytes || unpacked > out.size()) refuse_sizes();
    if (!unpack_block(stored.substr(0, 2), stored.substr(kHeaderBytes, packed), out.first(unpacked))) {
      throw std::runtime_error("it does not decompress");
    }
    stored.remove_prefix(kHeaderBytes + packed);
    out = out.subspan(unpacked);
  }
  if (!stored.empty()) refuse_sizes();
  return {{all.data(), all.size()}, memory};
}

}  // namespace serrate::root
