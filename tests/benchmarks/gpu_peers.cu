// What the cuda plugin is measured against: CUB's sort, and two queries fused by hand with CUDA's own math.
//
// Pointers are to device memory. Each function queues its work on the default stream and returns a cudaError_t.
#include <cstdint>
#include <cub/device/device_segmented_sort.cuh>

namespace {

using std::int64_t;
using Counter = unsigned long long;

constexpr int kThreads = 256;
constexpr int kBlocksPerProcessor = 32;

struct Particles {
  int64_t events;
  const int64_t* offsets;
  const float *pt, *eta, *phi, *mass;
  const void* extra;  // The muons' charges, or the jets' b-tags.
};

__device__ void fill(unsigned* counts, float value, int bins, double low, double high) {
  const double x = value;
  if (!(x >= low && x <= high)) return;
  const double width = (high - low) / bins;
  int bin = static_cast<int>((x - low) * (bins / (high - low)));
  bin += (x >= low + (bin + 1) * width) - (x < low + bin * width);
  atomicAdd(counts + min(bin, bins - 1), 1U);
}

// Events differ in their work, so a thread for each would leave most of a warp idle. A block takes kThreads events,
// lists their opposite-charge pairs, and shares those out.
struct Dimuon {
  static constexpr int kBins = 120;
  // Any further pair is computed by its event's thread.
  static constexpr int kListedPairs = 4 * kThreads;

  static __device__ void fill_pair(const Particles& muons, int64_t a, int64_t b, unsigned* counts) {
    const float ma2 = muons.mass[a] * muons.mass[a], mb2 = muons.mass[b] * muons.mass[b];
    const float pa = muons.pt[a] * coshf(muons.eta[a]), pb = muons.pt[b] * coshf(muons.eta[b]);
    const float ka = ma2 / (sqrtf(pa * pa + ma2) + pa), kb = mb2 / (sqrtf(pb * pb + mb2) + pb);
    const float s = sinhf((muons.eta[a] - muons.eta[b]) * 0.5F), t = sinf((muons.phi[a] - muons.phi[b]) * 0.5F);
    const float m2 = ma2 + mb2 + 4 * muons.pt[a] * muons.pt[b] * (s * s + t * t) + 2 * (ka * pb + kb * pa + ka * kb);
    fill(counts, 0.5F * log10f(m2), kBins, -0.7, 2.3);
  }

  static __device__ void fill_events(const Particles& muons, int64_t first, int2 own, unsigned* counts) {
    __shared__ int2 pairs[kListedPairs];
    __shared__ int pair_count;
    if (threadIdx.x == 0) pair_count = 0;
    __syncthreads();
    const int* charge = static_cast<const int*>(muons.extra) + first;
    for (int a = own.x; a + 1 < own.y; ++a) {
      for (int b = a + 1; b < own.y; ++b) {
        if (charge[a] == charge[b]) continue;
        const int place = atomicAdd(&pair_count, 1);
        if (place < kListedPairs) {
          pairs[place] = {a, b};
        } else {
          fill_pair(muons, first + a, first + b, counts);
        }
      }
    }
    __syncthreads();
    for (int k = threadIdx.x; k < min(pair_count, kListedPairs); k += kThreads) {
      fill_pair(muons, first + pairs[k].x, first + pairs[k].y, counts);
    }
  }
};

// A block computes its jets' four-vectors together, and hands out its events in order of size, so that a warp's threads
// have like work.
struct Trijet {
  static constexpr int kBins = 100 + 256;
  // Those of any further jets are computed at each use.
  static constexpr int kKeptJets = 4 * kThreads;
  static constexpr int kSizes = 16;

  static __device__ __noinline__ float4 four_vector(float pt, float eta, float phi, float mass) {
    float sine, cosine;
    sincosf(phi, &sine, &cosine);
    const float pz = pt * sinhf(eta);
    return {pt * cosine, pt * sine, pz, sqrtf(pt * pt + pz * pz + mass * mass)};
  }

  static __device__ float4 add(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }

  template <class Jets>
  static __device__ void fill_event(const Jets& jet, const float* btag, int2 own, unsigned* counts) {
    float best = INFINITY, best_pt2 = 0;
    int3 chosen{own.x, own.x + 1, own.x + 2};
    for (int a = own.x; a + 2 < own.y; ++a) {
      for (int b = a + 1; b + 1 < own.y; ++b) {
        const float4 pair = add(jet(a), jet(b));
        for (int c = b + 1; c < own.y; ++c) {
          const float4 p = add(pair, jet(c));
          const float pt2 = p.x * p.x + p.y * p.y;
          const float distance = fabsf(sqrtf(fmaxf(p.w * p.w - p.z * p.z - pt2, 0)) - 172.5F);
          if (distance < best) best = distance, best_pt2 = pt2, chosen = {a, b, c};
        }
      }
    }
    fill(counts, sqrtf(best_pt2), 100, 0, 400);
    fill(counts + 100, fmaxf(fmaxf(btag[chosen.x], btag[chosen.y]), btag[chosen.z]), 256, -10, 6);
  }

  static __device__ void fill_events(const Particles& jets, int64_t first, int2 own, unsigned* counts) {
    __shared__ float4 kept[kKeptJets];
    __shared__ int2 events[kThreads];
    __shared__ int of_size[kSizes];
    __shared__ int jet_count;
    if (threadIdx.x < kSizes) of_size[threadIdx.x] = 0;
    if (threadIdx.x == kThreads - 1) jet_count = own.y;
    __syncthreads();
    const int size = min(own.y - own.x, kSizes - 1);
    int place = atomicAdd(of_size + size, 1);
    const auto compute = [&](int k) {
      return four_vector(jets.pt[first + k], jets.eta[first + k], jets.phi[first + k], jets.mass[first + k]);
    };
    for (int k = threadIdx.x; k < min(jet_count, kKeptJets); k += kThreads) kept[k] = compute(k);
    __syncthreads();
    for (int larger = size + 1; larger < kSizes; ++larger) place += of_size[larger];
    events[place] = own;
    __syncthreads();
    own = events[threadIdx.x];
    const float* btag = static_cast<const float*>(jets.extra) + first;
    if (own.y - own.x < 3) return;
    if (own.y <= kKeptJets) return fill_event([&](int k) { return kept[k]; }, btag, own, counts);
    fill_event(compute, btag, own, counts);
  }
};

// Gives the query each block's first particle, and where the thread's event starts and stops from there.
template <class Query>
__global__ void __launch_bounds__(kThreads) fill_events(const Particles particles, Counter* totals) {
  __shared__ unsigned counts[Query::kBins];
  for (int bin = threadIdx.x; bin < Query::kBins; bin += kThreads) counts[bin] = 0;
  const auto offset = [&](int64_t event) { return particles.offsets[min(event, particles.events)]; };
  for (int64_t base = blockIdx.x * kThreads; base < particles.events; base += gridDim.x * kThreads) {
    const int64_t first = offset(base);
    const int64_t event = base + threadIdx.x;
    const int2 own{static_cast<int>(offset(event) - first), static_cast<int>(offset(event + 1) - first)};
    Query::fill_events(particles, first, own, counts);
    __syncthreads();
  }
  __syncthreads();
  for (int bin = threadIdx.x; bin < Query::kBins; bin += kThreads) {
    if (counts[bin] != 0) atomicAdd(totals + bin, Counter{counts[bin]});
  }
}

template <class Query>
int run(const Particles& particles, Counter* totals) {
  int processors = 0;
  cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
  cudaMemsetAsync(totals, 0, Query::kBins * sizeof(Counter));
  fill_events<Query><<<kBlocksPerProcessor * processors, kThreads>>>(particles, totals);
  return cudaGetLastError();
}

}  // namespace

/// `particles` is in host memory: seven words, as in Particles.
extern "C" int dimuon(const void* particles, Counter* totals) {
  return run<Dimuon>(*static_cast<const Particles*>(particles), totals);
}

extern "C" int q6(const void* particles, Counter* totals) {
  return run<Trijet>(*static_cast<const Particles*>(particles), totals);
}

/// With null scratch, it only sets `bytes`, which is in host memory.
extern "C" int sort_lists(void* scratch, std::size_t* bytes, const float* values, float* sorted, int64_t length,
                          const int64_t* offsets, int64_t count) {
  return cub::DeviceSegmentedSort::StableSortKeys(scratch, *bytes, values, sorted, length, count, offsets, offsets + 1);
}
