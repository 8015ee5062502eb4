#include "tensor/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <type_traits>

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
constexpr DType kDTypeOf = std::is_same_v<T, float> ? DType::float32 : DType::float64;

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
  if (in.dtype == kDTypeOf<T>) return bytes;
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
  if (out.dtype == kDTypeOf<T>) {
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

template <class T>
struct Operand {
  const char* values = nullptr;
  T weight = 1;
};

/// Sets `out`, which may be one of the operands, to their weighted sum over the divisor. It spells
/// the vectors out, because a compiler falls back to scalar code when arrays overlap.
template <class T>
void add(char* out, Operand<T> a, Operand<T> b, T divisor, std::size_t count) {
  using Vector [[gnu::vector_size(32)]] = T;
  vectorised([=] {
    const auto add_at = [=]<class V>(std::size_t at, V* /*type*/) {
      V x;
      V y;
      std::memcpy(&x, a.values + at, sizeof(V));
      std::memcpy(&y, b.values + at, sizeof(V));
      x = a.weight * x + b.weight * y;
      if (divisor != 1) x /= divisor;
      std::memcpy(out + at, &x, sizeof(V));
    };
    const std::size_t end = count * sizeof(T);
    std::size_t at = 0;
    for (; at + sizeof(Vector) <= end; at += sizeof(Vector))
      add_at(at, static_cast<Vector*>(nullptr));
    for (; at < end; at += sizeof(T)) add_at(at, static_cast<T*>(nullptr));
  });
}

template <class T>
void combine_as(const MutableFloats& out, std::span<const Term> terms, T divisor) {
  const auto counts = [](const Term& term) { return static_cast<T>(term.weight) != 0; };
  const auto term_count = std::ranges::count_if(terms, counts);
  // Adding a negative zero changes no number, so it stands in for missing terms.
  static const Block<T> zeros{};
  const Operand<T> nothing{zeros.bytes.data(), -1};
  Block<T> sum;
  Block<T> spare;
  for (std::size_t first = 0, size = out.size(); first < size; first += kBlock) {
    const std::size_t count = std::min(kBlock, size - first);
    std::array<Operand<T>, 2> pair{nothing, nothing};
    std::ptrdiff_t seen = 0;
    for (const Term& term : terms) {
      if (!counts(term)) continue;
      const bool is_first = seen++ == 0;
      pair[is_first ? 0 : 1] = {read(term.values, first, count, is_first ? sum : spare),
                                static_cast<T>(term.weight)};
      if (is_first || seen == term_count) continue;
      add<T>(sum.data(), pair[0], pair[1], 1, count);
      pair[0] = {sum.data()};
    }
    const bool is_direct = out.dtype == kDTypeOf<T>;
    add(is_direct ? &out.bytes[first * sizeof(T)] : sum.data(), pair[0], pair[1], divisor, count);
    if (!is_direct) write<T>(out, first, count, sum.data());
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
