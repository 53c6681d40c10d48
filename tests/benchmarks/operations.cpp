// Single operations through the public API, against a copy on the same backend and against plain loops.
#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <random>
#include <serrate/operations.hpp>

#include "device.hpp"
#include "plain_loops.hpp"
#include "suites.hpp"

namespace serrate::bench {
namespace {

using std::int64_t;

// How many results are checked against the host's.
constexpr int64_t kChecked = 100'000;

const float* floats(const HostBuffer& buffer) { return static_cast<const float*>(buffer.data.get()); }

struct Data {
  HostBuffer x, y;
  std::vector<int64_t> counts;

  explicit Data(int64_t items) {
    std::mt19937_64 random(1);
    const auto uniform = [&] {
      std::vector<float> values(items);
      for (float& value : values) value = static_cast<float>(random() >> 40) * 0x1p-21F - 4;
      return host_buffer(std::move(values));
    };
    x = uniform();
    y = uniform();
    std::poisson_distribution<int64_t> length(5);
    for (int64_t left = items; left > 0; left -= counts.back()) counts.push_back(std::min(left, length(random)));
  }
};

struct Inputs {
  Array x, y, lists;
};

class Suite {
 public:
  explicit Suite(int64_t items) : items_(items) {}

  int64_t items() const { return items_; }

  const Data& data() {
    if (!data_) data_.emplace(items_);
    return *data_;
  }

  const Inputs& inputs(const Backend& backend) {
    if (!inputs_.contains(backend.name())) {
      const Array x = from_host(data().x, backend);
      const Array lists = materialize(unflatten(x, from_host(host_buffer(data().counts), backend)));
      inputs_.emplace(backend.name(), Inputs{x, from_host(data().y, backend), lists});
    }
    return inputs_.at(backend.name());
  }

  // Bytes read plus bytes written each second, from the best of several batches.
  double copy_bandwidth(const Backend& backend) {
    double& bandwidth = bandwidths_[backend.name()];
    if (bandwidth != 0) return bandwidth;
    Device& device = backend.device();
    const Memory from = device.adopt(data().x.data, items_, SERRATE_FLOAT32);
    const Memory to = device.allocate(items_, SERRATE_FLOAT32);
    for (int batch = 0; batch < 4; ++batch) {
      constexpr int kCopies = 5;
      const auto start = std::chrono::steady_clock::now();
      for (int k = 0; k < kCopies; ++k) device.copy(to.get(), from.get(), 4 * items_, SERRATE_COPY_WITHIN);
      device.synchronize();
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      bandwidth = std::max(bandwidth, 8.0 * static_cast<double>(items_) * kCopies / time.count());
    }
    return bandwidth;
  }

 private:
  int64_t items_;
  std::optional<Data> data_;
  std::map<std::string, Inputs> inputs_;
  std::map<std::string, double> bandwidths_;
};

using PlainLoop = void (*)(const float*, const float*, float*, int64_t);

struct Operation {
  std::string name;
  Array (*compute)(const Inputs&);
  /// Null for the sum.
  PlainLoop plain;
  /// Each input and output byte once.
  int bytes_per_item;
  int bytes_per_list;
};

void check(const Operation& operation, const Array& result, const Data& data) {
  const int64_t count = std::min(kChecked, result.length());
  std::vector<float> expected(count);
  if (operation.plain != nullptr) operation.plain(floats(data.x), floats(data.y), expected.data(), count);
  for (int64_t list = 0, next = 0; operation.plain == nullptr && list < count; ++list) {
    for (int64_t k = 0; k < data.counts[list]; ++k) expected[list] += floats(data.x)[next++];
  }
  const Array close = isclose(result[Range{0, count}], from_host(host_buffer(expected)), {.rtol = 4e-7, .atol = 0});
  if (all(close).to_list() != Value(true)) throw std::runtime_error(operation.name + " gives a wrong result");
}

}  // namespace

void add_operations(const std::vector<Backend>& backends, int64_t items) {
  const auto suite = std::make_shared<Suite>(items);
  static const std::vector<Operation> operations = {
      {"sqrt(x*x+y*y)", [](const Inputs& in) { return sqrt(in.x * in.x + in.y * in.y); }, plain_length, 12, 0},
      {"sin(x)", [](const Inputs& in) { return sin(in.x); }, plain_sin, 8, 0},
      {"sum(x,axis=1)", [](const Inputs& in) { return sum(in.lists, {.axis = 1}); }, nullptr, 4, 12},
  };
  for (const Operation& operation : operations) {
    if (operation.plain != nullptr) {
      add(operation.name + "/plain loop", [suite, &operation](benchmark::State& state) {
        const Data& data = suite->data();
        std::vector<float> out(suite->items());
        while (state.KeepRunning()) operation.plain(floats(data.x), floats(data.y), out.data(), suite->items());
      });
    }
    for (const Backend& backend : backends) {
      add(fmt::format("{}/{}", operation.name, backend.name()), [suite, &operation, backend](benchmark::State& state) {
        const Inputs& inputs = suite->inputs(backend);
        check(operation, materialize(operation.compute(inputs)), suite->data());
        const double seconds = measure(state, backend, [&] { materialize(operation.compute(inputs)); });
        const auto bytes = static_cast<double>(operation.bytes_per_item * suite->items() +
                                               operation.bytes_per_list * inputs.lists.length());
        // A host's copy runs on one core, and is no ceiling.
        if (backend.device().is_host()) return;
        const double copy = suite->copy_bandwidth(backend);
        state.counters["copy_GB/s"] = copy / 1e9;
        state.counters["%_of_copy"] = 100 * bytes / seconds / copy;
      });
    }
  }
}

}  // namespace serrate::bench
