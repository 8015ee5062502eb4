#include "tensor/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#endif

#include "tensor/floats.hpp"
#include "tensor/simd.hpp"

namespace hivekad::tensor {
namespace {

/// Elements that are worked on at a time, so that the steps between stay in the first-level cache.
constexpr std::size_t kBlock = 1024;

template <class T>
struct alignas(32) Block {
  char* data() { return bytes.data(); }
  std::array<char, kBlock * sizeof(T)> bytes;
};

#if defined(__x86_64__)
constexpr std::size_t kLanes = 8;

// Compilers do not vectorise these two. Each returns how many elements it has converted.

[[gnu::target("avx2,f16c")]] std::size_t widen_with_f16c(char* out, const char* in,
                                                         std::size_t count) {
  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(in + i * sizeof(Half)));
    _mm256_storeu_ps(reinterpret_cast<float*>(out + i * sizeof(float)), _mm256_cvtph_ps(halves));
  }
  return i;
}

[[gnu::target("avx2,f16c")]] std::size_t narrow_with_f16c(char* out, const char* in,
                                                          std::size_t count, float largest) {
  const __m256 high = _mm256_set1_ps(largest);
  const __m256 low = _mm256_set1_ps(-largest);
  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const __m256 wide = _mm256_loadu_ps(reinterpret_cast<const float*>(in + i * sizeof(float)));
    // With the bounds as the first operands, a NaN stays a NaN.
    const __m256 clamped = _mm256_min_ps(high, _mm256_max_ps(low, wide));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + i * sizeof(Half)),
                     _mm256_cvtps_ph(clamped, _MM_FROUND_TO_NEAREST_INT));
  }
  return i;
}
#endif

template <class To, class From>
void cast(char* out, const char* in, std::size_t first, std::size_t end) {
  vectorised([=] {
    for (std::size_t i = first; i < end; ++i) {
      store(out, i, To(static_cast<double>(load<From>(in, i))));
    }
  });
}

void widen_halves(char* out, const char* in, std::size_t count) {
  std::size_t done = 0;
#if defined(__x86_64__)
  if (has_avx2()) done = widen_with_f16c(out, in, count);
#endif
  cast<float, Half>(out, in, done, count);
}

void narrow_to_halves(char* out, const char* in, std::size_t count, bool saturates) {
  const float largest = saturates ? Half::kMax : INFINITY;
  std::size_t i = 0;
#if defined(__x86_64__)
  if (has_avx2()) i = narrow_with_f16c(out, in, count, largest);
#endif
  for (; i < count; ++i) store(out, i, Half(std::clamp(load<float>(in, i), -largest, largest)));
}

/// Returns `count` elements from `first` on as T: where they are, or else converted in `spare`.
template <class T>
const char* read(const Floats& in, std::size_t first, std::size_t count, Block<T>& spare) {
  const char* bytes = in.bytes.data() + first * element_size(in.dtype);
  if (in.dtype == (std::is_same_v<T, float> ? DType::float32 : DType::float64)) return bytes;
  if constexpr (std::is_same_v<T, double>) {
    Block<float> narrow;
    cast<double, float>(spare.data(), read(in, first, count, narrow), 0, count);
  } else if (in.dtype == DType::float16) {
    widen_halves(spare.data(), bytes, count);
  } else {
    cast<float, BFloat>(spare.data(), bytes, 0, count);
  }
  return spare.data();
}

template <class T>
void write(const MutableFloats& out, std::size_t first, std::size_t count, const char* numbers) {
  char* bytes = out.bytes.data() + first * element_size(out.dtype);
  if (out.dtype == (std::is_same_v<T, float> ? DType::float32 : DType::float64)) {
    std::memmove(bytes, numbers, count * sizeof(T));
  } else if constexpr (std::is_same_v<T, double>) {
    Block<float> narrow;
    cast<float, double>(narrow.data(), numbers, 0, count);
    write<float>(out, first, count, narrow.data());
  } else if (out.dtype == DType::float16) {
    narrow_to_halves(bytes, numbers, count, out.saturates);
  } else {
    cast<BFloat, float>(bytes, numbers, 0, count);
  }
}

/// Sets each element of `sum` to `update(that element, the same one of values)`.
template <class T, class Update>
void update_each(char* sum, const char* values, std::size_t count, Update update) {
  vectorised([=] {
    for (std::size_t i = 0; i < count; ++i) {
      store<T>(sum, i, update(load<T>(sum, i), load<T>(values, i)));
    }
  });
}

template <class T>
void combine_as(const MutableFloats& out, std::span<const Term> terms, T divisor) {
  Block<T> sum{};
  Block<T> spare;
  for (std::size_t first = 0, size = out.size(); first < size; first += kBlock) {
    const std::size_t count = std::min(kBlock, size - first);
    bool is_first = true;
    for (const Term& term : terms) {
      const auto weight = static_cast<T>(term.weight);
      if (weight == 0) continue;
      const char* values = read(term.values, first, count, spare);
      if (std::exchange(is_first, false)) {
        update_each<T>(sum.data(), values, count, [=](T /*old*/, T x) { return weight * x; });
      } else {
        update_each<T>(sum.data(), values, count, [=](T old, T x) { return old + weight * x; });
      }
    }
    if (divisor != 1) {
      update_each<T>(sum.data(), sum.data(), count, [=](T old, T /*x*/) { return old / divisor; });
    }
    write<T>(out, first, count, sum.data());
  }
}

template <class T>
void convert_as(const MutableFloats& out, const Floats& in) {
  Block<T> spare;
  for (std::size_t first = 0, size = out.size(); first < size; first += kBlock) {
    const std::size_t count = std::min(kBlock, size - first);
    write<T>(out, first, count, read(in, first, count, spare));
  }
}

bool detect_avx2() {
#if defined(__x86_64__)
  std::array<unsigned, 4> registers{};
  auto& [eax, ebx, ecx, edx] = registers;
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 &&
         (ecx & bit_F16C) != 0;
#else
  return false;
#endif
}

}  // namespace

std::atomic<bool>& has_avx2() {
  static std::atomic<bool> is_there = detect_avx2();
  return is_there;
}

void combine(const MutableFloats& out, std::span<const Term> terms, double divisor) {
  const auto is_wide = [](const Term& term) { return term.values.dtype == DType::float64; };
  if (out.dtype == DType::float64 || std::ranges::any_of(terms, is_wide)) {
    combine_as<double>(out, terms, divisor);
  } else {
    combine_as<float>(out, terms, static_cast<float>(divisor));
  }
}

void convert(const MutableFloats& out, const Floats& in) {
  const bool is_wide = out.dtype == DType::float64 || in.dtype == DType::float64;
  is_wide ? convert_as<double>(out, in) : convert_as<float>(out, in);
}

}  // namespace hivekad::tensor
