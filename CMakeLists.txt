cmake_minimum_required(VERSION 3.22)
project(hivekad VERSION 0.1.0 DESCRIPTION "A Kademlia DHT for distributed jobs" LANGUAGES CXX)

option(HIVEKAD_TESTS "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})
option(HIVEKAD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(HIVEKAD_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

foreach(folder IN ITEMS core tensor dht storage net node tools)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

if(HIVEKAD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(HIVEKAD_BENCHMARKS)
  add_subdirectory(bench)
endif()
