/* The contract between Serrate and a backend. C99.
 *
 * A plugin is a shared library that exports one function, serrate_plugin(), which returns a table.
 *
 * Versions. The major version must match; any minor version loads. A struct that begins with `size` holds its own
 * sizeof there and grows only at the end. The other structs, and all enum values, never change. Whatever came
 * after 1.0 is optional: where a plugin lacks it, the engine does the same work with 1.0 calls and gets the same bits.
 *
 * Errors. No exception crosses this boundary. A fallible call returns a status and, unless that is SERRATE_OK, writes
 * a message to the caller's serrate_error. A kernel never traps, whatever values its inputs hold.
 *
 * Order. Several threads may use one context at once. Its calls take effect as if run one after another: each sees
 * the results of all that returned before it began. A backend whose memory is SERRATE_MEMORY_HOST finishes each call
 * before returning, and accepts any host pointer. Others may return early, but must have read the argument structs.
 *
 * Pointers. "Backend memory" is aligned to its item's size and no further. It may be null when it holds no items.
 * Outputs overlap neither inputs nor each other. A kernel writes every item of its outputs and nothing else, unless
 * its contract says otherwise.
 *
 * Bits. Every result is defined to the bit, by this header and the SDK in serrate/sdk: round to nearest, subnormals
 * kept and no contraction, whatever floating-point mode the calling thread has.
 */
#ifndef SERRATE_PLUGIN_H
#define SERRATE_PLUGIN_H

/* NOLINTBEGIN(modernize-*) */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SERRATE_ABI_MAJOR 1
#define SERRATE_ABI_MINOR 1

typedef enum serrate_status {
  SERRATE_OK = 0,
  SERRATE_FAILED = 1,
  SERRATE_OUT_OF_MEMORY = 2,
  SERRATE_CANCELLED = 3
} serrate_status;

typedef struct serrate_error {
  char message[512]; /* Zero-terminated UTF-8. */
} serrate_error;

/* ---- Types -------------------------------------------------------------------------------------------------------
 * Memory holds all twelve. Programs compute in the first five, the value types. A load widens exactly: INT8 to UINT32
 * become INT64, FLOAT16 becomes FLOAT32, and any non-zero byte becomes the BOOL 1. A store drops the same bits. */
typedef enum serrate_dtype {
  SERRATE_BOOL = 0,
  SERRATE_INT64 = 1,
  SERRATE_UINT64 = 2,
  SERRATE_FLOAT32 = 3,
  SERRATE_FLOAT64 = 4,
  SERRATE_INT8 = 5,
  SERRATE_INT16 = 6,
  SERRATE_INT32 = 7,
  SERRATE_UINT8 = 8,
  SERRATE_UINT16 = 9,
  SERRATE_UINT32 = 10,
  SERRATE_FLOAT16 = 11
} serrate_dtype;

/* ---- Programs ----------------------------------------------------------------------------------------------------
 * A program computes values for each item 0 <= i < length. Instruction k defines value k from earlier values a, b, c.
 * serrate/sdk/opcodes.hpp lists each opcode's operands and types; serrate/sdk/scalar.hpp defines those from CAST on. */
typedef enum serrate_op {
  SERRATE_OP_CONSTANT = 0, /* The low bytes of `immediate`; the others are zero. */
  SERRATE_OP_INDEX = 1,    /* i */
  SERRATE_OP_LIST = 2,     /* The list l of the program's `lists` with offsets[l] <= i < offsets[l + 1]. */
  SERRATE_OP_RANK = 3,     /* i - offsets[l] */
  SERRATE_OP_LOAD = 4,     /* inputs[immediate][i]; that input has at least `length` items. */
  SERRATE_OP_GATHER = 5,   /* inputs[immediate][a], for an INT64 a. Outside the input: zero, touching no memory. */
  SERRATE_OP_SELECT = 6,   /* c ? a : b, for a BOOL c. Keeps bits. */
  SERRATE_OP_CAST = 7,     /* a, converted to another value type. */
  SERRATE_OP_NARROW = 8,   /* a, wrapped or rounded to the dtype in `immediate` and widened again. */
  SERRATE_OP_BITS = 9,     /* The bits of a float as an INT64 (zero-extended), or the reverse (the low bits). */

  SERRATE_OP_NEGATE = 16,
  SERRATE_OP_ABS = 17,
  SERRATE_OP_NOT = 18,
  SERRATE_OP_SQRT = 19,
  SERRATE_OP_FLOOR = 20,
  SERRATE_OP_CEIL = 21,
  SERRATE_OP_TRUNC = 22,
  SERRATE_OP_RINT = 23,
  SERRATE_OP_EXP = 24,
  SERRATE_OP_EXP2 = 25,
  SERRATE_OP_EXPM1 = 26,
  SERRATE_OP_LOG = 27,
  SERRATE_OP_LOG2 = 28,
  SERRATE_OP_LOG10 = 29,
  SERRATE_OP_LOG1P = 30,
  SERRATE_OP_SIN = 31,
  SERRATE_OP_COS = 32,
  SERRATE_OP_TAN = 33,
  SERRATE_OP_ASIN = 34,
  SERRATE_OP_ACOS = 35,
  SERRATE_OP_ATAN = 36,
  SERRATE_OP_SINH = 37,
  SERRATE_OP_COSH = 38,
  SERRATE_OP_TANH = 39,
  SERRATE_OP_ASINH = 40,
  SERRATE_OP_ACOSH = 41,
  SERRATE_OP_ATANH = 42,
  SERRATE_OP_CBRT = 43,

  SERRATE_OP_ADD = 64,
  SERRATE_OP_SUBTRACT = 65,
  SERRATE_OP_MULTIPLY = 66,
  SERRATE_OP_DIVIDE = 67,
  SERRATE_OP_FLOOR_DIVIDE = 68,
  SERRATE_OP_REMAINDER = 69,
  SERRATE_OP_FMOD = 70,
  SERRATE_OP_POWER = 71,
  SERRATE_OP_MINIMUM = 72,
  SERRATE_OP_MAXIMUM = 73,
  SERRATE_OP_COPYSIGN = 74,
  SERRATE_OP_ATAN2 = 75,
  SERRATE_OP_HYPOT = 76,
  SERRATE_OP_AND = 77,
  SERRATE_OP_OR = 78,
  SERRATE_OP_XOR = 79,
  SERRATE_OP_SHIFT_LEFT = 80,
  SERRATE_OP_SHIFT_RIGHT = 81,
  SERRATE_OP_EQUAL = 82,
  SERRATE_OP_NOT_EQUAL = 83,
  SERRATE_OP_LESS = 84,
  SERRATE_OP_LESS_EQUAL = 85
} serrate_op;

#define SERRATE_MAX_INSTRUCTIONS 256
#define SERRATE_MAX_INPUTS 48
#define SERRATE_MAX_RESULTS 16
#define SERRATE_NO_VALUE (-1)

typedef struct serrate_instruction {
  uint8_t op;           /* serrate_op */
  uint8_t type;         /* The value type of the result. */
  uint8_t operand_type; /* The value type of a, and of b. Equal to `type` where there is no operand. */
  uint8_t a, b, c;      /* Zero where unused. */
  uint8_t reserved[2];
  uint64_t immediate;
} serrate_instruction;

typedef struct serrate_input {
  const void* data; /* Backend memory. */
  int64_t length;
  int32_t dtype;
  int32_t reserved;
} serrate_input;

typedef struct serrate_output {
  void* data;    /* Backend memory. */
  int32_t dtype; /* A dtype that widens to its result's value type. */
  int32_t reserved;
} serrate_output;

/* A division of `length` items into lists: count + 1 offsets in backend memory, which start at 0, never decrease and
 * end at `length`. Null offsets stand for one list of all items, and count is then 1. */
typedef struct serrate_lists {
  const int64_t* offsets;
  int64_t count;
} serrate_lists;

typedef struct serrate_program {
  size_t size;
  int64_t length;
  serrate_lists lists; /* What LIST and RANK refer to. Often, but not always, the lists that the kernel is given. */
  const serrate_instruction* instructions;
  const serrate_input* inputs;
  const int32_t* results; /* The values that the kernel consumes. One value may appear twice. */
  int32_t instruction_count;
  int32_t input_count;
  int32_t result_count;
  int32_t present; /* A BOOL value that is false for absent items, or SERRATE_NO_VALUE. Never set for map or scan. */
} serrate_program;

/* ---- Kernels ---------------------------------------------------------------------------------------------------- */

/* outputs[r][i] = result r of item i. */
typedef struct serrate_map_args {
  size_t size;
  const serrate_program* program;
  const serrate_output* outputs; /* One for each result. */
} serrate_map_args;

/* Inclusive prefix sums of the one result (INT64, FLOAT32 or FLOAT64) within each list. Integers wrap; floats follow
 * the order in serrate/sdk/fold.hpp. */
typedef struct serrate_scan_args {
  size_t size;
  const serrate_program* program;
  serrate_lists lists;
  void* output;         /* `length` items of the result's type. */
  int32_t leading_zero; /* Write a zero first, so length + 1 items: counts become offsets. INT64, null offsets only. */
} serrate_scan_args;

/* Writes the results (there may be none) of the present items, in order and without gaps. */
typedef struct serrate_compact_args {
  size_t size;
  const serrate_program* program;
  const serrate_output* outputs; /* Room for `length` items each. What lies beyond the kept items is unspecified. */
  serrate_lists lists;
  int64_t* new_offsets; /* count + 1 items: how many kept items lie before each offset. Null if the offsets are. */
  int64_t* kept;        /* Host memory: the number of kept items, set on return. */
} serrate_compact_args;

typedef enum serrate_reducer {
  SERRATE_REDUCE_SUM = 0,
  SERRATE_REDUCE_PRODUCT = 1,
  SERRATE_REDUCE_MIN = 2,
  SERRATE_REDUCE_MAX = 3,
  SERRATE_REDUCE_ARGMIN = 4,
  SERRATE_REDUCE_ARGMAX = 5,
  SERRATE_REDUCE_COMPLEX_PRODUCT = 6 /* Two float results, the real and imaginary parts, and two outputs. */
} serrate_reducer;

/* Reduces the one result (INT64, UINT64, FLOAT32 or FLOAT64) over each list. An absent item is skipped and keeps its
 * position. serrate/sdk/fold.hpp defines the order, ties, NaN and what an empty list gives. */
typedef struct serrate_reduce_args {
  size_t size;
  const serrate_program* program;
  serrate_lists lists;
  void* output;    /* One item for each list: an INT64 rank for ARGMIN and ARGMAX, otherwise of the result's type. */
  void* imaginary; /* The second output of COMPLEX_PRODUCT, otherwise null. */
  int32_t reducer;
  uint8_t* found; /* Null or, for MIN to ARGMAX, a BOOL for each list: whether any of its items is present. */
} serrate_reduce_args;

/* Sorts each list, stably, by the unsigned keys of serrate/sdk/sort_key.hpp. Values keep their bits. */
typedef struct serrate_sort_args {
  size_t size;
  serrate_input values; /* INT32, INT64, UINT64, FLOAT32 or FLOAT64. */
  serrate_lists lists;
  void* output; /* One item for each value. */
  int32_t descending;
  int32_t positions; /* Write each value's former rank in its list, as INT64, instead of the value. */
} serrate_sort_args;

/* output[positions[i]] = values[i]. Positions outside the output are skipped and the others are distinct. The rest of
 * the output stays as it was. */
typedef struct serrate_scatter_args {
  size_t size;
  const int64_t* values;
  const int64_t* positions;
  int64_t length;
  int64_t* output;
  int64_t output_length;
} serrate_scatter_args;

/* output[i] = the rank at which needles[i] belongs in its list of `sorted`, by bisect() in serrate/sdk/search.hpp,
 * which also settles what an unsorted list gives. */
typedef struct serrate_search_args {
  size_t size;
  const int64_t* sorted;
  int64_t sorted_length;
  serrate_lists sorted_lists;
  const int64_t* needles;
  int64_t needle_length;
  serrate_lists needle_lists; /* As many as sorted_lists; both offsets are null, or neither. */
  int64_t* output;
  int32_t right; /* After equal items rather than before them. */
} serrate_search_args;

#define SERRATE_WEIGHT_LIMBS 204
#define SERRATE_MAX_WEIGHTED_LENGTH (INT64_C(1) << 30) /* So that no limb overflows. */

/* Counts the present items in bins + 2 slots: underflow, the bins, overflow. An INT64 first result is the slot itself;
 * a float is given one by UniformBins in serrate/sdk/histogram.hpp. An item with no such slot is skipped. A second
 * result is a FLOAT64 weight, which add_weight() in the same header spreads over its slot's limbs. */
typedef struct serrate_histogram_args {
  size_t size;
  const serrate_program* program;
  int64_t bins;
  double low, high;
  int64_t* output; /* For each slot its count or, with weights, SERRATE_WEIGHT_LIMBS sums. Overwritten, not added to. */
} serrate_histogram_args;

/* ---- The table -------------------------------------------------------------------------------------------------- */

typedef struct serrate_context serrate_context; /* Defined by each plugin. */

typedef struct serrate_context_options {
  size_t size;
  int32_t device;      /* From 0. One that does not exist is an error. */
  int32_t threads;     /* 0 for the backend's default. A backend with no such setting ignores it. */
  const char* variant; /* One of the probe's variants, or null for the best. Any other is an error. */
} serrate_context_options;

typedef struct serrate_probe {
  size_t size;
  char description[256]; /* What it runs on, for people. */
  char variants[128];    /* Comma-separated code paths that this machine can run, the best first. May be empty. */
} serrate_probe;

/* All but PRIVATE have DLPack's device type values. An engine takes one that it does not know for PRIVATE. */
typedef enum serrate_memory_space {
  SERRATE_MEMORY_PRIVATE = 0,
  SERRATE_MEMORY_HOST = 1,
  SERRATE_MEMORY_CUDA = 2,
  SERRATE_MEMORY_ROCM = 10 /* Since 1.1. */
} serrate_memory_space;

typedef enum serrate_copy_kind {
  SERRATE_COPY_FROM_HOST = 0, /* The source may be reused on return. */
  SERRATE_COPY_TO_HOST = 1,   /* The bytes have arrived on return. */
  SERRATE_COPY_WITHIN = 2
} serrate_copy_kind;

typedef struct serrate_download {
  const void* from; /* Backend memory. */
  void* to;         /* Host memory. */
  size_t bytes;     /* May be 0, and then the pointers may be null. */
} serrate_download;

typedef struct serrate_memory_stats {
  size_t size;
  int64_t bytes_in_use; /* Allocated and not yet released, a kernel's scratch included. */
  int64_t peak_bytes;   /* The most in use since the context was created or last trimmed. */
  int64_t bytes_pooled; /* Released and kept for reuse. */
} serrate_memory_stats;

typedef struct serrate_plugin_table {
  size_t size;
  uint32_t abi_major;
  uint32_t abi_minor;
  const char* name;     /* Lower-case letters, digits and underscores. */
  int32_t memory_space; /* serrate_memory_space */

  /* Fails, with the reason, if the backend cannot run on this machine. */
  serrate_status (*probe)(serrate_probe* probe, serrate_error* error);
  serrate_status (*create_context)(const serrate_context_options* options, serrate_context** context,
                                   serrate_error* error);
  /* Called after all of the context's memory is released, or never. */
  void (*destroy_context)(serrate_context* context);

  /* bytes > 0. Before failing for lack of memory, a backend empties its pool and tries again. */
  serrate_status (*allocate)(serrate_context* context, size_t bytes, void** memory, serrate_error* error);
  /* Takes the size that was allocated. Earlier calls may still be using the memory. Also called during exit. */
  void (*release)(serrate_context* context, void* memory, size_t bytes);
  serrate_status (*copy)(serrate_context* context, void* to, const void* from, size_t bytes, int32_t kind,
                         serrate_error* error);
  /* Waits for all earlier calls. */
  serrate_status (*synchronize)(serrate_context* context, serrate_error* error);
  void (*memory_stats)(serrate_context* context, serrate_memory_stats* stats);
  /* Returns pooled memory to the system. */
  void (*trim)(serrate_context* context);
  /* While set, kernels fail with SERRATE_CANCELLED; one that is running may stop early. Async-signal-safe. */
  void (*set_cancelled)(serrate_context* context, int32_t cancelled);
  /* With `context_waits`, later calls wait for the work so far of a native stream, or of every stream on the device if
   * it is (void*)-1. Without, the stream waits for the context's. Null in a backend that has no streams. */
  serrate_status (*order_stream)(serrate_context* context, void* stream, int32_t context_waits, serrate_error* error);

  serrate_status (*map)(serrate_context* context, const serrate_map_args* args, serrate_error* error);
  serrate_status (*scan)(serrate_context* context, const serrate_scan_args* args, serrate_error* error);
  serrate_status (*compact)(serrate_context* context, const serrate_compact_args* args, serrate_error* error);
  serrate_status (*reduce)(serrate_context* context, const serrate_reduce_args* args, serrate_error* error);
  serrate_status (*sort)(serrate_context* context, const serrate_sort_args* args, serrate_error* error);
  serrate_status (*scatter)(serrate_context* context, const serrate_scatter_args* args, serrate_error* error);
  serrate_status (*search)(serrate_context* context, const serrate_search_args* args, serrate_error* error);
  serrate_status (*histogram)(serrate_context* context, const serrate_histogram_args* args, serrate_error* error);

  /* Since 1.1: what the plugin offers beyond the above. Each entry may be null. */

  /* Whether the plugin runs an opcode, as it must all of 1.0. With this entry it also promises that a kernel whose
   * program holds any other fails with SERRATE_FAILED. Null stands for the opcodes of 1.0, and no such promise. */
  int32_t (*has_op)(int32_t op);
  /* Copies `count` ranges to the host, waiting for earlier calls only once. All have arrived on return. The
   * destinations do not overlap. Host backends have nothing to wait for, and no use for this. */
  serrate_status (*download_together)(serrate_context* context, const serrate_download* ranges, size_t count,
                                      serrate_error* error);
  /* The number that CUDA or ROCm gives the context's GPU. Null if that is the device in the context's options. */
  int32_t (*gpu_number)(serrate_context* context);
  /* For a backend that compiles programs at run time: describes its compiler, or fails with the reason that it cannot
   * compile here. Called only for people, after a probe that succeeded, so it may take a second. */
  serrate_status (*probe_compiler)(serrate_probe* probe, serrate_error* error);
} serrate_plugin_table;

/* The one export. It does no work, cannot fail, and returns a table that lives as long as the process. */
__attribute__((visibility("default"))) const serrate_plugin_table* serrate_plugin(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
