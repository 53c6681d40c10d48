// Runs a program for a batch of consecutive items, on a host or on a device.
#pragma once

#include <serrate/sdk/scalar.hpp>
#include <serrate/sdk/search.hpp>

#include "program.hpp"

/// Before the loop of a long function, whose copies would crowd a device's instruction cache.
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define SERRATE_ROLLED _Pragma("unroll 1")
#else
#define SERRATE_ROLLED
#endif

namespace serrate::kokkos::SERRATE_SDK_TARGET {

/// For a host. The items need not exist.
template <class T>
inline void prefetch_items(const T* data, uint64_t first, int count) {
  constexpr std::size_t kCacheLine = 64;
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(data) + first * sizeof(T);
  for (std::size_t byte = 0; byte < count * sizeof(T); byte += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(address + byte));
  }
}

template <int Batch>
class Interpreter {
  static constexpr int kAlignment = Batch * sizeof(float) < 64 ? Batch * sizeof(float) : 64;

 public:
  struct alignas(kAlignment) Register {
    unsigned char bytes[Batch * sizeof(uint64_t)];
  };

  /// Computes the items from `begin`, which are in `lists`, and writes those that exist to the program's outputs.
  static SERRATE_FN void store(const Program& program, Register* registers, int64_t begin, const int64_t* lists) {
    const int instruction_count = program.instruction_count;
    for (int k = 0; k < instruction_count; ++k) {
      const serrate_instruction step = program.instructions[k];
      execute(program, step,
              {registers + program.targets[k], registers + step.a, registers + step.b, registers + step.c}, begin,
              lists);
    }
    const int64_t left = program.end - begin;
    for (int r = 0; r < program.result_count; ++r) {
      write(registers + program.results[r], program.outputs[r], begin - program.first,
            left < Batch ? static_cast<int>(left) : Batch);
    }
  }

 private:
  // A register never overlaps the operands of the instruction that writes it.
  struct Operands {
    Register *out, *a, *b, *c;
  };

  template <class T>
  static SERRATE_FN T* as(Register* items) {
    return static_cast<T*>(__builtin_assume_aligned(items, kAlignment));
  }

  template <auto Function, class Out, class... In>
  static SERRATE_FN void transform(Out* __restrict out, const In* __restrict... in) {
    for (int k = 0; k < Batch; ++k) out[k] = Function(in[k]...);
  }

  template <class Op, class Out, class... In>
  static SERRATE_COLD_FN void compute_with_rare_path(Out* __restrict out, const In* __restrict... in) {
    int rare = 0;
    if constexpr (sdk::kIsFloat<Out>) {
      for (int k = 0; k < Batch; ++k) {
        out[k] = sdk::canonical(Op::common(in[k]...));
        rare |= Op::is_common(in[k]...) ? 0 : 1;
      }
      if (rare == 0) return;
    }
    SERRATE_ROLLED
    for (int k = 0; k < Batch; ++k) {
      if (!sdk::kIsFloat<Out> || !Op::is_common(in[k]...)) out[k] = sdk::apply<Op>(in[k]...);
    }
  }

  template <class Op, class Out, class... In>
  static SERRATE_FN void compute(Out* __restrict out, const In* __restrict... in) {
    if constexpr (Op::kHasRarePath) {
      compute_with_rare_path<Op>(out, in...);
    } else {
      for (int k = 0; k < Batch; ++k) out[k] = sdk::apply<Op>(in[k]...);
    }
  }

  template <class Body>
  static SERRATE_FN void with_type(int type, const Body& body) {
    switch (type) {
#define SERRATE_CASE(DTYPE, T) \
  case DTYPE:                  \
    return body(static_cast<T>(0));
      SERRATE_VALUE_TYPES(SERRATE_CASE)
#undef SERRATE_CASE
      default:
        return;
    }
  }

  template <class Op>
  static SERRATE_FN void compute_unary(int type, const Operands& at) {
    with_type(type, [&]<class T>(T) {
      if constexpr (sdk::kTakes<Op, T>) compute<Op>(as<T>(at.out), as<T>(at.a));
    });
  }

  template <class Op>
  static SERRATE_FN void compute_binary(int type, const Operands& at) {
    with_type(type, [&]<class T>(T) {
      if constexpr (sdk::kTakes<Op, T>) compute<Op>(as<decltype(Op::any(T{}, T{}))>(at.out), as<T>(at.a), as<T>(at.b));
    });
  }

  // A host's way, unless an index is out of bounds. Most indexes climb, which tells what later batches will read.
  template <int Dtype, class Stored, class Value>
  static bool gather_inside(const Stored* data, uint64_t length, Value* __restrict out,
                            const uint64_t* __restrict indexes) {
    uint64_t signs = 0;
    for (int k = 0; k < Batch; ++k) signs |= indexes[k] | (length - 1 - indexes[k]);
    if (signs >> 63 != 0) return false;
    constexpr int kGroup = 8;
    const uint64_t ahead = 2 * (indexes[Batch - 1] - indexes[0]);
    for (int first = 0; first < Batch; first += kGroup) {
      prefetch_items(data, indexes[first] + ahead, 1);
      for (int k = first; k < first + kGroup; ++k) out[k] = sdk::widen<Dtype, Value>(data[indexes[k]]);
    }
    return true;
  }

  template <int Dtype, class Stored, class Value>
  static SERRATE_FN void read_as(const serrate_input input, Value* __restrict out, const uint64_t* __restrict indexes,
                                 int64_t begin) {
    const auto* __restrict data = static_cast<const Stored*>(input.data);
    if constexpr (Batch == kHostBatch) {
      if (indexes == nullptr) prefetch_items(data, begin + 2 * Batch, Batch);
      if (indexes != nullptr && gather_inside<Dtype>(data, input.length, out, indexes)) return;
    }
    if (indexes == nullptr && begin + Batch <= input.length) {
      return transform<sdk::widen<Dtype, Value, Stored>>(out, data + begin);
    }
    // Storing none until all have been asked for lets a device overlap them.
    Stored items[Batch];
    for (int k = 0; k < Batch; ++k) {
      const uint64_t at = indexes == nullptr ? begin + k : indexes[k];
      items[k] = at < static_cast<uint64_t>(input.length) ? data[at] : Stored{0};
    }
    transform<sdk::widen<Dtype, Value, Stored>>(out, +items);
  }

  // A load has no indexes.
  static SERRATE_FN void read(const serrate_input& input, Register* out, const uint64_t* indexes, int64_t begin) {
    switch (input.dtype) {
#define SERRATE_CASE(DTYPE, Stored, Value) \
  case DTYPE:                              \
    return read_as<DTYPE, Stored>(input, as<Value>(out), indexes, begin);
      SERRATE_DTYPES(SERRATE_CASE)
#undef SERRATE_CASE
      default:
        return;
    }
  }

  template <class T>
  static SERRATE_FN T choose(T a, T b, sdk::Bool condition) {
    return condition != 0 ? a : b;
  }

  template <class To, class From>
  static SERRATE_FN To same_bits(From a) {
    return sdk::from_word<To>(sdk::to_word(a));
  }

  template <class To, class From>
  static SERRATE_FN void convert(const serrate_instruction& step, To* __restrict out, const From* __restrict in) {
    if (step.op == SERRATE_OP_CAST) return transform<sdk::cast<To, From>>(out, in);
    if constexpr (sdk::kIsFloat<To> != sdk::kIsFloat<From>) {
      transform<same_bits<To, From>>(out, in);
    } else if constexpr (std::is_same_v<To, float>) {
      for (int k = 0; k < Batch; ++k) out[k] = sdk::narrow_to_half(in[k]);
    } else if constexpr (std::is_same_v<To, int64_t> && std::is_same_v<From, int64_t>) {
      const auto dtype = static_cast<int>(step.immediate);
      for (int k = 0; k < Batch; ++k) out[k] = sdk::narrow_integer(in[k], dtype);
    }
  }

  static SERRATE_FN void execute(const Program& program, const serrate_instruction& step, const Operands& at,
                                 int64_t begin, const int64_t* __restrict lists) {
    auto* __restrict integers = as<int64_t>(at.out);
    switch (step.op) {
      case SERRATE_OP_CONSTANT:
        return with_type(step.type, [&]<class T>(T) {
          const T value = sdk::from_word<T>(step.immediate);
          for (int k = 0; k < Batch; ++k) as<T>(at.out)[k] = value;
        });
      case SERRATE_OP_INDEX:
        for (int k = 0; k < Batch; ++k) integers[k] = begin + k;
        return;
      case SERRATE_OP_LIST:
        for (int k = 0; k < Batch; ++k) integers[k] = lists[k];
        return;
      case SERRATE_OP_RANK: {
        const serrate_lists all = program.lists;
        for (int k = 0; k < Batch; ++k) integers[k] = begin + k - sdk::list_start(all, lists[k]);
        return;
      }
      case SERRATE_OP_LOAD:
      case SERRATE_OP_GATHER:
        return read(program.inputs[step.immediate], at.out, step.op == SERRATE_OP_LOAD ? nullptr : as<uint64_t>(at.a),
                    begin);
      case SERRATE_OP_SELECT:
        return with_type(step.type, [&]<class T>(T) {
          transform<choose<T>>(as<T>(at.out), as<T>(at.a), as<T>(at.b), as<sdk::Bool>(at.c));
        });
      case SERRATE_OP_CAST:
      case SERRATE_OP_NARROW:
      case SERRATE_OP_BITS:
        return with_type(step.operand_type, [&]<class From>(From) {
          with_type(step.type, [&]<class To>(To) { convert(step, as<To>(at.out), as<From>(at.a)); });
        });
#define SERRATE_CASE(OPCODE, Name) \
  case OPCODE:                     \
    return compute_unary<sdk::op::Name>(step.operand_type, at);
        SERRATE_UNARY_OPS(SERRATE_CASE)
#undef SERRATE_CASE
#define SERRATE_CASE(OPCODE, Name) \
  case OPCODE:                     \
    return compute_binary<sdk::op::Name>(step.operand_type, at);
        SERRATE_BINARY_OPS(SERRATE_CASE)
#undef SERRATE_CASE
      default:
        return;
    }
  }

  template <int Dtype, class Stored, class Value>
  static SERRATE_FN void write_as(const Value* __restrict values, void* output, int64_t begin, int count) {
    Stored* __restrict out = static_cast<Stored*>(output) + begin;
    if (count == Batch) return transform<sdk::shorten<Dtype, Stored, Value>>(out, values);
    SERRATE_ROLLED
    for (int k = 0; k < count; ++k) out[k] = sdk::shorten<Dtype, Stored>(values[k]);
  }

  static SERRATE_FN void write(Register* values, const serrate_output& output, int64_t begin, int count) {
    switch (output.dtype) {
#define SERRATE_CASE(DTYPE, Stored, Value) \
  case DTYPE:                              \
    return write_as<DTYPE, Stored>(as<Value>(values), output.data, begin, count);
      SERRATE_DTYPES(SERRATE_CASE)
#undef SERRATE_CASE
      default:
        return;
    }
  }
};

}  // namespace serrate::kokkos::SERRATE_SDK_TARGET
