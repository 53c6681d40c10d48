// libFuzzer's way into the target that SERRATE_FUZZ_TARGET names.
#include <cstdint>

#include "targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  serrate::fuzz::SERRATE_FUZZ_TARGET({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
