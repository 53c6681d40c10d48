#include "variants.hpp"

#include <vector>

namespace serrate::cpu {
namespace {

std::vector<Variant> detect_variants() {
  std::vector<Variant> variants;
#if defined(__x86_64__)
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  if (has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    variants.push_back({"avx512", &avx512::kLoops});
  }
  if (has_avx2) variants.push_back({"avx2", &avx2::kLoops});
#endif
  variants.push_back({"baseline", &baseline::kLoops});
  return variants;
}

}  // namespace

std::span<const Variant> usable_variants() {
  static const std::vector<Variant> variants = detect_variants();
  return variants;
}

}  // namespace serrate::cpu
