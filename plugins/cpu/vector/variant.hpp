// What the files of one instruction set share: the entries of its Loops, and vectors of its width.
#pragma once

#include <serrate/sdk/scalar.hpp>
#include <utility>

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#include "../loops.hpp"

/// Before a loop whose stores overlap none of its loads.
#if defined(__clang__)
#define SERRATE_INDEPENDENT
#else
#define SERRATE_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace serrate::cpu::SERRATE_SDK_TARGET {

StepFunction choose_operation(const serrate_instruction& instruction, bool bits_show);
StepFunction choose_sum_of_products(const serrate_instruction& sum, Term left, Term right, bool bits_show);
StepFunction choose_widen(int dtype);
StepFunction choose_shorten(int dtype);
Gatherer choose_gather(int dtype);
void check_bounds(const Step& step, Frame& frame);
void check_list_bounds(const Step& step, Frame& frame);
void find_windows(const Step& step, Frame& frame);
void find_list_windows(const Step& step, Frame& frame);
void fill_ramp(const Step& step, Frame& frame);
void mark_lists(const Step& step, Frame& frame);
void fill_list(const Step& step, Frame& frame);
void fill_rank(const Step& step, Frame& frame);
void fill_regular_list(const Step& step, Frame& frame);
void stream(void* to, const void* from, std::size_t bytes);
void finish_streams();
Reducer choose_reducer(int reducer, int type);
void select_present(const std::uint8_t* present, int count, Selection& selection);
void take(const Selection& selection, const void* values, int item_size, void* output);
void take_indexes(const Selection& selection, int64_t begin, int item_size, void* output);
void count_before(const Selection& selection, int64_t begin, const int64_t* offsets, int64_t count, int64_t kept,
                  int64_t* output);
void find_slots(const serrate_histogram_args& args, int type, const Run& run, int64_t* slots);
void sort_lists(const serrate_sort_args& args, const int64_t* offsets, int64_t count);
void sort_narrow(std::int32_t* words, std::int32_t* spare, int64_t count);
void sort_wide(int64_t* words, int64_t* spare, int64_t count);

template <class T>
SERRATE_FN T* items(const Frame& frame, int place) {
  return reinterpret_cast<T*>(frame.at[place]);
}

template <class T>
SERRATE_FN T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
SERRATE_FN T larger(T a, T b) {
  return b > a ? b : a;
}

/// The width of hand-written vector code. Short lists leave a wider vector mostly empty, so AVX-512 keeps to it too.
#if defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

template <class T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(Lanes * sizeof(T))]] = T;
};

template <class T, int Lanes = kLanes<T>>
using Vector = typename VectorOf<T, Lanes>::Type;

/// The signed integer as wide as T: a lane of a comparison's result.
template <class T>
using Signed = std::conditional_t<sizeof(T) == 4, std::int32_t, int64_t>;

template <class T, int Lanes = kLanes<T>>
SERRATE_FN Vector<T, Lanes> load(const T* from) {
  Vector<T, Lanes> vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class V>
SERRATE_FN void store(void* to, V vector) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

template <class T, int... Lane>
SERRATE_FN auto splat(T value, std::integer_sequence<int, Lane...> /*lanes*/) {
  return Vector<T, sizeof...(Lane)>{(static_cast<void>(Lane), value)...};
}

template <class T>
SERRATE_FN Vector<T> splat(T value) {
  return splat(value, std::make_integer_sequence<int, kLanes<T>>{});
}

/// 0, 1, 2 and so on.
template <class T>
SERRATE_FN Vector<T> lane_numbers() {
  constexpr T kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return load(kNumbers);
}

/// Whether a comparison held in any lane.
template <class Mask>
SERRATE_FN bool any(Mask mask) {
#if defined(__AVX2__)
  return _mm256_movemask_epi8(reinterpret_cast<__m256i>(mask)) != 0;
#else
  const auto halves = reinterpret_cast<Vector<uint64_t>>(mask);
  return (halves[0] | halves[1]) != 0;
#endif
}

}  // namespace serrate::cpu::SERRATE_SDK_TARGET
