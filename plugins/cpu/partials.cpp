#include "partials.hpp"

#include <serrate/sdk/fold.hpp>

namespace serrate::cpu {
namespace {

// These two join the partial results of one list, which arrive in order.
template <class Fold>
struct Total {
  using T = typename Fold::Value;
  sdk::PairTree<Fold> tree;

  void add(Partial part, int64_t /*first_rank*/) { tree.add(sdk::from_word<T>(part.word)); }
  Partial result() const { return {sdk::to_word(sdk::settle(tree.result())), 0}; }
};

template <class T, bool Largest>
struct Best {
  sdk::Extreme<T, Largest> best;

  void add(Partial part, int64_t first_rank) {
    if (part.rank >= 0) best.merge(sdk::from_word<T>(part.word), first_rank + part.rank);
  }
  Partial result() const { return {sdk::to_word(best.value), best.rank}; }
};

template <class Joiner>
Partial join_with(Range items, int64_t step, const std::function<Partial(Range)>& part) {
  Joiner joiner;
  for (int64_t begin = items.begin; begin < items.end; begin += step) {
    joiner.add(part({begin, std::min(begin + step, items.end)}), begin - items.begin);
  }
  return joiner.result();
}

template <class T>
Join choose_for_type(int reducer) {
  if (reducer == SERRATE_REDUCE_SUM) return join_with<Total<sdk::Sum<T>>>;
  if (reducer == SERRATE_REDUCE_PRODUCT) return join_with<Total<sdk::Product<T>>>;
  const bool largest = reducer == SERRATE_REDUCE_MAX || reducer == SERRATE_REDUCE_ARGMAX;
  return largest ? join_with<Best<T, true>> : join_with<Best<T, false>>;
}

}  // namespace

Join choose_join(const serrate_reduce_args& args) {
  const int type = result_type(*args.program);
  if (type == SERRATE_INT64) return choose_for_type<int64_t>(args.reducer);
  if (type == SERRATE_UINT64) return choose_for_type<uint64_t>(args.reducer);
  return type == SERRATE_FLOAT32 ? choose_for_type<float>(args.reducer) : choose_for_type<double>(args.reducer);
}

}  // namespace serrate::cpu
