#include "io/formats/rebind.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

namespace serrate::files {
namespace {

using Address = Elf64_Addr;

struct Request {
  std::span<const std::string_view> libraries;
  std::span<const Binding> bindings;
};

template <class T>
T* at(Address address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// Other relocations set variables, which the library may have changed since.
bool fills_table_of_imports(Elf64_Xword type) {
#if defined(__x86_64__)
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
#elif defined(__aarch64__)
  return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
#else
  return false;
#endif
}

class Library {
 public:
  explicit Library(const dl_phdr_info& loaded) : base_(loaded.dlpi_addr) {
    for (const Elf64_Phdr& segment : std::span(loaded.dlpi_phdr, loaded.dlpi_phnum)) {
      const Address start = base_ + segment.p_vaddr;
      if (segment.p_type == PT_GNU_RELRO) sealed_ = {page_of(start), page_of(start + segment.p_memsz)};
      if (segment.p_type != PT_DYNAMIC) continue;
      for (const auto* entry = at<Elf64_Dyn>(start); entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag < DT_NUM) entries_[entry->d_tag] = entry->d_un.d_val;
      }
    }
  }

  void rebind(std::span<const Binding> bindings) const {
    for (const auto& [list, bytes] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
      for (const Elf64_Rela& relocation : std::span(table<Elf64_Rela>(list), entries_[bytes] / sizeof(Elf64_Rela))) {
        if (!fills_table_of_imports(ELF64_R_TYPE(relocation.r_info))) continue;
        const Elf64_Sym& symbol = table<Elf64_Sym>(DT_SYMTAB)[ELF64_R_SYM(relocation.r_info)];
        if (symbol.st_shndx != SHN_UNDEF) continue;
        const std::string_view name = table<char>(DT_STRTAB) + symbol.st_name;
        const auto found = std::find_if(bindings.begin(), bindings.end(),
                                        [name](const Binding& binding) { return binding.symbol == name; });
        if (found != bindings.end()) store(base_ + relocation.r_offset, found->function);
      }
    }
  }

 private:
  static Address page_of(Address address) { return address - address % getpagesize(); }

  /// Only some loaders have added the base.
  template <class T>
  const T* table(int tag) const {
    return at<T>(entries_[tag] < base_ ? base_ + entries_[tag] : entries_[tag]);
  }

  void store(Address slot, void* function) const {
    const bool is_sealed = slot >= sealed_.first && slot < sealed_.second;
    if (is_sealed && mprotect(at<void>(page_of(slot)), 1, PROT_READ | PROT_WRITE) != 0) return;
    std::atomic_ref(*at<void*>(slot)).store(function);
    if (is_sealed) mprotect(at<void>(page_of(slot)), 1, PROT_READ);
  }

  Address base_;
  std::array<Address, DT_NUM> entries_{};
  /// The pages that the loader made read-only.
  std::pair<Address, Address> sealed_;
};

int visit(dl_phdr_info* loaded, std::size_t /*size*/, void* context) {
  const Request& request = *static_cast<const Request*>(context);
  const std::string_view path = loaded->dlpi_name;
  const auto is_named = [name = path.substr(path.rfind('/') + 1)](std::string_view start) {
    return name.starts_with(start);
  };
  if (std::any_of(request.libraries.begin(), request.libraries.end(), is_named)) {
    Library(*loaded).rebind(request.bindings);
  }
  return 0;
}

}  // namespace

void rebind(std::span<const std::string_view> libraries, std::span<const Binding> bindings) noexcept {
  Request request{libraries, bindings};
  dl_iterate_phdr(visit, &request);
}

}  // namespace serrate::files
