// Times the cuda plugin's kernels through the raw ABI, and checks them against the reference plugin.
//
//   serrate-kernel-speeds PLUGIN_FOLDER [ITEMS [CHECKED_ITEMS [PATTERN]]]
//
// A time runs from the call until the host knows that it has finished. A share is of a device copy's bandwidth, timed
// by the device, with each input and output byte counted once. The first CHECKED_ITEMS of each result are compared.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <future>
#include <random>
#include <regex>

#include "device.hpp"
#include "workloads.hpp"

namespace tuning {
namespace {

using std::int64_t;
using Offsets = std::vector<int64_t>;

std::vector<float> uniform_floats(int64_t count, std::uint64_t state) {
  std::vector<float> items(count);
  for (float& item : items) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    item = static_cast<float>(static_cast<int>(state >> 40)) * 0x1p-24F;
  }
  return items;
}

Offsets random_offsets(Shape shape, int64_t items) {
  std::mt19937_64 random(shape);
  std::poisson_distribution<int64_t> poisson(shape == kMean5 ? 5 : shape == kMean100 ? 100 : 10000);
  std::uniform_real_distribution<double> uniform;
  Offsets offsets{0};
  while (offsets.back() < items) {
    int64_t length = shape == kPareto ? static_cast<int64_t>(std::min(std::pow(1 - uniform(random), -1 / 1.1), 2e7))
                                      : poisson(random);
    if (shape == kMean5) length = std::min<int64_t>(length, kMostMembers);
    offsets.push_back(std::min(offsets.back() + length, items));
  }
  return offsets;
}

// For as many lists as give about `items` combinations.
Offsets combination_offsets(const Offsets& members, Shape shape, int64_t items) {
  Offsets offsets{0};
  for (std::size_t list = 0; list + 1 < members.size(); ++list) {
    const int64_t n = members[list + 1] - members[list];
    const int64_t stop = offsets.back() + (shape == kPairs ? n * (n - 1) / 2 : n * (n - 1) * (n - 2) / 6);
    if (stop > items) break;
    offsets.push_back(stop);
  }
  return offsets;
}

std::vector<int64_t> member_table() {
  std::vector<int64_t> table(std::size_t{5} * kTableRows);
  int pair = 0;
  int triple = 0;
  for (int last = 0; last < kMostMembers; ++last) {
    for (int middle = 0; middle < last; ++middle, ++pair) {
      table[pair] = middle;
      table[kTableRows + pair] = last;
      for (int first = 0; first < middle; ++first, ++triple) {
        table[2 * kTableRows + triple] = first;
        table[3 * kTableRows + triple] = middle;
        table[4 * kTableRows + triple] = last;
      }
    }
  }
  return table;
}

double milliseconds(const std::function<void()>& work) {
  return median_of([&] {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  });
}

template <class T>
struct Mirrored {
  std::vector<T> host;
  DeviceMemory device;

  void set(std::vector<T> items) {
    host = std::move(items);
    device = to_device(host);
  }
  const T* data(bool on_device) const { return on_device ? static_cast<const T*>(device.get()) : host.data(); }
};

class Bench {
 public:
  Bench(const std::string& folder, int64_t items, int64_t checked_items)
      : cuda_(folder + "/serrate_cuda.so"),
        reference_(folder + "/serrate_reference.so"),
        items_(items),
        checked_items_(checked_items),
        outputs_{device_memory(output_bytes()), device_memory(output_bytes())} {
    std::vector<std::future<void>> tasks;
    for (const Shape shape : {kMean5, kMean100, kMean10000, kPareto}) {
      tasks.push_back(std::async(std::launch::async, [=, this] { offsets_[shape].set(random_offsets(shape, items)); }));
    }
    x_.set(uniform_floats(items, 1));
    y_.set(uniform_floats(items, 2));
    table_.set(member_table());
    for (std::future<void>& task : tasks) task.get();
    for (const Shape shape : {kPairs, kTriples}) {
      offsets_[shape].set(combination_offsets(offsets_[kMean5].host, shape, items));
    }
    const double copy = device_milliseconds(
        [&] { require(cudaMemcpyAsync(outputs_[0].get(), x_.device.get(), items * 4, cudaMemcpyDeviceToDevice)); });
    bytes_per_millisecond_ = static_cast<double>(items) * 8 / copy;
    std::printf("device copy: %.0f GB/s\n", bytes_per_millisecond_ / 1e6);
  }

  void measure(const Workload& workload) {
    const Operands all = operands(workload.shape, items_, true);
    for (const DeviceMemory& output : outputs_) require(cudaMemset(output.get(), 0xa5, output_bytes()));
    require(cudaDeviceSynchronize());
    Outcome outcome{};
    const double time = milliseconds([&] {
      outcome = workload.run(cuda_, all);
      cuda_.call(&serrate_plugin_table::synchronize);
    });
    std::printf("%-14s %-11s %8.3f ms", workload.name.c_str(), kShapeNames[workload.shape], time);
    if (outcome.bytes_read != 0) {
      const double bytes =
          outcome.bytes_read + static_cast<double>(outcome.bytes_written[0] + outcome.bytes_written[1]);
      std::printf(" %5.1f%%", 100 * bytes / time / bytes_per_millisecond_);
    }
    if (workload.name == "sort") {
      const double cub = cub_sort_milliseconds(all.x, all.length, all.lists.offsets, all.lists.count);
      std::printf("  CUB %.2f ms, %.2fx", cub, cub / time);
    }
    std::printf("\n");
    start_check(workload, outcome);
  }

  void measure_transfers() {
    const std::size_t bytes = items_ * sizeof(float);
    std::vector<float> back(items_);
    void* device = outputs_[0].get();
    const auto copying = [&](void* to, const void* from, std::size_t size, int kind) {
      return milliseconds([&] {
        cuda_.call(&serrate_plugin_table::copy, to, from, size, kind);
        cuda_.call(&serrate_plugin_table::synchronize);
      });
    };
    const auto speed = [&](double time) { return static_cast<double>(bytes) / time / 1e6; };
    const double plain = milliseconds([&] {
      require(cudaMemcpy(device, y_.host.data(), bytes, cudaMemcpyHostToDevice));
      require(cudaDeviceSynchronize());
    });
    const double up = copying(device, x_.host.data(), bytes, SERRATE_COPY_FROM_HOST);
    const double down = copying(back.data(), device, bytes, SERRATE_COPY_TO_HOST);
    if (back != x_.host) throw std::runtime_error("a transfer changed the data");
    std::printf("upload %.1f GB/s (cudaMemcpy %.1f), download %.1f GB/s, 8-byte read %.1f us\n", speed(up),
                speed(plain), speed(down), 1000 * copying(back.data(), device, 8, SERRATE_COPY_TO_HOST));
  }

  bool all_agree() {
    bool agree = true;
    for (Check& check : checks_) check.agrees = std::async(std::launch::async, check.compare);
    for (Check& check : checks_) {
      if (check.agrees.get()) continue;
      std::printf("DIFFERS from the reference: %s\n", check.name.c_str());
      agree = false;
    }
    if (agree) std::printf("%zu workloads agree with the reference\n", checks_.size());
    return agree;
  }

 private:
  struct Check {
    std::string name;
    std::function<bool()> compare;
    std::future<bool> agrees;
  };

  std::size_t output_bytes() const { return (items_ + 1024) * sizeof(int64_t); }

  // The first lists, with up to `items` items.
  Operands operands(Shape shape, int64_t items, bool on_device) const {
    const Offsets& offsets = offsets_[shape].host;
    const int64_t count = std::ranges::upper_bound(offsets, items) - offsets.begin() - 1;
    return {.length = offsets[count],
            .lists = {offsets_[shape].data(on_device), count},
            .x = x_.data(on_device),
            .y = y_.data(on_device),
            .array_length = items_,
            .members = offsets_[kMean5].data(on_device),
            .table = table_.data(on_device),
            .outputs = {outputs_[0].get(), outputs_[1].get()}};
  }

  // Keeps the results for later, when the reference's threads cannot disturb a timing.
  void start_check(const Workload& workload, Outcome outcome) {
    if (!workload.is_local) outcome = workload.run(cuda_, operands(workload.shape, checked_items_, true));
    const auto found = std::make_shared<std::array<std::vector<char>, 2>>();
    for (int k = 0; k < 2; ++k) {
      std::vector<char>& bytes = (*found)[k];
      bytes.resize(std::min(outcome.bytes_written[k], (checked_items_ + 1024) * 8));
      cuda_.call(&serrate_plugin_table::copy, bytes.data(), outputs_[k].get(), bytes.size(), SERRATE_COPY_TO_HOST);
    }
    const auto compare = [=, this] {
      std::array expected{std::vector<char>((*found)[0].size()), std::vector<char>((*found)[1].size())};
      Operands first = operands(workload.shape, checked_items_, false);
      first.outputs = {expected[0].data(), expected[1].data()};
      const auto sizes = workload.run(reference_, first).bytes_written;
      const auto same = [&](int k) {
        return std::equal(expected[k].begin(), expected[k].begin() + sizes[k], (*found)[k].begin());
      };
      return same(0) && same(1);
    };
    checks_.push_back({workload.name + ", " + kShapeNames[workload.shape], compare});
  }

  Plugin cuda_;
  Plugin reference_;
  int64_t items_;
  int64_t checked_items_;
  std::array<DeviceMemory, 2> outputs_;
  Mirrored<float> x_;
  Mirrored<float> y_;
  Mirrored<int64_t> table_;
  std::array<Mirrored<int64_t>, kShapes> offsets_;
  double bytes_per_millisecond_ = 0;
  std::vector<Check> checks_;
};

}  // namespace
}  // namespace tuning

int main(int argc, char** argv) try {
  if (argc < 2) {
    std::fprintf(stderr, "usage: %s PLUGIN_FOLDER [ITEMS [CHECKED_ITEMS [PATTERN]]]\n", argv[0]);
    return 2;
  }
  const std::int64_t items = argc > 2 ? std::stoll(argv[2]) : 200'000'000;
  tuning::Bench bench(argv[1], items, std::min<std::int64_t>(items, argc > 3 ? std::stoll(argv[3]) : 4'000'000));
  const std::regex pattern(argc > 4 ? argv[4] : "");
  for (const tuning::Workload& workload : tuning::workloads()) {
    if (std::regex_search(workload.name + ", " + tuning::kShapeNames[workload.shape], pattern)) bench.measure(workload);
  }
  if (std::regex_search("transfers", pattern)) bench.measure_transfers();
  return bench.all_agree() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
