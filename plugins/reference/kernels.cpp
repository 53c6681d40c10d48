#include "kernels.hpp"

#include <algorithm>
#include <numeric>
#include <serrate/sdk/evaluate.hpp>
#include <serrate/sdk/fold.hpp>
#include <serrate/sdk/histogram.hpp>
#include <serrate/sdk/plan.hpp>
#include <serrate/sdk/search.hpp>
#include <serrate/sdk/sort_key.hpp>
#include <vector>

namespace kernels {
namespace {

namespace sdk = serrate::sdk;
using std::int64_t;

// Runs a program for one item at a time.
class Machine {
 public:
  Machine(const serrate_program& program, const Cancellation& cancellation)
      : program_(program), cancellation_(cancellation), uses_lists_(sdk::Plan(program).uses_lists) {}

  // Returns whether the item is present.
  bool run(int64_t index) {
    cancellation_.check();
    const sdk::Item item = uses_lists_ ? locate(index) : sdk::Item{index, 0, 0};
    for (int k = 0; k < program_.instruction_count; ++k) {
      const serrate_instruction& step = program_.instructions[k];
      values_[k] = sdk::evaluate(step, program_.inputs, item, values_[step.a], values_[step.b], values_[step.c]);
    }
    return program_.present == SERRATE_NO_VALUE || values_[program_.present] != 0;
  }

  template <class T>
  T result(int which = 0) const {
    return sdk::from_word<T>(values_[program_.results[which]]);
  }

  void store(const serrate_output* outputs, int64_t at) const {
    for (int r = 0; r < program_.result_count; ++r) {
      sdk::store_word(outputs[r].data, outputs[r].dtype, at, result<std::uint64_t>(r));
    }
  }

 private:
  // Items mostly come in order, so the search for a list goes on from the last one.
  sdk::Item locate(int64_t index) {
    const serrate_lists& lists = program_.lists;
    if (list_ < 0 || index < sdk::list_start(lists, list_)) list_ = sdk::list_of(lists, index);
    while (index >= sdk::list_stop(lists, list_, program_.length)) ++list_;
    return {index, list_, index - sdk::list_start(lists, list_)};
  }

  const serrate_program& program_;
  const Cancellation& cancellation_;
  bool uses_lists_;
  int64_t list_ = -1;
  std::uint64_t values_[SERRATE_MAX_INSTRUCTIONS] = {};
};

int result_type(const serrate_program& program) { return program.instructions[program.results[0]].type; }

// Calls body(T{}) for the C++ type of a number.
template <class Body>
void with_type(int dtype, const Body& body) {
  if (dtype == SERRATE_INT64) body(int64_t{});
  if (dtype == SERRATE_UINT64) body(std::uint64_t{});
  if (dtype == SERRATE_FLOAT32) body(float{});
  if (dtype == SERRATE_FLOAT64) body(double{});
}

// Calls body(list, start, stop) for each list.
template <class Body>
void for_each_list(const serrate_lists& lists, int64_t length, const Body& body) {
  for (int64_t list = 0; list < lists.count; ++list) {
    body(list, sdk::list_start(lists, list), sdk::list_stop(lists, list, length));
  }
}

template <class T>
void prefix_sum(T* items, int64_t length) {
  std::vector<T> totals;
  for (int64_t start = 0; start < length; start += sdk::kScanBlock) {
    T total = 0;
    for (int64_t i = start; i < std::min(length, start + sdk::kScanBlock); ++i) {
      total = sdk::apply<sdk::op::Add>(total, items[i]);
      items[i] = total;
    }
    totals.push_back(total);
  }
  if (totals.size() <= 1) return;
  prefix_sum(totals.data(), std::ssize(totals));
  for (int64_t i = sdk::kScanBlock; i < length; ++i) {
    items[i] = sdk::apply<sdk::op::Add>(totals[i / sdk::kScanBlock - 1], items[i]);
  }
}

template <class Fold>
void reduce_by_folding(const serrate_reduce_args& args, const Cancellation& cancellation) {
  using T = typename Fold::Value;
  Machine machine(*args.program, cancellation);
  for_each_list(args.lists, args.program->length, [&](int64_t list, int64_t start, int64_t stop) {
    static_cast<T*>(args.output)[list] = sdk::fold<Fold>(
        stop - start, [&](int64_t rank) { return machine.run(start + rank) ? machine.result<T>() : Fold::identity(); });
  });
}

template <class T, bool Largest>
void reduce_to_extreme(const serrate_reduce_args& args, const Cancellation& cancellation, bool rank) {
  Machine machine(*args.program, cancellation);
  for_each_list(args.lists, args.program->length, [&](int64_t list, int64_t start, int64_t stop) {
    sdk::Extreme<T, Largest> best;
    for (int64_t i = start; i < stop; ++i) {
      if (machine.run(i)) best.merge(machine.result<T>(), i - start);
    }
    if (rank) {
      static_cast<int64_t*>(args.output)[list] = best.rank;
    } else {
      static_cast<T*>(args.output)[list] = best.value;
    }
    if (args.found != nullptr) args.found[list] = best.rank >= 0 ? 1 : 0;
  });
}

template <class T>
void reduce_to_complex_product(const serrate_reduce_args& args, const Cancellation& cancellation) {
  Machine machine(*args.program, cancellation);
  for_each_list(args.lists, args.program->length, [&](int64_t list, int64_t start, int64_t stop) {
    sdk::ComplexProduct<T> product;
    for (int64_t i = start; i < stop; ++i) {
      if (machine.run(i)) product.multiply(machine.result<T>(0), machine.result<T>(1));
    }
    static_cast<T*>(args.output)[list] = product.real;
    static_cast<T*>(args.imaginary)[list] = product.imaginary;
  });
}

template <class T>
void sort_lists(const serrate_sort_args& args, const Cancellation& cancellation) {
  const T* values = static_cast<const T*>(args.values.data);
  std::vector<int64_t> order;
  for_each_list(args.lists, args.values.length, [&](int64_t /*list*/, int64_t start, int64_t stop) {
    order.resize(stop - start);
    std::iota(order.begin(), order.end(), start);
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
      cancellation.check();
      return sdk::sort_key(values[a], args.descending != 0) < sdk::sort_key(values[b], args.descending != 0);
    });
    for (int64_t i = start; i < stop; ++i) {
      if (args.positions != 0) {
        static_cast<int64_t*>(args.output)[i] = order[i - start] - start;
      } else {
        static_cast<T*>(args.output)[i] = values[order[i - start]];
      }
    }
  });
}

}  // namespace

void map(const serrate_map_args& args, const Cancellation& cancellation) {
  Machine machine(*args.program, cancellation);
  for (int64_t i = 0; i < args.program->length; ++i) {
    machine.run(i);
    machine.store(args.outputs, i);
  }
}

void scan(const serrate_scan_args& args, const Cancellation& cancellation) {
  with_type(result_type(*args.program), [&]<class T>(T) {
    T* output = static_cast<T*>(args.output);
    if (args.leading_zero != 0) *output++ = 0;
    Machine machine(*args.program, cancellation);
    for_each_list(args.lists, args.program->length, [&](int64_t /*list*/, int64_t start, int64_t stop) {
      for (int64_t i = start; i < stop; ++i) {
        machine.run(i);
        output[i] = machine.result<T>();
      }
      prefix_sum(output + start, stop - start);
    });
  });
}

void compact(const serrate_compact_args& args, const Cancellation& cancellation) {
  Machine machine(*args.program, cancellation);
  int64_t kept = 0;
  if (args.new_offsets != nullptr) args.new_offsets[0] = 0;
  for_each_list(args.lists, args.program->length, [&](int64_t list, int64_t start, int64_t stop) {
    for (int64_t i = start; i < stop; ++i) {
      if (machine.run(i)) machine.store(args.outputs, kept++);
    }
    if (args.new_offsets != nullptr) args.new_offsets[list + 1] = kept;
  });
  *args.kept = kept;
}

void reduce(const serrate_reduce_args& args, const Cancellation& cancellation) {
  with_type(result_type(*args.program), [&]<class T>(T) {
    switch (args.reducer) {
      case SERRATE_REDUCE_SUM:
        return reduce_by_folding<sdk::Sum<T>>(args, cancellation);
      case SERRATE_REDUCE_PRODUCT:
        return reduce_by_folding<sdk::Product<T>>(args, cancellation);
      case SERRATE_REDUCE_MIN:
      case SERRATE_REDUCE_ARGMIN:
        return reduce_to_extreme<T, false>(args, cancellation, args.reducer == SERRATE_REDUCE_ARGMIN);
      case SERRATE_REDUCE_MAX:
      case SERRATE_REDUCE_ARGMAX:
        return reduce_to_extreme<T, true>(args, cancellation, args.reducer == SERRATE_REDUCE_ARGMAX);
      default:
        if constexpr (sdk::kIsFloat<T>) reduce_to_complex_product<T>(args, cancellation);
    }
  });
}

void sort(const serrate_sort_args& args, const Cancellation& cancellation) {
  if (args.values.dtype == SERRATE_INT32) return sort_lists<std::int32_t>(args, cancellation);
  with_type(args.values.dtype, [&]<class T>(T) { sort_lists<T>(args, cancellation); });
}

void scatter(const serrate_scatter_args& args, const Cancellation& cancellation) {
  for (int64_t i = 0; i < args.length; ++i) {
    cancellation.check();
    const int64_t position = args.positions[i];
    if (position >= 0 && position < args.output_length) args.output[position] = args.values[i];
  }
}

void search(const serrate_search_args& args, const Cancellation& cancellation) {
  for (int64_t i = 0; i < args.needle_length; ++i) {
    cancellation.check();
    args.output[i] = sdk::search_item(args, i);
  }
}

void histogram(const serrate_histogram_args& args, const Cancellation& cancellation) {
  const bool weighted = args.program->result_count == 2;
  const int64_t width = weighted ? SERRATE_WEIGHT_LIMBS : 1;
  const int type = result_type(*args.program);
  const sdk::UniformBins bins(args.bins, args.low, args.high);
  std::fill_n(args.output, (args.bins + 2) * width, 0);
  Machine machine(*args.program, cancellation);
  for (int64_t i = 0; i < args.program->length; ++i) {
    if (!machine.run(i)) continue;
    const int64_t slot = type == SERRATE_INT64     ? machine.result<int64_t>()
                         : type == SERRATE_FLOAT32 ? bins.slot(machine.result<float>())
                                                   : bins.slot(machine.result<double>());
    if (slot < 0 || slot >= args.bins + 2) continue;
    int64_t* sums = args.output + slot * width;
    if (weighted) {
      sdk::add_weight(machine.result<double>(1), [sums](int limb, int64_t amount) { sums[limb] += amount; });
    } else {
      ++*sums;
    }
  }
}

}  // namespace kernels
