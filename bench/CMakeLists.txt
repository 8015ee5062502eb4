find_package(benchmark REQUIRED)

# Each NAME_bench.cpp here is a Google Benchmark program.
function(hivekad_benchmark name)
  add_executable(${name}_bench ${name}_bench.cpp)
  hivekad_configure(${name}_bench)
  set_target_properties(${name}_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  target_link_libraries(${name}_bench PRIVATE benchmark::benchmark_main ${ARGN})
endfunction()

hivekad_benchmark(value hivekad::dht)
hivekad_benchmark(store hivekad::storage)
hivekad_benchmark(dht hivekad::dht)
hivekad_benchmark(swarm hivekad::hivekad)
hivekad_benchmark(calls hivekad::hivekad)
hivekad_benchmark(floor hivekad::core Boost::headers OpenSSL::Crypto hivekad_deps::sodium)

add_executable(barrier_rank barrier_rank.cpp)
hivekad_configure(barrier_rank)
set_target_properties(barrier_rank PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_link_libraries(barrier_rank PRIVATE hivekad::hivekad)
