// The plugin "faulty": the reference plugin with the one fault that SERRATE_FAULT names, or with none.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <serrate/sdk/scalar.hpp>
#include <serrate/sdk/search.hpp>
#include <serrate/sdk/sort_key.hpp>
#include <span>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "kernels.hpp"

// The reference plugin's serrate_plugin(), renamed by the build.
extern "C" const serrate_plugin_table* reference_plugin();

namespace {

namespace sdk = serrate::sdk;
using std::int64_t;

const serrate_plugin_table& reference() { return *reference_plugin(); }

// Instruction k's value for every item.
template <class T>
std::vector<T> values_of(serrate_program program, std::int32_t k) {
  std::vector<T> values(program.length);
  program.results = &k;
  program.result_count = 1;
  const serrate_output output{values.data(), program.instructions[k].type};
  kernels::map({sizeof(serrate_map_args), &program, &output}, {});
  return values;
}

// Runs a map in which instruction k gives these values instead of its own.
template <class T>
void map_with(serrate_map_args args, int k, const std::vector<T>& values) {
  serrate_program program = *args.program;
  std::vector instructions(program.instructions, program.instructions + program.instruction_count);
  std::vector inputs(program.inputs, program.inputs + program.input_count);
  const std::uint8_t type = instructions[k].type;
  instructions[k] = {.op = SERRATE_OP_LOAD, .type = type, .operand_type = type, .immediate = inputs.size()};
  inputs.push_back({values.data(), program.length, type});
  program.instructions = instructions.data();
  program.inputs = inputs.data();
  args.program = &program;
  kernels::map(args, {});
}

// Whether it reduces a FLOAT64 with no absent items in this way.
bool is_plain(const serrate_reduce_args& args, serrate_reducer reducer) {
  const serrate_program& program = *args.program;
  return args.reducer == reducer && program.present == SERRATE_NO_VALUE &&
         program.instructions[program.results[0]].type == SERRATE_FLOAT64;
}

// Calls body(list, start, stop) for each list.
template <class Body>
void for_each_list(const serrate_lists& lists, int64_t length, const Body& body) {
  for (int64_t list = 0; list < lists.count; ++list) {
    body(list, sdk::list_start(lists, list), sdk::list_stop(lists, list, length));
  }
}

std::uint8_t* item_of(const serrate_output& output, int64_t index) {
  return static_cast<std::uint8_t*>(output.data) + index * sdk::item_size(output.dtype);
}

void sum_left_to_right(const serrate_reduce_args& args) {
  if (!is_plain(args, SERRATE_REDUCE_SUM)) return;
  const std::vector<double> values = values_of<double>(*args.program, args.program->results[0]);
  for_each_list(args.lists, args.program->length, [&](int64_t list, int64_t start, int64_t stop) {
    const double sum = std::accumulate(values.begin() + start, values.begin() + stop, 0.0);
    static_cast<double*>(args.output)[list] = sdk::canonical(sum);
  });
}

void take_the_last_tie(const serrate_reduce_args& args) {
  if (!is_plain(args, SERRATE_REDUCE_ARGMAX)) return;
  const std::vector<double> values = values_of<double>(*args.program, args.program->results[0]);
  for_each_list(args.lists, args.program->length, [&](int64_t list, int64_t start, int64_t stop) {
    int64_t& best = static_cast<int64_t*>(args.output)[list];
    for (int64_t i = start; i < stop; ++i) {
      if (values[i] == values[start + best]) best = i - start;
    }
  });
}

serrate_status skip_empty_lists(serrate_context* context, const serrate_reduce_args* args, serrate_error* error) {
  if (!is_plain(*args, SERRATE_REDUCE_SUM)) return reference().reduce(context, args, error);
  auto* sums = static_cast<std::uint64_t*>(args->output);
  const std::vector before(sums, sums + args->lists.count);
  const serrate_status status = reference().reduce(context, args, error);
  for_each_list(args->lists, args->program->length, [&](int64_t list, int64_t start, int64_t stop) {
    if (start == stop) sums[list] = before[list];
  });
  return status;
}

serrate_status leak_scratch(serrate_context* context, const serrate_scatter_args* args, serrate_error* error) {
  thread_local auto& held = *new std::vector<void*>;
  reference().allocate(context, 64, &held.emplace_back(), error);
  return reference().scatter(context, args, error);
}

void contract_multiply_add(const serrate_map_args& args) {
  const serrate_program& program = *args.program;
  for (int k = 0; k < program.instruction_count; ++k) {
    const serrate_instruction& sum = program.instructions[k];
    const serrate_instruction& product = program.instructions[sum.a];
    if (sum.op != SERRATE_OP_ADD || product.op != SERRATE_OP_MULTIPLY || sum.type != SERRATE_FLOAT32) continue;
    const std::vector<float> a = values_of<float>(program, product.a);
    const std::vector<float> b = values_of<float>(program, product.b);
    std::vector<float> c = values_of<float>(program, sum.b);
    for (std::size_t i = 0; i < c.size(); ++i) c[i] = sdk::canonical(std::fma(a[i], b[i], c[i]));
    return map_with(args, k, c);
  }
}

void use_libm_sine(const serrate_map_args& args) {
  for (int k = 0; k < args.program->instruction_count; ++k) {
    const serrate_instruction& step = args.program->instructions[k];
    if (step.op != SERRATE_OP_SIN || step.type != SERRATE_FLOAT32) continue;
    std::vector<float> values = values_of<float>(*args.program, step.a);
    for (float& value : values) value = sdk::canonical(std::sin(value));
    return map_with(args, k, values);
  }
}

void write_past_the_end(const serrate_map_args& args) {
  if (args.program->length != 0) *item_of(args.outputs[0], args.program->length) = 0;
}

void spoil_item_1024(const serrate_map_args& args) {
  if (args.program->length > 1024) *item_of(args.outputs[0], 1024) ^= 1;
}

void assume_inputs_aligned_alike(const serrate_map_args& args) {
  const auto misalignment = [&](int k) { return reinterpret_cast<std::uintptr_t>(args.program->inputs[k].data) % 16; };
  if (args.program->input_count == 2 && misalignment(0) != misalignment(1)) *item_of(args.outputs[0], 0) ^= 1;
}

void spoil_one_call_in_fifty(const serrate_map_args& args) {
  static std::atomic<int> calls = 0;
  if (++calls % 50 == 0 && args.program->length != 0) *item_of(args.outputs[0], 0) ^= 1;
}

void sort_unstably(const serrate_sort_args& args) {
  if (args.positions == 0 || args.values.dtype != SERRATE_FLOAT64) return;
  auto* ranks = static_cast<int64_t*>(args.output);
  for_each_list(args.lists, args.values.length, [&](int64_t /*list*/, int64_t start, int64_t stop) {
    const double* values = static_cast<const double*>(args.values.data) + start;
    std::iota(ranks + start, ranks + stop, 0);
    std::sort(ranks + start, ranks + stop, [&](int64_t a, int64_t b) {
      return sdk::sort_key(values[a], args.descending != 0) < sdk::sort_key(values[b], args.descending != 0);
    });
  });
}

void use_input_as_scratch(const serrate_scatter_args& args) {
  std::fill_n(const_cast<int64_t*>(args.values), args.length, 0);
}

serrate_status keep_the_callers_float_mode(serrate_context*, const serrate_map_args* args, serrate_error*) {
  kernels::map(*args, {});
  return SERRATE_OK;
}

serrate_status run_any_opcode(serrate_context*, const serrate_scan_args* args, serrate_error*) {
  kernels::scan(*args, {});
  return SERRATE_OK;
}

serrate_status drop_the_last_range(serrate_context*, const serrate_download* ranges, size_t count, serrate_error*) {
  for (size_t k = 0; k + 1 < count; ++k) {
    std::copy_n(static_cast<const char*>(ranges[k].from), ranges[k].bytes, static_cast<char*>(ranges[k].to));
  }
  return SERRATE_OK;
}

void crash() {
  // A sanitizer's handler would turn the signal into an exit status.
  std::signal(SIGSEGV, SIG_DFL);
  std::raise(SIGSEGV);
}

void crash_in_scatter(const serrate_scatter_args& /*args*/) { crash(); }
void follow_a_wild_pointer(const serrate_scatter_args& args) { *reinterpret_cast<volatile char*>(args.size) = 0; }
void exit_in_scatter(const serrate_scatter_args& /*args*/) { std::_Exit(0); }

void hang_in_scatter(const serrate_scatter_args& /*args*/) {
  while (true) pause();
}

serrate_status crash_in_probe(serrate_probe* /*probe*/, serrate_error* /*error*/) {
  crash();
  return SERRATE_OK;
}

// With characters that a report must escape.
serrate_status refuse(serrate_probe* /*probe*/, serrate_error* error) {
  std::snprintf(error->message, sizeof error->message, "no <script>device</script> & \"none\" \x01\xff");
  return SERRATE_FAILED;
}

// The reference's kernel, and then `Spoil`.
template <auto Kernel, auto Spoil, class Args>
serrate_status then(serrate_context* context, const Args* args, serrate_error* error) {
  const serrate_status status = (reference().*Kernel)(context, args, error);
  if (status == SERRATE_OK) Spoil(*args);
  return status;
}

// The reference's kernel, on arguments that `Alter` has changed. It gets the program too, if there is one.
template <auto Kernel, auto Alter, class Args>
serrate_status altered(serrate_context* context, const Args* given, serrate_error* error) {
  Args args = *given;
  serrate_program program{};
  if constexpr (requires { args.program; }) {
    program = *std::exchange(args.program, &program);
    Alter(args, program);
  } else {
    Alter(args);
  }
  return (reference().*Kernel)(context, &args, error);
}

// A table as a later minor version would have it.
struct Table : serrate_plugin_table {
  void (*later_kernels[4])() = {std::abort, std::abort, std::abort, std::abort};
};

using Faults = std::map<std::string_view, void (*)(Table&)>;

// ---- Faults that only large inputs show ----

constexpr int64_t kGrid = 65535;
constexpr int64_t kMillion = 1 << 20;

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

// ---- Steps outside an array ----

void peek(const void* items, int64_t index, int dtype = SERRATE_INT64) {
  if (items != nullptr) [[maybe_unused]]
    const volatile std::uint64_t word = sdk::load_word(items, dtype, index);
}

void read_past_float16(const serrate_map_args& args) {
  for (const serrate_input& input : std::span(args.program->inputs, args.program->input_count)) {
    if (input.dtype == SERRATE_FLOAT16) peek(input.data, input.length, input.dtype);
  }
}

void read_past_the_offsets(const serrate_scan_args& args) { peek(args.lists.offsets, args.lists.count + 1); }
void read_before_the_values(const serrate_sort_args& args) { peek(args.values.data, -1, args.values.dtype); }

void read_past_many_positions(const serrate_scatter_args& args) {
  if (args.length > kGrid) peek(args.positions, args.length);
}

void write_before_the_output(const serrate_search_args& args) {
  if (args.needle_length != 0) args.output[-1] = 0;
}

// Whole lists only, whose offsets do not hold the length.
void reduce_one_more(serrate_reduce_args& args, serrate_program& program) {
  if (args.reducer != SERRATE_REDUCE_MAX || args.lists.offsets != nullptr || program.input_count != 1) return;
  thread_local serrate_input input;
  input = program.inputs[0];
  program.inputs = &input;
  program.length = ++input.length;
}

void scatter_one_more(serrate_scatter_args& args) { args.length += args.length % 2; }

const Faults& faults_of_bounds() {
  static const Faults faults = {
      {"read_past_an_input", [](Table& table) { table.map = then<&Table::map, read_past_float16>; }},
      {"read_past_the_offsets", [](Table& table) { table.scan = then<&Table::scan, read_past_the_offsets>; }},
      {"read_past_a_large_input",
       [](Table& table) { table.scatter = then<&Table::scatter, read_past_many_positions>; }},
      {"read_before_an_input", [](Table& table) { table.sort = then<&Table::sort, read_before_the_values>; }},
      {"write_before_an_output", [](Table& table) { table.search = then<&Table::search, write_before_the_output>; }},
      {"private_read_past_an_input",
       [](Table& table) {
         table.memory_space = SERRATE_MEMORY_PRIVATE;
         table.reduce = altered<&Table::reduce, reduce_one_more>;
       }},
      {"private_scatter_past_an_input",
       [](Table& table) {
         table.memory_space = SERRATE_MEMORY_PRIVATE;
         table.scatter = altered<&Table::scatter, scatter_one_more>;
       }},
      {"private_write_before_an_output",
       [](Table& table) {
         table.memory_space = SERRATE_MEMORY_PRIVATE;
         table.search = then<&Table::search, write_before_the_output>;
       }},
  };
  return faults;
}

// The pause stands for a kernel's running time, in which another thread's call takes over the scratch.
serrate_status scatter_through_shared_scratch(serrate_context* context, const serrate_scatter_args* given,
                                              serrate_error* error) {
  static std::vector<int64_t> scratch(kMillion);
  serrate_scatter_args args = *given;
  args.values = scratch.data();
  std::copy_n(given->values, given->length, scratch.begin());
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  return reference().scatter(context, &args, error);
}

Table make_table(std::string_view fault) {
  Faults faults = {
      {"", [](Table&) {}},
      {"summation_order", [](Table& table) { table.reduce = then<&Table::reduce, sum_left_to_right>; }},
      {"last_tie", [](Table& table) { table.reduce = then<&Table::reduce, take_the_last_tie>; }},
      {"unwritten_when_empty", [](Table& table) { table.reduce = skip_empty_lists; }},
      {"contraction", [](Table& table) { table.map = then<&Table::map, contract_multiply_add>; }},
      {"libm_sine", [](Table& table) { table.map = then<&Table::map, use_libm_sine>; }},
      {"one_past_the_end", [](Table& table) { table.map = then<&Table::map, write_past_the_end>; }},
      {"item_1024", [](Table& table) { table.map = then<&Table::map, spoil_item_1024>; }},
      {"aligned_alike", [](Table& table) { table.map = then<&Table::map, assume_inputs_aligned_alike>; }},
      {"one_call_in_fifty", [](Table& table) { table.map = then<&Table::map, spoil_one_call_in_fifty>; }},
      {"callers_float_mode", [](Table& table) { table.map = keep_the_callers_float_mode; }},
      {"unstable_sort", [](Table& table) { table.sort = then<&Table::sort, sort_unstably>; }},
      {"leak", [](Table& table) { table.scatter = leak_scratch; }},
      {"shared_scratch", [](Table& table) { table.scatter = scatter_through_shared_scratch; }},
      {"changed_input", [](Table& table) { table.scatter = then<&Table::scatter, use_input_as_scratch>; }},
      {"no_cancellation", [](Table& table) { table.set_cancelled = [](serrate_context*, std::int32_t) {}; }},
      {"any_opcode", [](Table& table) { table.scan = run_any_opcode; }},
      {"dropped_range", [](Table& table) { table.download_together = drop_the_last_range; }},
      // As a plugin written for ABI 1.0 is once it has been rebuilt.
      {"no_has_op",
       [](Table& table) {
         table.scan = run_any_opcode;
         table.has_op = nullptr;
       }},
      {"crash", [](Table& table) { table.scatter = then<&Table::scatter, crash_in_scatter>; }},
      {"wild_pointer", [](Table& table) { table.scatter = then<&Table::scatter, follow_a_wild_pointer>; }},
      {"exit", [](Table& table) { table.scatter = then<&Table::scatter, exit_in_scatter>; }},
      {"hang", [](Table& table) { table.scatter = then<&Table::scatter, hang_in_scatter>; }},
      {"crash_in_probe", [](Table& table) { table.probe = crash_in_probe; }},
      {"crash_in_loading", [](Table&) { crash(); }},
      {"crash_at_exit", [](Table&) { std::atexit(crash); }},
      {"unusable", [](Table& table) { table.probe = refuse; }},
      // The entry beyond the stated size still works, so a loader that reads it is found out.
      {"shorter_table", [](Table& table) { table.size = offsetof(serrate_plugin_table, histogram); }},
      {"longer_table",
       [](Table& table) {
         table.size = sizeof table;
         ++table.abi_minor;
       }},
      // No fault: host memory that passes for that of a ROCm GPU.
      {"rocm",
       [](Table& table) {
         table.memory_space = SERRATE_MEMORY_ROCM;
         table.gpu_number = [](serrate_context*) { return 3; };
       }},
      {"next_major_version", [](Table& table) { ++table.abi_major; }},
  };
  for (const Faults* more : {&faults_of_size(), &faults_of_bounds()}) faults.insert(more->begin(), more->end());
  Table table{reference()};
  table.name = std::getenv("SERRATE_FAULTY_NAME") != nullptr ? std::getenv("SERRATE_FAULTY_NAME") : "faulty";
  faults.at(fault)(table);
  return table;
}

}  // namespace

const serrate_plugin_table* serrate_plugin() {
  const char* fault = std::getenv("SERRATE_FAULT");
  static const Table table = make_table(fault == nullptr ? "" : fault);
  return &table;
}
