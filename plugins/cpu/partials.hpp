// The results of parts of a list: joining them, and writing the whole list's.
#pragma once

#include <serrate/sdk/types.hpp>

#include "kernels.hpp"

namespace serrate::cpu {

/// Joins part(range) for consecutive ranges of `step` items. A part's rank counts from the start of its range. For a
/// sum or a product, the parts are aligned runs of 2^k chunks.
using Join = Partial (*)(Range items, int64_t step, const std::function<Partial(Range)>& part);

Join choose_join(const serrate_reduce_args& args);

inline bool gives_rank(const serrate_reduce_args& args) { return args.reducer >= SERRATE_REDUCE_ARGMIN; }

inline int output_type(const serrate_reduce_args& args) {
  return gives_rank(args) ? SERRATE_INT64 : result_type(*args.program);
}

inline void write_result(const serrate_reduce_args& args, int64_t list, Partial result) {
  sdk::store_word(args.output, output_type(args), list, gives_rank(args) ? sdk::to_word(result.rank) : result.word);
  if (args.found != nullptr) args.found[list] = result.rank >= 0 ? 1 : 0;
}

}  // namespace serrate::cpu
