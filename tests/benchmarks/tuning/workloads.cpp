#include "workloads.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <serrate/sdk/types.hpp>

namespace tuning {

Plugin::Plugin(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  table = reinterpret_cast<decltype(&serrate_plugin)>(dlsym(library, "serrate_plugin"))();
  const serrate_context_options options{sizeof options, 0, 0, nullptr};
  serrate_error error{};
  if (table->create_context(&options, &context, &error) != SERRATE_OK) throw std::runtime_error(error.message);
}

namespace {

namespace sdk = serrate::sdk;
using std::int64_t;

class Builder;

struct Term {
  Builder* builder;
  std::uint8_t id;
  std::uint8_t type;
};

class Builder {
 public:
  explicit Builder(const Operands& operands) : operands_(operands) {}

  Term emit(int op, int type, std::initializer_list<Term> from = {}, std::uint64_t immediate = 0) {
    const auto id = [&](std::size_t k) { return k < from.size() ? from.begin()[k].id : std::uint8_t{0}; };
    const auto result = static_cast<std::uint8_t>(type);
    steps_.push_back({static_cast<std::uint8_t>(op),
                      result,
                      from.size() == 0 ? result : from.begin()->type,
                      id(0),
                      id(1),
                      id(2),
                      {},
                      immediate});
    return {this, static_cast<std::uint8_t>(steps_.size() - 1), result};
  }

  template <class T>
  Term constant(T value) {
    return emit(SERRATE_OP_CONSTANT, sdk::kValueType<T>, {}, sdk::to_word(value));
  }

  template <class T>
  Term read(const T* data, int64_t length, std::initializer_list<Term> position = {}) {
    inputs_.push_back({data, length, sdk::kValueType<T>, 0});
    return emit(position.size() == 0 ? SERRATE_OP_LOAD : SERRATE_OP_GATHER, sdk::kValueType<T>, position,
                inputs_.size() - 1);
  }

  Term x() { return read(operands_.x, operands_.length); }
  Term y() { return read(operands_.y, operands_.length); }
  Term index() { return emit(SERRATE_OP_INDEX, SERRATE_INT64); }
  Term list() { return emit(SERRATE_OP_LIST, SERRATE_INT64); }

  // One of four fields of a member, each in its own half of x or y.
  Term field(int which, Term position) {
    const int64_t half = operands_.array_length / 2;
    return read((which < 2 ? operands_.x : operands_.y) + which % 2 * half, half, {position});
  }

  // The positions of the members of each item's combination.
  std::vector<Term> members(int count) {
    const Term start = read(operands_.members, operands_.lists.count, {list()});
    const Term rank = emit(SERRATE_OP_RANK, SERRATE_INT64);
    std::vector<Term> positions;
    for (int64_t column = count == 2 ? 0 : 2; std::ssize(positions) < count; ++column) {
      const Term member = read(operands_.table + column * kTableRows, kTableRows, {rank});
      positions.push_back(emit(SERRATE_OP_ADD, SERRATE_INT64, {start, member}));
    }
    return positions;
  }

  const serrate_program* finish(Term result, int present = SERRATE_NO_VALUE) {
    result_ = result.id;
    const bool uses_lists = std::ranges::any_of(steps_, [](const auto& step) { return step.op == SERRATE_OP_LIST; });
    program_ = {.size = sizeof program_,
                .length = operands_.length,
                .lists = uses_lists ? operands_.lists : serrate_lists{nullptr, 1},
                .instructions = steps_.data(),
                .inputs = inputs_.data(),
                .results = &result_,
                .instruction_count = static_cast<int>(steps_.size()),
                .input_count = static_cast<int>(inputs_.size()),
                .result_count = 1,
                .present = present};
    return &program_;
  }

 private:
  Operands operands_;
  std::vector<serrate_instruction> steps_;
  std::vector<serrate_input> inputs_;
  std::int32_t result_ = 0;
  serrate_program program_{};
};

Term apply(int op, Term a) { return a.builder->emit(op, a.type, {a}); }
Term apply(int op, Term a, Term b) { return a.builder->emit(op, op >= SERRATE_OP_EQUAL ? 0 : a.type, {a, b}); }
Term operator+(Term a, Term b) { return apply(SERRATE_OP_ADD, a, b); }
Term operator-(Term a, Term b) { return apply(SERRATE_OP_SUBTRACT, a, b); }
Term operator*(Term a, Term b) { return apply(SERRATE_OP_MULTIPLY, a, b); }
Term operator/(Term a, Term b) { return apply(SERRATE_OP_DIVIDE, a, b); }
Term square(Term a) { return a * a; }
Term above(Term a, float limit) { return apply(SERRATE_OP_LESS, a.builder->constant(limit), a); }

double bytes_of(const Operands& on, int item_bytes, int list_bytes) {
  return static_cast<double>(on.length * item_bytes + on.lists.count * list_bytes);
}

Outcome map(const Plugin& plugin, const Operands& on, Term result, double bytes_read) {
  const serrate_output output{on.outputs[0], result.type, 0};
  const serrate_map_args args{sizeof args, result.builder->finish(result), &output};
  plugin.call(&serrate_plugin_table::map, &args);
  return {bytes_read, {on.length * sdk::item_size(result.type)}};
}

Outcome reduce(const Plugin& plugin, const Operands& on, const serrate_program* program, int reducer) {
  const serrate_reduce_args args{sizeof args, program, on.lists, on.outputs[0], nullptr, reducer};
  plugin.call(&serrate_plugin_table::reduce, &args);
  const int size =
      reducer >= SERRATE_REDUCE_ARGMIN ? 8 : sdk::item_size(program->instructions[program->results[0]].type);
  return {bytes_of(on, 4, 8), {on.lists.count * size}};
}

Outcome histogram(const Plugin& plugin, const Operands& on, const serrate_program* program, double low, double high) {
  constexpr int64_t kBins = 100;
  const serrate_histogram_args args{sizeof args, program, kBins, low, high, static_cast<int64_t*>(on.outputs[0])};
  plugin.call(&serrate_plugin_table::histogram, &args);
  return {bytes_of(on, 4, 0), {(kBins + 2) * 8}};
}

Outcome filter(const Plugin& plugin, const Operands& on, bool positions) {
  Builder builder(on);
  const Term x = builder.x();
  const Term result = positions ? builder.index() : x;
  const serrate_output output{on.outputs[0], result.type, 0};
  int64_t kept = 0;
  const serrate_compact_args args{sizeof args, builder.finish(result, above(x, 0.5F).id), &output,
                                  on.lists,    static_cast<int64_t*>(on.outputs[1]),      &kept};
  plugin.call(&serrate_plugin_table::compact, &args);
  return {bytes_of(on, 4, 8), {kept * sdk::item_size(result.type), (on.lists.count + 1) * 8}};
}

Outcome sort(const Plugin& plugin, const Operands& on, bool positions) {
  const serrate_sort_args args{sizeof args, {on.x, on.length, SERRATE_FLOAT32, 0}, on.lists, on.outputs[0], 0,
                               positions};
  plugin.call(&serrate_plugin_table::sort, &args);
  return {bytes_of(on, 4, 8), {on.length * (positions ? 8 : 4)}};
}

Outcome magnitude(const Plugin& plugin, const Operands& on) {
  Builder builder(on);
  return map(plugin, on, apply(SERRATE_OP_SQRT, square(builder.x()) + square(builder.y())), bytes_of(on, 8, 0));
}

Outcome broadcast(const Plugin& plugin, const Operands& on) {
  Builder builder(on);
  return map(plugin, on, builder.x() + builder.read(on.y, on.lists.count, {builder.list()}), bytes_of(on, 4, 12));
}

Outcome count_above(const Plugin& plugin, const Operands& on) {
  Builder builder(on);
  const Term count = builder.emit(SERRATE_OP_CAST, SERRATE_INT64, {above(builder.x(), 0.5F)});
  return reduce(plugin, on, builder.finish(count), SERRATE_REDUCE_SUM);
}

Outcome first_failure(const Plugin& plugin, Operands on) {
  on.lists = {nullptr, 1};
  Builder builder(on);
  const Term index = builder.index();
  return reduce(plugin, on, builder.finish(index, above(builder.x(), 0.99999F).id), SERRATE_REDUCE_MIN);
}

Outcome rebuild_offsets(const Plugin& plugin, Operands on) {
  on.length = on.lists.count;
  Builder builder(on);
  const Term lengths = builder.read(on.lists.offsets + 1, on.length) - builder.read(on.lists.offsets, on.length);
  const serrate_scan_args args{sizeof args, builder.finish(lengths), {nullptr, 1}, on.outputs[0], 1};
  plugin.call(&serrate_plugin_table::scan, &args);
  return {bytes_of(on, 8, 0), {(on.length + 1) * 8}};
}

Outcome running_sums(const Plugin& plugin, const Operands& on) {
  Builder builder(on);
  const serrate_scan_args args{sizeof args, builder.finish(builder.x()), on.lists, on.outputs[0], 0};
  plugin.call(&serrate_plugin_table::scan, &args);
  return {bytes_of(on, 4, 8), {on.length * 4}};
}

Outcome plain_histogram(const Plugin& plugin, const Operands& on) {
  Builder builder(on);
  return histogram(plugin, on, builder.finish(builder.x()), 0, 1);
}

Outcome pair_sums(const Plugin& plugin, const Operands& on) {
  Builder builder(on);
  const std::vector<Term> at = builder.members(2);
  constexpr int kMemberBytes = 5 * 4;
  return map(plugin, on, builder.field(0, at[0]) + builder.field(0, at[1]), bytes_of(on, 0, 16 + kMemberBytes));
}

// The arithmetic of docs/examples/queries/dimuon.query.
Outcome pair_masses(const Plugin& plugin, const Operands& on) {
  Builder builder(on);
  struct Muon {
    Term pt, eta, phi, mass2, momentum, kinetic;
  };
  std::vector<Muon> muons;
  for (const Term at : builder.members(2)) {
    const Term pt = builder.field(0, at);
    const Term eta = builder.field(1, at);
    const Term mass = builder.field(3, at);
    const Term momentum = pt * apply(SERRATE_OP_COSH, eta);
    const Term mass2 = square(mass);
    const Term kinetic = mass2 / (apply(SERRATE_OP_HYPOT, momentum, mass) + momentum);
    muons.push_back({pt, eta, builder.field(2, at), mass2, momentum, kinetic});
  }
  const Muon& a = muons[0];
  const Muon& b = muons[1];
  const Term two = builder.constant(2.0F);
  const Term opening =
      builder.constant(4.0F) * a.pt * b.pt *
      (square(apply(SERRATE_OP_SINH, (a.eta - b.eta) / two)) + square(apply(SERRATE_OP_SIN, (a.phi - b.phi) / two)));
  const Term mass2 =
      a.mass2 + b.mass2 + opening + two * (a.kinetic * b.momentum + b.kinetic * a.momentum + a.kinetic * b.kinetic);
  const Outcome outcome =
      histogram(plugin, on, builder.finish(apply(SERRATE_OP_LOG10, apply(SERRATE_OP_SQRT, mass2))), -1, 0.5);
  return {0, outcome.bytes_written};
}

// The search for the best trijet in docs/examples/queries/q6.query.
Outcome best_triples(const Plugin& plugin, const Operands& on) {
  Builder builder(on);
  const std::vector<Term> at = builder.members(3);
  const auto total = [&](int field) {
    return builder.field(field, at[0]) + builder.field(field, at[1]) + builder.field(field, at[2]);
  };
  const Term energy = total(3) + builder.constant(6.0F);
  const Term mass2 = square(energy) - square(total(2)) - (square(total(0)) + square(total(1)));
  const Term mass = apply(SERRATE_OP_SQRT, apply(SERRATE_OP_MAXIMUM, mass2, builder.constant(0.0F)));
  const Term distance = apply(SERRATE_OP_ABS, mass - builder.constant(7.0F));
  return {0, reduce(plugin, on, builder.finish(distance), SERRATE_REDUCE_ARGMIN).bytes_written};
}

}  // namespace

std::vector<Workload> workloads() {
  std::vector<Workload> all{{"sqrt(x*x+y*y)", kMean5, true, magnitude}};
  const auto on_each_shape = [&](const char* name, const auto& run) {
    for (const Shape shape : {kMean5, kMean100, kMean10000, kPareto}) all.push_back({name, shape, true, run});
  };
  const auto reducing = [](int reducer) {
    return [reducer](const Plugin& plugin, const Operands& on) {
      Builder builder(on);
      return reduce(plugin, on, builder.finish(builder.x()), reducer);
    };
  };
  on_each_shape("sum", reducing(SERRATE_REDUCE_SUM));
  on_each_shape("max", reducing(SERRATE_REDUCE_MAX));
  on_each_shape("argmax", reducing(SERRATE_REDUCE_ARGMAX));
  on_each_shape("sum(x>0.5)", count_above);
  on_each_shape("broadcast", broadcast);
  on_each_shape("sort", [](const Plugin& plugin, const Operands& on) { return sort(plugin, on, false); });
  on_each_shape("argsort", [](const Plugin& plugin, const Operands& on) { return sort(plugin, on, true); });
  for (const Shape shape : {kMean5, kPareto}) {
    all.push_back(
        {"x[x>0.5]", shape, true, [](const Plugin& plugin, const Operands& on) { return filter(plugin, on, false); }});
    all.push_back({"index[x>0.5]", shape, true,
                   [](const Plugin& plugin, const Operands& on) { return filter(plugin, on, true); }});
    all.push_back({"running sums", shape, true, running_sums});
  }
  all.push_back({"offsets", kMean5, true, rebuild_offsets});
  all.push_back({"first failure", kMean5, false, first_failure});
  all.push_back({"histogram", kMean5, false, plain_histogram});
  all.push_back({"pair sums", kPairs, true, pair_sums});
  all.push_back({"pair masses", kPairs, false, pair_masses});
  all.push_back({"best triples", kTriples, true, best_triples});
  return all;
}

}  // namespace tuning
