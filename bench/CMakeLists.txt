find_package(benchmark REQUIRED)

function(hivekad_bench_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" SOURCES)
  if(NOT arg_SOURCES)
    set(arg_SOURCES ${name}.cpp)
  endif()
  add_executable(${name} ${arg_SOURCES})
  hivekad_configure(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  target_link_libraries(${name} PRIVATE ${arg_UNPARSED_ARGUMENTS})
endfunction()

# Each NAME_bench.cpp here is a Google Benchmark program.
function(hivekad_benchmark name)
  hivekad_bench_program(${name}_bench benchmark::benchmark_main ${ARGN})
endfunction()

add_library(swarm_work STATIC swarm_work.cpp)
hivekad_configure(swarm_work)
target_link_libraries(swarm_work PUBLIC benchmark::benchmark hivekad::core)

hivekad_benchmark(value hivekad::dht)
hivekad_benchmark(store hivekad::storage hivekad_deps::rocksdb)
hivekad_benchmark(dht hivekad::dht)
hivekad_benchmark(swarm hivekad::hivekad swarm_work)
hivekad_benchmark(swarm_floor swarm_work hivekad::net Boost::headers)
hivekad_benchmark(size hivekad::hivekad swarm_work)
hivekad_benchmark(calls hivekad::hivekad)
hivekad_benchmark(calls_floor hivekad::net Boost::headers OpenSSL::Crypto)
hivekad_bench_program(barrier_rank hivekad::hivekad)
hivekad_bench_program(crowd hivekad::dht hivekad::net)
hivekad_bench_program(every_feature hivekad::hivekad hivekad_deps::msgpack benchmark::benchmark Boost::headers
  SOURCES features/beside.cpp features/codecs.cpp features/coordination.cpp features/main.cpp
    features/messages.cpp features/models.cpp features/plain_link.cpp features/records.cpp)
target_include_directories(every_feature PRIVATE .)

find_library(HIVEKAD_OPENDHT opendht)
if(HIVEKAD_OPENDHT)
  hivekad_benchmark(opendht swarm_work hivekad_deps::msgpack ${HIVEKAD_OPENDHT})
endif()
