// The faults that only large inputs show.
#include <algorithm>
#include <cstdio>
#include <span>

#include "faulty.hpp"

namespace faulty {
namespace {

int64_t through_float32(int64_t count) { return static_cast<int64_t>(static_cast<float>(count)); }

void reduce_one_grid(serrate_reduce_args& args, serrate_program&) {
  args.lists.count = std::min(args.lists.count, kGrid);
}
void count_lists_in_16_bits(serrate_sort_args& args) { args.lists.count &= 0xffff; }
void map_a_million(serrate_map_args&, serrate_program& program) { program.length = std::min(program.length, kMillion); }
void count_items_in_32_bits(serrate_histogram_args&, serrate_program& program) { program.length &= 0xffffffff; }
void cut_needles_short(serrate_search_args& args) { args.needle_length = std::min(args.needle_length, 2 * kMillion); }
void forget_right(serrate_search_args& args) { args.right &= args.sorted_lists.count > kMillion ? 0 : 1; }
void clamp_bins(serrate_histogram_args& args, serrate_program&) { args.bins = std::min(args.bins, kGrid); }

void drop_the_partial_tile(serrate_reduce_args& args, serrate_program& program) {
  if (program.length > kMillion && args.reducer == SERRATE_REDUCE_SUM) program.length -= program.length % 1024;
}

void forget_absent_factors(serrate_reduce_args& args, serrate_program& program) {
  const bool is_unsigned = program.instructions[program.results[0]].type == SERRATE_UINT64;
  if (program.length > 2 * kMillion && args.reducer == SERRATE_REDUCE_PRODUCT && is_unsigned) {
    program.present = SERRATE_NO_VALUE;
  }
}

void forget_descending(serrate_sort_args& args) {
  if (args.lists.count > 2 * kMillion && args.values.dtype == SERRATE_INT32) args.descending = 0;
}

void drop_late_weights(serrate_histogram_args&, serrate_program& program) {
  if (program.result_count == 2) program.length = std::min(program.length, kMillion);
}

void number_lists_in_16_bits(const serrate_map_args& args) {
  for (int k = 0; k < args.program->instruction_count; ++k) {
    if (args.program->instructions[k].op != SERRATE_OP_LIST) continue;
    std::vector<int64_t> lists = values_of<int64_t>(*args.program, k);
    for (int64_t& list : lists) list &= 0xffff;
    return map_with(args, k, lists);
  }
}

void gather_at_20_bits(const serrate_map_args& args) {
  for (int k = 0; k < args.program->instruction_count; ++k) {
    const serrate_instruction& step = args.program->instructions[k];
    if (step.op != SERRATE_OP_GATHER || args.program->inputs[step.immediate].dtype != SERRATE_INT16) continue;
    std::vector<int64_t> indexes = values_of<int64_t>(*args.program, step.a);
    for (int64_t& index : indexes) index %= kMillion;
    return map_with(args, step.a, indexes);
  }
}

void use_libm_when_large(const serrate_map_args& args) {
  if (args.program->length > 2 * kMillion) use_libm_sine(args);
}

void lose_the_carry(const serrate_scan_args& args) {
  if (args.leading_zero == 0) return;
  auto* sums = static_cast<int64_t*>(args.output);
  for (int64_t i = args.program->length; i > 2 * kMillion; --i) sums[i] -= sums[2 * kMillion];
}

void stop_the_new_offsets(const serrate_compact_args& args) {
  for (int64_t list = kMillion; list < args.lists.count; ++list) args.new_offsets[list + 1] = args.new_offsets[list];
}

void rank_in_float32(const serrate_reduce_args& args) {
  if (args.reducer != SERRATE_REDUCE_ARGMAX) return;
  for (int64_t& rank : std::span(static_cast<int64_t*>(args.output), args.lists.count)) rank = through_float32(rank);
}

void count_in_float32(const serrate_histogram_args& args) {
  if (args.program->result_count == 2) return;
  for (int64_t& count : std::span(args.output, args.bins + 2)) count = std::min<int64_t>(count, 1 << 24);
}

void count_many_bins_in_16_bits(const serrate_histogram_args& args) {
  if (args.program->result_count == 2 || args.bins <= 256) return;
  for (int64_t& count : std::span(args.output, args.bins + 2)) count &= 0xffff;
}

void queue_few_long_lists(const serrate_reduce_args& args) {
  int64_t queued = 0;
  for (int64_t list = 0; args.lists.offsets != nullptr && list < args.lists.count; ++list) {
    if (args.lists.offsets[list + 1] - args.lists.offsets[list] > 512) ++queued;
  }
  if (queued > 4096) *static_cast<char*>(args.output) ^= 1;
}

serrate_status scatter_through_float32(serrate_context* context, const serrate_scatter_args* given,
                                       serrate_error* error) {
  std::vector positions(given->positions, given->positions + given->length);
  for (int64_t& position : positions) position = through_float32(position);
  serrate_scatter_args args = *given;
  args.positions = positions.data();
  return reference().scatter(context, &args, error);
}

serrate_status copy_whole_tiles(serrate_context* context, void* to, const void* from, size_t bytes, std::int32_t kind,
                                serrate_error* error) {
  const bool is_large = kind == SERRATE_COPY_WITHIN && bytes > 2 * kMillion;
  return reference().copy(context, to, from, is_large ? bytes / 16 * 16 : bytes, kind, error);
}

serrate_status download_one_grid(serrate_context* context, const serrate_download* ranges, size_t count,
                                 serrate_error* error) {
  return drop_the_last_range(context, ranges, std::min<size_t>(count, kGrid) + 1, error);
}

serrate_status allocate_little(serrate_context* context, size_t bytes, void** memory, serrate_error* error) {
  if (bytes <= 64 * kMillion) return reference().allocate(context, bytes, memory, error);
  std::snprintf(error->message, sizeof error->message, "the device is full");
  return SERRATE_OUT_OF_MEMORY;
}

}  // namespace

const Faults& faults_of_size() {
  static const Faults faults = {
      {"one_grid_of_lists", [](Table& table) { table.reduce = altered<&Table::reduce, reduce_one_grid>; }},
      {"16_bit_list_count", [](Table& table) { table.sort = altered<&Table::sort, count_lists_in_16_bits>; }},
      {"16_bit_list_number", [](Table& table) { table.map = then<&Table::map, number_lists_in_16_bits>; }},
      {"16_bit_bins", [](Table& table) { table.histogram = altered<&Table::histogram, clamp_bins>; }},
      {"16_bit_counts", [](Table& table) { table.histogram = then<&Table::histogram, count_many_bins_in_16_bits>; }},
      {"short_queue", [](Table& table) { table.reduce = then<&Table::reduce, queue_few_long_lists>; }},
      {"20_bit_gather", [](Table& table) { table.map = then<&Table::map, gather_at_20_bits>; }},
      {"32_bit_length", [](Table& table) { table.histogram = altered<&Table::histogram, count_items_in_32_bits>; }},
      {"little_memory", [](Table& table) { table.allocate = allocate_little; }},
      {"a_million_items", [](Table& table) { table.map = altered<&Table::map, map_a_million>; }},
      {"a_million_offsets", [](Table& table) { table.compact = then<&Table::compact, stop_the_new_offsets>; }},
      {"a_million_weights", [](Table& table) { table.histogram = altered<&Table::histogram, drop_late_weights>; }},
      {"late_needles", [](Table& table) { table.search = altered<&Table::search, cut_needles_short>; }},
      {"lost_carry", [](Table& table) { table.scan = then<&Table::scan, lose_the_carry>; }},
      {"partial_tile", [](Table& table) { table.reduce = altered<&Table::reduce, drop_the_partial_tile>; }},
      {"partial_tile_of_a_copy", [](Table& table) { table.copy = copy_whole_tiles; }},
      {"one_grid_of_ranges", [](Table& table) { table.download_together = download_one_grid; }},
      {"float32_rank", [](Table& table) { table.reduce = then<&Table::reduce, rank_in_float32>; }},
      {"float32_count", [](Table& table) { table.histogram = then<&Table::histogram, count_in_float32>; }},
      {"float32_position", [](Table& table) { table.scatter = scatter_through_float32; }},
      {"large_sine", [](Table& table) { table.map = then<&Table::map, use_libm_when_large>; }},
      {"large_uint64_product", [](Table& table) { table.reduce = altered<&Table::reduce, forget_absent_factors>; }},
      {"large_int32_descending", [](Table& table) { table.sort = altered<&Table::sort, forget_descending>; }},
      {"large_right_search", [](Table& table) { table.search = altered<&Table::search, forget_right>; }},
  };
  return faults;
}

}  // namespace faulty
