#include <string>

#include <benchmark/benchmark.h>

#include <hivekad/id.hpp>
#include <hivekad/value.hpp>

namespace hivekad {
namespace {

/// A list of that many announcements, each as a training peer might store it.
Value announcements(const benchmark::State& state) {
  const Value one = Tuple{"step", 120, Bytes(std::string(38, 'p')), Map{{"loss", 0.5}}};
  return List(static_cast<std::size_t>(state.range(0)), one);
}

void measure(benchmark::State& state, std::size_t bytes, const auto& operation) {
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(operation());
  state.SetBytesProcessed(state.iterations() * static_cast<std::int64_t>(bytes));
}

void to_msgpack(benchmark::State& state) {
  const Value value = announcements(state);
  measure(state, value.to_msgpack().size(), [&] { return value.to_msgpack(); });
}

void from_msgpack(benchmark::State& state) {
  const std::string bytes = announcements(state).to_msgpack();
  measure(state, bytes.size(), [&] { return Value::from_msgpack(bytes); });
}

void to_literal(benchmark::State& state) {
  const Value value = announcements(state);
  measure(state, value.to_literal().size(), [&] { return value.to_literal(); });
}

void parse(benchmark::State& state) {
  const std::string text = announcements(state).to_literal();
  measure(state, text.size(), [&] { return Value::parse(text); });
}

void id_of_key(benchmark::State& state) {
  const Value key = "experiment-7.progress";
  measure(state, key.to_msgpack().size(), [&] { return Id::of(key); });
}

BENCHMARK(to_msgpack)->Arg(1)->Arg(1000);
BENCHMARK(from_msgpack)->Arg(1)->Arg(1000);
BENCHMARK(to_literal)->Arg(1)->Arg(1000);
BENCHMARK(parse)->Arg(1)->Arg(1000);
BENCHMARK(id_of_key);

}  // namespace
}  // namespace hivekad
