#include "runtime/device/elf_check.hpp"

#include <elf.h>

#include <cstring>
#include <filesystem>
#include <fstream>

namespace serrate {

std::string check_shared_library(const std::string& path) {
  std::error_code failure;
  const std::uintmax_t size = std::filesystem::file_size(path, failure);
  if (failure) return failure.message();
  std::ifstream file(path, std::ios::binary);
  if (!file) return "it cannot be read";

  Elf64_Ehdr header{};
  file.read(reinterpret_cast<char*>(&header), sizeof header);
  if (!file || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64) {
    return "it is not a 64-bit shared library";
  }
  file.seekg(static_cast<std::streamoff>(header.e_phoff));
  for (int k = 0; k < header.e_phnum; ++k) {
    Elf64_Phdr segment{};
    file.read(reinterpret_cast<char*>(&segment), sizeof segment);
    if (!file || segment.p_offset > size || segment.p_filesz > size - segment.p_offset) return "it is truncated";
  }
  return {};
}

}  // namespace serrate
