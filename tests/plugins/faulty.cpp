// The plugin "faulty": the reference plugin with the one fault that SERRATE_FAULT names, or with none.
#include "faulty.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <serrate/sdk/scalar.hpp>
#include <serrate/sdk/search.hpp>
#include <serrate/sdk/sort_key.hpp>
#include <span>
#include <thread>

namespace faulty {

namespace sdk = serrate::sdk;

void use_libm_sine(const serrate_map_args& args) {
  for (int k = 0; k < args.program->instruction_count; ++k) {
    const serrate_instruction& step = args.program->instructions[k];
    if (step.op != SERRATE_OP_SIN || step.type != SERRATE_FLOAT32) continue;
    std::vector<float> values = values_of<float>(*args.program, step.a);
    for (float& value : values) value = sdk::canonical(std::sin(value));
    return map_with(args, k, values);
  }
}

serrate_status drop_the_last_range(serrate_context*, const serrate_download* ranges, size_t count, serrate_error*) {
  for (size_t k = 0; k + 1 < count; ++k) {
    std::copy_n(static_cast<const char*>(ranges[k].from), ranges[k].bytes, static_cast<char*>(ranges[k].to));
  }
  return SERRATE_OK;
}

namespace {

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

// No fault: host memory that passes for that of a GPU.
template <int Space>
void pass_for_gpu(Table& table) {
  table.memory_space = Space;
  table.gpu_number = [](serrate_context*) { return 3; };
}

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
      {"rocm", pass_for_gpu<SERRATE_MEMORY_ROCM>},
      {"cuda", pass_for_gpu<SERRATE_MEMORY_CUDA>},
      {"next_major_version", [](Table& table) { ++table.abi_major; }},
  };
  for (const Faults* more : {&faults_of_size(), &faults_of_bounds()}) faults.insert(more->begin(), more->end());
  Table table{reference()};
  table.name = std::getenv("SERRATE_FAULTY_NAME") != nullptr ? std::getenv("SERRATE_FAULTY_NAME") : "faulty";
  faults.at(fault)(table);
  return table;
}

}  // namespace
}  // namespace faulty

const serrate_plugin_table* serrate_plugin() {
  const char* fault = std::getenv("SERRATE_FAULT");
  static const faulty::Table table = faulty::make_table(fault == nullptr ? "" : fault);
  return &table;
}
