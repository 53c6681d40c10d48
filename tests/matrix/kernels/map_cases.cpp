// The map kernel: every instruction on its own.
#include <fmt/format.h>

#include <algorithm>
#include <serrate/sdk/types.hpp>

#include "call.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;

Program flat_program(int64_t length = kOperandItems) { return Program(Lists(Shape{length})); }

std::vector<serrate_dtype> all_dtypes() {
  std::vector<serrate_dtype> dtypes;
  for (int dtype = 0; dtype <= SERRATE_FLOAT16; ++dtype) dtypes.push_back(static_cast<serrate_dtype>(dtype));
  return dtypes;
}

// Backends treat constant operands apart, so each side meets every special value as one.
void check_constant_operands(Trial& trial, serrate_op op, serrate_dtype type) {
  const std::vector<std::uint64_t>& special = special_values(type);
  const SharedColumn values = share(make_values(trial.random, type, 700));
  for (std::size_t first = 0; first < special.size(); first += 7) {
    Program program = flat_program(values->length());
    const int variable = program.load(values);
    for (std::size_t k = first; k < std::min(first + 7, special.size()); ++k) {
      const int constant = program.constant(type, type == SERRATE_BOOL ? special[k] & 1 : special[k]);
      program.results.push_back(program.apply(op, variable, constant));
      program.results.push_back(program.apply(op, constant, variable));
      if (k == first) program.results.push_back(program.apply(op, constant, constant));
    }
    compare(trial, fmt::format("{} with special values from {} as constants", dtype_name(type), first),
            map_call(program));
  }
}

void check_operation(Trial& trial, serrate_op operation) {
  const bool binary = sdk::op_info(operation).arity == 2;
  for (const serrate_dtype type : kValueTypes) {
    if ((sdk::op_info(operation).types >> type & 1U) == 0) continue;
    Program program = flat_program();
    const int a = program.load(operand(trial.random, type));
    const int b = binary ? program.load(operand(trial.random, type, std::ssize(special_values(type)))) : 0;
    program.results = {program.apply(operation, a, b)};
    // Here a NaN's bits are hidden by the next instruction, and there they show through one.
    const int hidden = program.apply(operation, a, b);
    program.results.push_back(program.apply(SERRATE_OP_LESS, hidden, program.constant(program.type_of(hidden), 1)));
    const int shown = program.apply(operation, a, b);
    program.results.push_back(program.select(program.constant(SERRATE_BOOL, 1), shown, shown));
    compare(trial, dtype_name(type), map_call(program));
    if (binary) check_constant_operands(trial, operation, type);
  }
}

// A backend may compute a * b + c in one step. It must still round twice, and keep a and b until then.
void check_sums_of_products(Trial& trial, serrate_dtype type, serrate_op op) {
  const int64_t specials = std::ssize(special_values(type));
  const SharedColumn columns[] = {operand(trial.random, type), operand(trial.random, type, specials),
                                  operand(trial.random, type, 3), operand(trial.random, type, 7)};
  constexpr int kForms = 6;
  for (int left = 0; left < kForms; ++left) {
    Program program = flat_program();
    const auto computed = [&](int which) { return program.apply(SERRATE_OP_NEGATE, program.load(columns[which])); };
    const auto constant = [&] { return program.constant(type, make_values(trial.random, type, 1).bits(0)); };
    const auto term = [&](int form, int first) {
      const int a = form == 4 ? constant() : computed(first);
      if (form == 0) return a;
      const int b = form == 1 ? a : form == 3 || form == 4 ? constant() : computed(first + 1);
      const int product = program.apply(SERRATE_OP_MULTIPLY, a, b);
      if (form == 5 && first == 2) program.results.push_back(product);
      if (form == 5 && first == 0) program.apply(SERRATE_OP_ABS, product);
      return product;
    };
    for (int right = 0; right < kForms; ++right) {
      const int shown = term(left, 0);
      program.results.push_back(program.apply(op, shown, term(right, 2)));
      const int hidden = term(left, 0);
      program.results.push_back(program.apply(SERRATE_OP_NEGATE, program.apply(op, hidden, term(right, 2))));
    }
    const int twice = term(left, 0);
    program.results.push_back(program.apply(op, twice, twice));
    compare(trial, fmt::format("{}, form {}", dtype_name(type), left), map_call(program));
  }
}

void check_loads_and_stores(Trial& trial) {
  for (const serrate_dtype dtype : all_dtypes()) {
    Program program = flat_program();
    const serrate_dtype type = sdk::value_type(dtype);
    const int loaded = program.load(operand(trial.random, dtype));
    program.results = {loaded, loaded, program.load(operand(trial.random, type)), program.constant(type, 1)};
    compare(trial, dtype_name(dtype), map_call(program, {type, dtype, dtype, dtype}));
  }
}

void check_gathers(Trial& trial) {
  for (const serrate_dtype dtype : all_dtypes()) {
    for (const int64_t items : {0, 1, 7, 16, 33, 5000}) {
      Program program = flat_program(4001);
      const SharedColumn table = share(make_values(trial.random, dtype, items));
      const auto gather_at = [&](Column indexes) {
        program.results.push_back(program.gather(table, program.load(share(std::move(indexes)))));
      };
      gather_at(make_integers(trial.random, 4001, 0, std::max<int64_t>(0, items - 1)));
      gather_at(make_integers(trial.random, 4001, -2, items + 1));
      gather_at(make_values(trial.random, SERRATE_INT64, 4001));
      // Indexes that creep forward and run off the end, as those of combinations do.
      Column creeping = make_integers(trial.random, 4001, 0, 5);
      for (int64_t i = 0; i < 4001; ++i) creeping.set_bits(i, creeping.bits(i) + i * items / 3900);
      gather_at(creeping);
      // Several inputs at one such index, which stays in bounds but now and then jumps.
      for (int64_t i = 0; i < 4001; ++i) {
        creeping.set_bits(i, (creeping.bits(i) + (trial.random.chance(0.01) ? 40 : 0)) % std::max<int64_t>(items, 1));
      }
      const int shared = program.load(share(creeping));
      for (int k = 0; k < 3; ++k) {
        program.results.push_back(program.gather(share(make_values(trial.random, dtype, items)), shared));
      }
      program.results.push_back(program.gather(table, program.position(SERRATE_OP_INDEX)));
      program.results.push_back(program.gather(table, program.integer(0)));
      program.results.push_back(program.gather(table, program.integer(items)));
      compare(trial, fmt::format("{} items of {}", items, dtype_name(dtype)), map_call(program));
    }
  }
}

// Gathers at INDEX plus a constant, which a backend may read in place.
void check_shifted_gathers(Trial& trial) {
  for (const serrate_dtype dtype : all_dtypes()) {
    for (const int64_t items : {0, 70, 4000, 4001, 9000}) {
      Program program = flat_program(4001);
      const SharedColumn table = share(make_values(trial.random, dtype, items));
      const int index = program.position(SERRATE_OP_INDEX);
      int shifted = index;
      for (const int64_t shift : {INT64_MIN, INT64_MAX, int64_t{INT32_MIN}, int64_t{4999}, int64_t{300}, int64_t{1}}) {
        for (const serrate_op op : {SERRATE_OP_ADD, SERRATE_OP_SUBTRACT}) {
          shifted = program.apply(op, index, program.integer(shift));
          program.results.push_back(program.gather(table, shifted));
        }
      }
      if (trial.random.chance(0.5)) program.results.push_back(shifted);
      compare(trial, fmt::format("{} items of {}", items, dtype_name(dtype)), map_call(program));
    }
  }
}

void check_conversions(Trial& trial) {
  for (const serrate_dtype from : kValueTypes) {
    Program program = flat_program();
    program.results = program.convert_every_way(program.load(operand(trial.random, from)));
    compare(trial, "from " + dtype_name(from), map_call(program));
  }
}

void check_selects(Trial& trial) {
  for (const serrate_dtype type : kValueTypes) {
    Program program = flat_program();
    const int condition = program.load(operand(trial.random, SERRATE_BOOL));
    const int a = program.load(operand(trial.random, type));
    const int b = program.load(share(make_values(trial.random, type, kOperandItems)));
    const int constant = program.constant(type, 1);
    program.results = {program.select(condition, a, b), program.select(condition, a, constant),
                       program.select(condition, constant, b), program.select(program.constant(SERRATE_BOOL, 0), a, b)};
    compare(trial, dtype_name(type), map_call(program));
  }
}

void check_lengths(Trial& trial) {
  for (const int64_t threshold : {1, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536}) {
    for (int64_t length = threshold - 1; length <= threshold + 1; ++length) {
      Program program = flat_program(length);
      const int x = program.load(share(make_values(trial.random, SERRATE_FLOAT32, length, Values::ordinary)));
      const int y = program.load(share(make_values(trial.random, SERRATE_FLOAT32, length, Values::ordinary)));
      const int sum = program.apply(SERRATE_OP_ADD, program.apply(SERRATE_OP_MULTIPLY, x, x), y);
      program.results = {program.apply(SERRATE_OP_SQRT, sum), program.apply(SERRATE_OP_LESS, x, y)};
      compare(trial, fmt::format("{} items", length), map_call(program));
    }
  }
}

void check_positions(Trial& trial, const Lists& lists) {
  Program program(lists);
  const int list = program.position(SERRATE_OP_LIST);
  program.results = {program.position(SERRATE_OP_INDEX), list, program.position(SERRATE_OP_RANK)};
  for (const serrate_dtype dtype : {SERRATE_INT64, SERRATE_INT32, SERRATE_FLOAT32, SERRATE_BOOL}) {
    program.results.push_back(program.gather(share(make_values(trial.random, dtype, lists.count)), list));
  }
  program.results.push_back(program.gather(share(make_values(trial.random, SERRATE_FLOAT64, lists.count / 2)), list));
  program.results.push_back(program.gather(share(make_values(trial.random, SERRATE_FLOAT32, lists.count)), list));
  compare(trial, "index, list, rank and gathers by list", map_call(program));

  Program ranks(lists);
  ranks.results = {ranks.position(SERRATE_OP_RANK)};
  compare(trial, "rank alone", map_call(ranks));
}

void check_millions_of_empty_lists(Trial& trial) {
  std::vector<int64_t> counts(2200000, 0);
  counts[1] = counts[counts.size() - 2] = 700;
  check_positions(trial, Lists(shape_of_counts(counts)));
}

// Together too large for a cache, so that a backend may write them another way.
void check_large_outputs(Trial& trial) {
  for (const int64_t length : {600002, 600003}) {
    Program program = flat_program(length);
    const int index = program.position(SERRATE_OP_INDEX);
    program.results.assign(8, program.apply(SERRATE_OP_MULTIPLY, index, index));
    const int x = program.load(share(make_values(trial.random, SERRATE_INT64, length)));
    const int narrow = program.load(share(make_values(trial.random, SERRATE_INT8, length)));
    program.results[2] = x;
    program.results[3] = program.apply(SERRATE_OP_ADD, x, narrow);
    program.results[4] = program.integer(7);
    std::vector dtypes(8, SERRATE_INT64);
    dtypes[1] = SERRATE_INT8;
    // Rows that end inside a cache line.
    if (length % 2 != 0) program.results[5] = program.apply(SERRATE_OP_REMAINDER, index, program.integer(1001));
    compare(trial, fmt::format("{} items", length), map_call(program, dtypes));
  }
}

void check_small_divisions(Trial& trial) {
  for (const serrate_dtype type : {SERRATE_INT64, SERRATE_UINT64}) {
    for (const int64_t most : {int64_t{100}, int64_t{INT32_MAX}, int64_t{1} << 52}) {
      Program program = flat_program(3000);
      const auto draw = [&](int64_t low, int64_t high) {
        return program.convert(SERRATE_OP_CAST, type,
                               program.load(share(make_integers(trial.random, 3000, low, high))));
      };
      const int a = draw(0, most);
      for (const int b : {draw(1, 9), draw(1, most), draw(0, 300)}) {
        for (const serrate_op op : {SERRATE_OP_FLOOR_DIVIDE, SERRATE_OP_REMAINDER, SERRATE_OP_FMOD}) {
          program.results.push_back(program.apply(op, a, b));
        }
      }
      compare(trial, fmt::format("{} up to {}", dtype_name(type), most), map_call(program));
    }
  }
}

// Numbers of either sign and of one width, which a backend may divide as floats. Many divide exactly, or nearly.
void check_signed_divisions(Trial& trial) {
  for (const int bits : {5, 30, 31, 51, 52, 54, 62}) {
    const int64_t most = (int64_t{1} << bits) - 1;
    for (const int64_t largest : {int64_t{9}, most >> bits / 2, std::min(most, (int64_t{1} << 51) - 1), most}) {
      Column dividends = make_integers(trial.random, 3000, -most / 2, most / 2);
      Column divisors = make_integers(trial.random, 3000, 1, largest);
      for (int64_t i = 0; i < 3000; ++i) {
        const int64_t a = 2 * dividends.items<int64_t>()[i];
        const int64_t b = divisors.items<int64_t>()[i] * (trial.random.chance(0.5) ? 1 : -1);
        dividends.set_bits(i, trial.random.chance(0.5) ? a : a - a % b + trial.random.between(-1, 1));
        divisors.set_bits(i, b);
      }
      Program program = flat_program(3000);
      const int a = program.load(share(dividends));
      const int b = program.load(share(divisors));
      for (const serrate_op op : {SERRATE_OP_FLOOR_DIVIDE, SERRATE_OP_REMAINDER, SERRATE_OP_FMOD}) {
        program.results.push_back(program.apply(op, a, b));
      }
      compare(trial, fmt::format("up to {} by up to {}", most, largest), map_call(program));
    }
  }
}

// Each item's list, where the lists are regular.
void check_index_divisions(Trial& trial) {
  Program program = flat_program(70001);
  const int index = program.position(SERRATE_OP_INDEX);
  for (const int64_t size : {-64L, 0L, 3L, 63L, 64L, 65L, 127L, 256L, 1000L, 70000L, INT64_MAX}) {
    program.results.push_back(program.apply(SERRATE_OP_FLOOR_DIVIDE, index, program.integer(size)));
  }
  compare(trial, "by constants", map_call(program));

  Program wrapping = flat_program(5000);
  const int late =
      wrapping.apply(SERRATE_OP_ADD, wrapping.position(SERRATE_OP_INDEX), wrapping.integer(INT64_MAX - 999));
  wrapping.results = {wrapping.apply(SERRATE_OP_FLOOR_DIVIDE, late, wrapping.integer(3000))};
  compare(trial, "past the largest integer", map_call(wrapping));
}

const bool kRegistered = [] {
  for (const serrate_op operation : operations()) {
    add_case({.cell = "map", .part = op_text(operation), .body = [operation](Trial& trial) {
                check_operation(trial, operation);
              }});
  }
  add_case({.cell = "map", .part = "load_and_store", .body = check_loads_and_stores});
  add_case({.cell = "map", .part = "sums_of_products", .body = [](Trial& trial) {
              for (const serrate_dtype type : {SERRATE_FLOAT32, SERRATE_FLOAT64}) {
                for (const serrate_op op : {SERRATE_OP_ADD, SERRATE_OP_SUBTRACT}) {
                  check_sums_of_products(trial, type, op);
                }
              }
            }});
  add_case({.cell = "map", .part = "gather", .body = check_gathers});
  add_case({.cell = "map", .part = "shifted_gather", .body = check_shifted_gathers});
  add_case({.cell = "map", .part = "convert", .body = check_conversions});
  add_case({.cell = "map", .part = "select", .body = check_selects});
  add_case({.cell = "map", .part = "lengths", .body = check_lengths});
  add_case({.cell = "map", .part = "positive_divisions", .body = check_small_divisions});
  add_case({.cell = "map", .part = "signed_divisions", .body = check_signed_divisions});
  add_case({.cell = "map", .part = "index_divisions", .body = check_index_divisions});
  add_case({.cell = "map", .part = "millions_of_empty_lists", .body = check_millions_of_empty_lists});
  add_case({.cell = "map", .part = "large_outputs", .body = check_large_outputs});
  return add_shape_cases("map", check_positions);
}();

}  // namespace
}  // namespace serrate::matrix
