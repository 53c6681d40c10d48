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

struct Dimuon {
  static constexpr int kBins = 120;

  static __device__ void fill_event(const Particles& muons, int64_t start, int count, unsigned* counts) {
    const int* charge = static_cast<const int*>(muons.extra);
    for (int64_t a = start; a + 1 < start + count; ++a) {
      const float pt = muons.pt[a], eta = muons.eta[a], phi = muons.phi[a], ma2 = muons.mass[a] * muons.mass[a];
      const float pa = pt * coshf(eta);
      const float ka = ma2 / (sqrtf(pa * pa + ma2) + pa);
      for (int64_t b = a + 1; b < start + count; ++b) {
        if (charge[a] == charge[b]) continue;
        const float mb2 = muons.mass[b] * muons.mass[b];
        const float pb = muons.pt[b] * coshf(muons.eta[b]);
        const float kb = mb2 / (sqrtf(pb * pb + mb2) + pb);
        const float s = sinhf((eta - muons.eta[b]) * 0.5F), t = sinf((phi - muons.phi[b]) * 0.5F);
        const float m2 = ma2 + mb2 + 4 * pt * muons.pt[b] * (s * s + t * t) + 2 * (ka * pb + kb * pa + ka * kb);
        fill(counts, 0.5F * log10f(m2), kBins, -0.7, 2.3);
      }
    }
  }
};

struct Trijet {
  static constexpr int kBins = 100 + 256;
  // The four-vectors of any further jets are computed at each use.
  static constexpr int kKeptJets = 16;

  static __device__ __noinline__ float4 four_vector(float pt, float eta, float phi, float mass) {
    float sine, cosine;
    sincosf(phi, &sine, &cosine);
    const float pz = pt * sinhf(eta);
    return {pt * cosine, pt * sine, pz, sqrtf(pt * pt + pz * pz + mass * mass)};
  }

  static __device__ float4 add(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }

  static __device__ void fill_event(const Particles& jets, int64_t start, int count, unsigned* counts) {
    if (count < 3) return;
    const auto compute = [&](int k) {
      return four_vector(jets.pt[start + k], jets.eta[start + k], jets.phi[start + k], jets.mass[start + k]);
    };
    float4 kept[kKeptJets];
    for (int k = 0; k < min(count, kKeptJets); ++k) kept[k] = compute(k);
    const auto jet = [&](int k) { return k < kKeptJets ? kept[k] : compute(k); };
    float best = INFINITY, best_pt2 = 0;
    int3 chosen{0, 1, 2};
    for (int a = 0; a + 2 < count; ++a) {
      for (int b = a + 1; b + 1 < count; ++b) {
        const float4 pair = add(jet(a), jet(b));
        for (int c = b + 1; c < count; ++c) {
          const float4 p = add(pair, jet(c));
          const float pt2 = p.x * p.x + p.y * p.y;
          const float distance = fabsf(sqrtf(fmaxf(p.w * p.w - p.z * p.z - pt2, 0)) - 172.5F);
          if (distance < best) best = distance, best_pt2 = pt2, chosen = {a, b, c};
        }
      }
    }
    const float* btag = static_cast<const float*>(jets.extra) + start;
    fill(counts, sqrtf(best_pt2), 100, 0, 400);
    fill(counts + 100, fmaxf(fmaxf(btag[chosen.x], btag[chosen.y]), btag[chosen.z]), 256, -10, 6);
  }
};

template <class Query>
__global__ void __launch_bounds__(kThreads) fill_events(const Particles particles, Counter* totals) {
  __shared__ unsigned counts[Query::kBins];
  for (int bin = threadIdx.x; bin < Query::kBins; bin += kThreads) counts[bin] = 0;
  __syncthreads();
  for (int64_t event = blockIdx.x * kThreads + threadIdx.x; event < particles.events; event += gridDim.x * kThreads) {
    const int64_t start = particles.offsets[event];
    Query::fill_event(particles, start, static_cast<int>(particles.offsets[event + 1] - start), counts);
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
