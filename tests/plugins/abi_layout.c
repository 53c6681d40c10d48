/* Pins what a built plugin depends on, for 64-bit Linux. Lines may be added; changing one needs a new major version.
 * Structs that begin with their size may grow, so only their fields are pinned. */
#include <serrate/plugin.h>
#include <stdio.h>

typedef struct pin {
  const char* what;
  long long actual;
  long long expected;
} pin;

/* clang-format off */
#define VALUE(expression, expected) {#expression, (long long)(expression), expected}
#define FIELD(type, field, offset, size) VALUE(offsetof(type, field), offset), VALUE(sizeof(((type*)0)->field), size)
/* clang-format on */

static const pin pins[] = {
    VALUE(SERRATE_ABI_MAJOR, 1),
    VALUE(SERRATE_MAX_INSTRUCTIONS, 256),
    VALUE(SERRATE_MAX_INPUTS, 48),
    VALUE(SERRATE_MAX_RESULTS, 16),
    VALUE(SERRATE_NO_VALUE, -1),
    VALUE(SERRATE_WEIGHT_LIMBS, 204),
    VALUE(SERRATE_MAX_WEIGHTED_LENGTH, 1073741824),

    VALUE(SERRATE_OK, 0),
    VALUE(SERRATE_FAILED, 1),
    VALUE(SERRATE_OUT_OF_MEMORY, 2),
    VALUE(SERRATE_CANCELLED, 3),

    VALUE(SERRATE_BOOL, 0),
    VALUE(SERRATE_INT64, 1),
    VALUE(SERRATE_UINT64, 2),
    VALUE(SERRATE_FLOAT32, 3),
    VALUE(SERRATE_FLOAT64, 4),
    VALUE(SERRATE_INT8, 5),
    VALUE(SERRATE_INT16, 6),
    VALUE(SERRATE_INT32, 7),
    VALUE(SERRATE_UINT8, 8),
    VALUE(SERRATE_UINT16, 9),
    VALUE(SERRATE_UINT32, 10),
    VALUE(SERRATE_FLOAT16, 11),

    VALUE(SERRATE_OP_CONSTANT, 0),
    VALUE(SERRATE_OP_INDEX, 1),
    VALUE(SERRATE_OP_LIST, 2),
    VALUE(SERRATE_OP_RANK, 3),
    VALUE(SERRATE_OP_LOAD, 4),
    VALUE(SERRATE_OP_GATHER, 5),
    VALUE(SERRATE_OP_SELECT, 6),
    VALUE(SERRATE_OP_CAST, 7),
    VALUE(SERRATE_OP_NARROW, 8),
    VALUE(SERRATE_OP_BITS, 9),
    VALUE(SERRATE_OP_NEGATE, 16),
    VALUE(SERRATE_OP_ABS, 17),
    VALUE(SERRATE_OP_NOT, 18),
    VALUE(SERRATE_OP_SQRT, 19),
    VALUE(SERRATE_OP_FLOOR, 20),
    VALUE(SERRATE_OP_CEIL, 21),
    VALUE(SERRATE_OP_TRUNC, 22),
    VALUE(SERRATE_OP_RINT, 23),
    VALUE(SERRATE_OP_EXP, 24),
    VALUE(SERRATE_OP_EXP2, 25),
    VALUE(SERRATE_OP_EXPM1, 26),
    VALUE(SERRATE_OP_LOG, 27),
    VALUE(SERRATE_OP_LOG2, 28),
    VALUE(SERRATE_OP_LOG10, 29),
    VALUE(SERRATE_OP_LOG1P, 30),
    VALUE(SERRATE_OP_SIN, 31),
    VALUE(SERRATE_OP_COS, 32),
    VALUE(SERRATE_OP_TAN, 33),
    VALUE(SERRATE_OP_ASIN, 34),
    VALUE(SERRATE_OP_ACOS, 35),
    VALUE(SERRATE_OP_ATAN, 36),
    VALUE(SERRATE_OP_SINH, 37),
    VALUE(SERRATE_OP_COSH, 38),
    VALUE(SERRATE_OP_TANH, 39),
    VALUE(SERRATE_OP_ASINH, 40),
    VALUE(SERRATE_OP_ACOSH, 41),
    VALUE(SERRATE_OP_ATANH, 42),
    VALUE(SERRATE_OP_CBRT, 43),
    VALUE(SERRATE_OP_ADD, 64),
    VALUE(SERRATE_OP_SUBTRACT, 65),
    VALUE(SERRATE_OP_MULTIPLY, 66),
    VALUE(SERRATE_OP_DIVIDE, 67),
    VALUE(SERRATE_OP_FLOOR_DIVIDE, 68),
    VALUE(SERRATE_OP_REMAINDER, 69),
    VALUE(SERRATE_OP_FMOD, 70),
    VALUE(SERRATE_OP_POWER, 71),
    VALUE(SERRATE_OP_MINIMUM, 72),
    VALUE(SERRATE_OP_MAXIMUM, 73),
    VALUE(SERRATE_OP_COPYSIGN, 74),
    VALUE(SERRATE_OP_ATAN2, 75),
    VALUE(SERRATE_OP_HYPOT, 76),
    VALUE(SERRATE_OP_AND, 77),
    VALUE(SERRATE_OP_OR, 78),
    VALUE(SERRATE_OP_XOR, 79),
    VALUE(SERRATE_OP_SHIFT_LEFT, 80),
    VALUE(SERRATE_OP_SHIFT_RIGHT, 81),
    VALUE(SERRATE_OP_EQUAL, 82),
    VALUE(SERRATE_OP_NOT_EQUAL, 83),
    VALUE(SERRATE_OP_LESS, 84),
    VALUE(SERRATE_OP_LESS_EQUAL, 85),

    VALUE(SERRATE_REDUCE_SUM, 0),
    VALUE(SERRATE_REDUCE_PRODUCT, 1),
    VALUE(SERRATE_REDUCE_MIN, 2),
    VALUE(SERRATE_REDUCE_MAX, 3),
    VALUE(SERRATE_REDUCE_ARGMIN, 4),
    VALUE(SERRATE_REDUCE_ARGMAX, 5),
    VALUE(SERRATE_REDUCE_COMPLEX_PRODUCT, 6),

    VALUE(SERRATE_MEMORY_PRIVATE, 0),
    VALUE(SERRATE_MEMORY_HOST, 1),
    VALUE(SERRATE_MEMORY_CUDA, 2),
    VALUE(SERRATE_MEMORY_ROCM, 10),

    VALUE(SERRATE_COPY_FROM_HOST, 0),
    VALUE(SERRATE_COPY_TO_HOST, 1),
    VALUE(SERRATE_COPY_WITHIN, 2),

    VALUE(sizeof(serrate_error), 512),
    FIELD(serrate_error, message, 0, 512),

    VALUE(sizeof(serrate_instruction), 16),
    FIELD(serrate_instruction, op, 0, 1),
    FIELD(serrate_instruction, type, 1, 1),
    FIELD(serrate_instruction, operand_type, 2, 1),
    FIELD(serrate_instruction, a, 3, 1),
    FIELD(serrate_instruction, b, 4, 1),
    FIELD(serrate_instruction, c, 5, 1),
    FIELD(serrate_instruction, reserved, 6, 2),
    FIELD(serrate_instruction, immediate, 8, 8),

    VALUE(sizeof(serrate_input), 24),
    FIELD(serrate_input, data, 0, 8),
    FIELD(serrate_input, length, 8, 8),
    FIELD(serrate_input, dtype, 16, 4),
    FIELD(serrate_input, reserved, 20, 4),

    VALUE(sizeof(serrate_output), 16),
    FIELD(serrate_output, data, 0, 8),
    FIELD(serrate_output, dtype, 8, 4),
    FIELD(serrate_output, reserved, 12, 4),

    VALUE(sizeof(serrate_lists), 16),
    FIELD(serrate_lists, offsets, 0, 8),
    FIELD(serrate_lists, count, 8, 8),

    FIELD(serrate_program, size, 0, 8),
    FIELD(serrate_program, length, 8, 8),
    FIELD(serrate_program, lists, 16, 16),
    FIELD(serrate_program, instructions, 32, 8),
    FIELD(serrate_program, inputs, 40, 8),
    FIELD(serrate_program, results, 48, 8),
    FIELD(serrate_program, instruction_count, 56, 4),
    FIELD(serrate_program, input_count, 60, 4),
    FIELD(serrate_program, result_count, 64, 4),
    FIELD(serrate_program, present, 68, 4),

    FIELD(serrate_map_args, size, 0, 8),
    FIELD(serrate_map_args, program, 8, 8),
    FIELD(serrate_map_args, outputs, 16, 8),

    FIELD(serrate_scan_args, size, 0, 8),
    FIELD(serrate_scan_args, program, 8, 8),
    FIELD(serrate_scan_args, lists, 16, 16),
    FIELD(serrate_scan_args, output, 32, 8),
    FIELD(serrate_scan_args, leading_zero, 40, 4),

    FIELD(serrate_compact_args, size, 0, 8),
    FIELD(serrate_compact_args, program, 8, 8),
    FIELD(serrate_compact_args, outputs, 16, 8),
    FIELD(serrate_compact_args, lists, 24, 16),
    FIELD(serrate_compact_args, new_offsets, 40, 8),
    FIELD(serrate_compact_args, kept, 48, 8),

    FIELD(serrate_reduce_args, size, 0, 8),
    FIELD(serrate_reduce_args, program, 8, 8),
    FIELD(serrate_reduce_args, lists, 16, 16),
    FIELD(serrate_reduce_args, output, 32, 8),
    FIELD(serrate_reduce_args, imaginary, 40, 8),
    FIELD(serrate_reduce_args, reducer, 48, 4),
    FIELD(serrate_reduce_args, found, 56, 8),

    FIELD(serrate_sort_args, size, 0, 8),
    FIELD(serrate_sort_args, values, 8, 24),
    FIELD(serrate_sort_args, lists, 32, 16),
    FIELD(serrate_sort_args, output, 48, 8),
    FIELD(serrate_sort_args, descending, 56, 4),
    FIELD(serrate_sort_args, positions, 60, 4),

    FIELD(serrate_scatter_args, size, 0, 8),
    FIELD(serrate_scatter_args, values, 8, 8),
    FIELD(serrate_scatter_args, positions, 16, 8),
    FIELD(serrate_scatter_args, length, 24, 8),
    FIELD(serrate_scatter_args, output, 32, 8),
    FIELD(serrate_scatter_args, output_length, 40, 8),

    FIELD(serrate_search_args, size, 0, 8),
    FIELD(serrate_search_args, sorted, 8, 8),
    FIELD(serrate_search_args, sorted_length, 16, 8),
    FIELD(serrate_search_args, sorted_lists, 24, 16),
    FIELD(serrate_search_args, needles, 40, 8),
    FIELD(serrate_search_args, needle_length, 48, 8),
    FIELD(serrate_search_args, needle_lists, 56, 16),
    FIELD(serrate_search_args, output, 72, 8),
    FIELD(serrate_search_args, right, 80, 4),

    FIELD(serrate_histogram_args, size, 0, 8),
    FIELD(serrate_histogram_args, program, 8, 8),
    FIELD(serrate_histogram_args, bins, 16, 8),
    FIELD(serrate_histogram_args, low, 24, 8),
    FIELD(serrate_histogram_args, high, 32, 8),
    FIELD(serrate_histogram_args, output, 40, 8),

    FIELD(serrate_context_options, size, 0, 8),
    FIELD(serrate_context_options, device, 8, 4),
    FIELD(serrate_context_options, threads, 12, 4),
    FIELD(serrate_context_options, variant, 16, 8),

    FIELD(serrate_probe, size, 0, 8),
    FIELD(serrate_probe, description, 8, 256),
    FIELD(serrate_probe, variants, 264, 128),

    FIELD(serrate_memory_stats, size, 0, 8),
    FIELD(serrate_memory_stats, bytes_in_use, 8, 8),
    FIELD(serrate_memory_stats, peak_bytes, 16, 8),
    FIELD(serrate_memory_stats, bytes_pooled, 24, 8),

    FIELD(serrate_plugin_table, size, 0, 8),
    FIELD(serrate_plugin_table, abi_major, 8, 4),
    FIELD(serrate_plugin_table, abi_minor, 12, 4),
    FIELD(serrate_plugin_table, name, 16, 8),
    FIELD(serrate_plugin_table, memory_space, 24, 4),
    FIELD(serrate_plugin_table, probe, 32, 8),
    FIELD(serrate_plugin_table, create_context, 40, 8),
    FIELD(serrate_plugin_table, destroy_context, 48, 8),
    FIELD(serrate_plugin_table, allocate, 56, 8),
    FIELD(serrate_plugin_table, release, 64, 8),
    FIELD(serrate_plugin_table, copy, 72, 8),
    FIELD(serrate_plugin_table, synchronize, 80, 8),
    FIELD(serrate_plugin_table, memory_stats, 88, 8),
    FIELD(serrate_plugin_table, trim, 96, 8),
    FIELD(serrate_plugin_table, set_cancelled, 104, 8),
    FIELD(serrate_plugin_table, order_stream, 112, 8),
    FIELD(serrate_plugin_table, map, 120, 8),
    FIELD(serrate_plugin_table, scan, 128, 8),
    FIELD(serrate_plugin_table, compact, 136, 8),
    FIELD(serrate_plugin_table, reduce, 144, 8),
    FIELD(serrate_plugin_table, sort, 152, 8),
    FIELD(serrate_plugin_table, scatter, 160, 8),
    FIELD(serrate_plugin_table, search, 168, 8),
    FIELD(serrate_plugin_table, histogram, 176, 8),
    FIELD(serrate_plugin_table, has_op, 184, 8),
    FIELD(serrate_plugin_table, download_together, 192, 8),
    FIELD(serrate_plugin_table, gpu_number, 200, 8),
    FIELD(serrate_plugin_table, probe_compiler, 208, 8),

    VALUE(sizeof(serrate_download), 24),
    FIELD(serrate_download, from, 0, 8),
    FIELD(serrate_download, to, 8, 8),
    FIELD(serrate_download, bytes, 16, 8),
};

int main(void) {
  const size_t count = sizeof pins / sizeof pins[0];
  size_t moved = 0;
  for (size_t k = 0; k < count; ++k) {
    if (pins[k].actual == pins[k].expected) continue;
    printf("%s is %lld, but plugins were built with %lld\n", pins[k].what, pins[k].actual, pins[k].expected);
    ++moved;
  }
  printf("%zu of %zu values have changed\n", moved, count);
  return moved == 0 ? 0 : 1;
}
