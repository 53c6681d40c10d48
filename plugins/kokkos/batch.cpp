// The interpreter of host spaces. It is compiled once for each instruction set, so it uses nothing inline from Kokkos
// or the standard library, whose copies the linker would merge.
#include <serrate/sdk/scalar.hpp>
#include <serrate/sdk/search.hpp>

#include "program.hpp"

namespace serrate::kokkos::SERRATE_SDK_TARGET {
namespace {

// A register never overlaps the operands of the instruction that writes it.
struct Operands {
  void* out;
  const void *a, *b, *c;
};

template <class T>
const T* as(const void* items) {
  return static_cast<const T*>(items);
}

template <auto Function, class Out, class... In>
void transform(Out* __restrict out, const In* __restrict... in) {
  for (int k = 0; k < kBatch; ++k) out[k] = Function(in[k]...);
}

template <class Op, class Out, class... In>
[[gnu::noinline]] void compute(Out* __restrict out, const In* __restrict... in) {
  if constexpr (Op::kHasRarePath && sdk::kIsFloat<Out>) {
    int rare = 0;
    for (int k = 0; k < kBatch; ++k) {
      out[k] = sdk::canonical(Op::common(in[k]...));
      rare |= Op::is_common(in[k]...) ? 0 : 1;
    }
    for (int k = 0; rare != 0 && k < kBatch; ++k) {
      if (!Op::is_common(in[k]...)) out[k] = sdk::apply<Op>(in[k]...);
    }
  } else {
    for (int k = 0; k < kBatch; ++k) out[k] = sdk::apply<Op>(in[k]...);
  }
}

template <class Body>
SERRATE_FN void with_type(int type, const Body& body) {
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
SERRATE_FN void compute_unary(int type, const Operands& at) {
  with_type(type, [&]<class T>(T) {
    if constexpr (sdk::kTakes<Op, T>) compute<Op>(static_cast<T*>(at.out), as<T>(at.a));
  });
}

template <class Op>
SERRATE_FN void compute_binary(int type, const Operands& at) {
  with_type(type, [&]<class T>(T) {
    if constexpr (sdk::kTakes<Op, T>)
      compute<Op>(static_cast<decltype(Op::any(T{}, T{}))*>(at.out), as<T>(at.a), as<T>(at.b));
  });
}

template <int Dtype, class Stored, class Value>
void read_as(const serrate_input& input, Value* __restrict out, const uint64_t* indexes, int64_t begin) {
  const Stored* data = as<Stored>(input.data);
  if (indexes == nullptr && begin + kBatch <= input.length) {
    return transform<sdk::widen<Dtype, Value, Stored>>(out, data + begin);
  }
  const auto length = static_cast<uint64_t>(input.length);
#pragma GCC unroll 4
  for (int k = 0; k < kBatch; ++k) {
    const uint64_t at = indexes == nullptr ? begin + k : indexes[k];
    out[k] = at < length ? sdk::widen<Dtype, Value>(data[at]) : 0;
  }
}

// A load has no indexes.
void read(const serrate_input& input, void* out, const uint64_t* indexes, int64_t begin) {
  switch (input.dtype) {
#define SERRATE_CASE(DTYPE, Stored, Value) \
  case DTYPE:                              \
    return read_as<DTYPE, Stored>(input, static_cast<std::add_pointer_t<Value>>(out), indexes, begin);
    SERRATE_DTYPES(SERRATE_CASE)
#undef SERRATE_CASE
    default:
      return;
  }
}

// Each list that starts in the batch writes its number at its first item, and a running maximum fills the rest.
void find_lists(const Program& program, int64_t begin, int64_t& list, int64_t* lists) {
  const int64_t* offsets = program.lists.offsets;
  for (int k = 0; k < kBatch; ++k) lists[k] = 0;
  if (offsets == nullptr) return;
  if (offsets[list] > begin) list = 0;
  if (offsets[list + 1] <= begin) list += sdk::bisect(offsets + list + 1, program.lists.count - list, begin, true);
  const int64_t end = begin + kBatch < program.length ? begin + kBatch + 1 : program.length;
  int64_t current = list;
  int64_t starts[kBatch + 1] = {};
  for (; offsets[list + 1] < end; ++list) starts[offsets[list + 1] - begin] = list + 1;
  for (int k = 0; k < kBatch; ++k) lists[k] = current = starts[k] > current ? starts[k] : current;
}

template <class T>
SERRATE_FN T choose(T a, T b, sdk::Bool condition) {
  return condition != 0 ? a : b;
}

template <class To, class From>
SERRATE_FN To same_bits(From a) {
  return sdk::from_word<To>(sdk::to_word(a));
}

template <class To, class From>
void convert(const serrate_instruction& step, To* __restrict out, const From* in) {
  if (step.op == SERRATE_OP_CAST) return transform<sdk::cast<To, From>>(out, in);
  if constexpr (sdk::kIsFloat<To> != sdk::kIsFloat<From>) {
    transform<same_bits<To, From>>(out, in);
  } else if constexpr (std::is_same_v<To, float>) {
    for (int k = 0; k < kBatch; ++k) out[k] = sdk::narrow_to_half(in[k]);
  } else if constexpr (std::is_same_v<To, int64_t> && std::is_same_v<From, int64_t>) {
    const auto dtype = static_cast<int>(step.immediate);
    for (int k = 0; k < kBatch; ++k) out[k] = sdk::narrow_integer(in[k], dtype);
  }
}

void execute(const Program& program, const serrate_instruction& step, Operands at, int64_t begin,
             const int64_t* lists) {
  auto* __restrict integers = static_cast<int64_t*>(at.out);
  switch (step.op) {
    case SERRATE_OP_CONSTANT:
      return with_type(step.type, [&]<class T>(T) {
        const T value = sdk::from_word<T>(step.immediate);
        for (int k = 0; k < kBatch; ++k) static_cast<T*>(at.out)[k] = value;
      });
    case SERRATE_OP_INDEX:
      for (int k = 0; k < kBatch; ++k) integers[k] = begin + k;
      return;
    case SERRATE_OP_LIST:
      for (int k = 0; k < kBatch; ++k) integers[k] = lists[k];
      return;
    case SERRATE_OP_RANK:
      for (int k = 0; k < kBatch; ++k) integers[k] = begin + k - sdk::list_start(program.lists, lists[k]);
      return;
    case SERRATE_OP_LOAD:
    case SERRATE_OP_GATHER:
      return read(program.inputs[step.immediate], at.out, step.op == SERRATE_OP_LOAD ? nullptr : as<uint64_t>(at.a),
                  begin);
    case SERRATE_OP_SELECT:
      return with_type(step.type, [&]<class T>(T) {
        transform<choose<T>>(static_cast<T*>(at.out), as<T>(at.a), as<T>(at.b), as<sdk::Bool>(at.c));
      });
    case SERRATE_OP_CAST:
    case SERRATE_OP_NARROW:
    case SERRATE_OP_BITS:
      return with_type(step.operand_type, [&]<class From>(From) {
        with_type(step.type, [&]<class To>(To) { convert(step, static_cast<To*>(at.out), as<From>(at.a)); });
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

void run(const Program& program, BatchRegister* registers, int64_t begin, int64_t& list) {
  int64_t lists[kBatch];
  if (program.uses_lists) find_lists(program, begin, list, lists);
  for (int k = 0; k < program.instruction_count; ++k) {
    const serrate_instruction& step = program.instructions[k];
    execute(program, step, {registers + program.targets[k], registers + step.a, registers + step.b, registers + step.c},
            begin, lists);
  }
}

template <int Dtype, class Stored, class Value>
void store_as(const Value* values, void* output, int64_t begin, int count) {
  Stored* __restrict out = static_cast<Stored*>(output) + begin;
  for (int k = 0; k < count; ++k) out[k] = sdk::shorten<Dtype, Stored>(values[k]);
}

void store(const BatchRegister& values, const serrate_output& output, int64_t begin, int count) {
  switch (output.dtype) {
#define SERRATE_CASE(DTYPE, Stored, Value) \
  case DTYPE:                              \
    return store_as<DTYPE, Stored>(as<Value>(&values), output.data, begin, count);
    SERRATE_DTYPES(SERRATE_CASE)
#undef SERRATE_CASE
    default:
      return;
  }
}

}  // namespace

constinit const BatchLoops kBatchLoops = {run, store};

}  // namespace serrate::kokkos::SERRATE_SDK_TARGET
