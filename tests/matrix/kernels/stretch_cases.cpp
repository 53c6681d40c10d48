// Random arithmetic on positions in long lists and rows. A backend may do it once for a stretch of items, and then has
// to know where each stretch ends.
#include <fmt/format.h>

#include "call.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;

class Positions {
 public:
  Positions(Random& random, const Lists& lists)
      : program(lists),
        random_(random),
        table_(share(make_integers(random, lists.length / 4, -300, 2000))),
        rising_{program.position(SERRATE_OP_INDEX), program.position(SERRATE_OP_RANK)},
        steady_{program.position(SERRATE_OP_LIST), constant()} {
    flags_.push_back(program.apply(SERRATE_OP_LESS, steady_[0], program.integer(9)));
    for (int64_t left = random.between(2, 24); left > 0; --left) add_step();
  }

  int any() { return random_.pick(random_.chance(0.5) ? rising_ : steady_); }
  int flag() { return random_.pick(flags_); }
  int gather(serrate_dtype dtype) {
    const int64_t items = random_.pick(std::array<int64_t, 3>{700, 5000, program.lists.length});
    return program.gather(share(make_values(random_, dtype, items, Values::ordinary)), any());
  }

  Program program;

 private:
  // Those near the ends make positions wrap around.
  int constant() {
    const int64_t near = random_.chance(0.85) ? 0 : random_.chance(0.5) ? INT64_MIN + 1000 : INT64_MAX - 3000;
    return program.integer(near + random_.between(-1000, 3000));
  }

  void add_step() {
    const int rising = random_.pick(rising_);
    const int steady = random_.chance(0.3) ? constant() : random_.pick(steady_);
    const serrate_op sum = random_.chance(0.5) ? SERRATE_OP_ADD : SERRATE_OP_SUBTRACT;
    const serrate_op order = random_.chance(0.5) ? SERRATE_OP_LESS : SERRATE_OP_LESS_EQUAL;
    constexpr std::array kOthers{SERRATE_OP_ADD,     SERRATE_OP_SUBTRACT,     SERRATE_OP_MULTIPLY, SERRATE_OP_MINIMUM,
                                 SERRATE_OP_MAXIMUM, SERRATE_OP_FLOOR_DIVIDE, SERRATE_OP_REMAINDER};
    const serrate_op other = random_.pick(kOthers);
    switch (random_.between(0, 9)) {
      case 0:
        return rising_.push_back(program.apply(sum, rising, steady));
      case 1:
        return rising_.push_back(program.apply(SERRATE_OP_REMAINDER, rising, row_length()));
      case 2:
        return steady_.push_back(program.apply(SERRATE_OP_FLOOR_DIVIDE, rising, row_length()));
      case 3:
        return flags_.push_back(program.apply(order, rising, steady));
      case 4:
        return flags_.push_back(program.apply(order, steady, any()));
      case 5:
        return steady_.push_back(program.gather(table_, steady));
      case 6:
        return steady_.push_back(program.apply(other, steady, random_.pick(steady_)));
      case 7:
        return steady_.push_back(program.apply(other, rising, any()));
      case 8:
        return steady_.push_back(
            program.convert(SERRATE_OP_CAST, SERRATE_INT64, program.convert(SERRATE_OP_CAST, SERRATE_UINT64, steady)));
      default:
        const int condition = flag();
        rising_.push_back(program.select(condition, rising, random_.pick(rising_)));
        return steady_.push_back(program.select(condition, steady, any()));
    }
  }

  int row_length() { return program.integer(random_.pick(std::array<int64_t, 5>{-2000, 512, 1000, 2049, 7001})); }

  Random& random_;
  SharedColumn table_;
  // What each value is likely to do within a stretch.
  std::vector<int> rising_, steady_, flags_;
};

Lists long_lists(Random& random) {
  std::vector<int64_t> counts(12);
  for (int64_t& count : counts) count = random.chance(0.3) ? random.between(0, 2) : random.between(60, 4000);
  const Shape shape = shape_of_counts(counts);
  return Lists(random.chance(0.2) ? Shape{shape.length} : shape);
}

void check_stretches(Trial& trial, std::string_view kernel) {
  Random& random = trial.random;
  for (int turn = 0; turn < (kernel == "map" ? 60 : 12) * (trial.full ? 10 : 1); ++turn) {
    const Lists lists = long_lists(random);
    Positions positions(random, lists);
    Program& program = positions.program;
    const int number = positions.gather(SERRATE_FLOAT32);
    program.results = {program.apply(SERRATE_OP_MULTIPLY, number, positions.gather(SERRATE_FLOAT32))};
    if (kernel == "map" || kernel == "compact") {
      program.results.insert(program.results.end(),
                             {positions.any(), positions.any(), positions.flag(),
                              positions.gather(random.pick(kValueTypes)), number, positions.gather(SERRATE_INT16)});
    }
    if (kernel != "map" && kernel != "scan") program.present = positions.flag();
    const Lists outer = random.chance(0.5) ? lists : Lists(divide_randomly(random, lists.length));
    compare(trial, fmt::format("program {}", turn),
            kernel == "map"       ? map_call(program)
            : kernel == "compact" ? compact_call(program, outer)
            : kernel == "scan"    ? scan_call(program, outer)
            : kernel == "reduce"  ? reduce_call(program, outer, turn % 2 ? SERRATE_REDUCE_SUM : SERRATE_REDUCE_ARGMAX)
                                  : histogram_call(program, 100, -20, 20),
            Effort::once);
  }
}

const bool kRegistered = [] {
  for (const char* kernel : {"map", "compact", "scan", "reduce", "histogram"}) {
    add_case({.cell = kernel, .part = "stretches", .body = [kernel](Trial& trial) { check_stretches(trial, kernel); }});
  }
  return true;
}();

}  // namespace
}  // namespace serrate::matrix
