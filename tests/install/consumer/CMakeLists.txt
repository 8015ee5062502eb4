# A user's project. WAY says how it gets hivekad, and CHECKOUT is where the source is.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)
enable_testing()

if(WAY STREQUAL "find_package")
  find_package(hivekad ${RELEASE} REQUIRED)
  # Two parts of a project may each ask for it.
  find_package(hivekad REQUIRED)
elseif(WAY STREQUAL "add_subdirectory")
  # Built where FetchContent builds it, so that the two ways can share their objects.
  add_subdirectory(${CHECKOUT} _deps/hivekad-build)
elseif(WAY STREQUAL "FetchContent")
  include(FetchContent)
  FetchContent_Declare(hivekad SOURCE_DIR ${CHECKOUT})
  FetchContent_MakeAvailable(hivekad)
else()
  message(FATAL_ERROR "WAY must be find_package, add_subdirectory or FetchContent")
endif()

add_library(example OBJECT embed.cpp only_public_headers.cpp)
set_target_properties(example PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(example PUBLIC hivekad::hivekad)

add_executable(program)
target_link_libraries(program PRIVATE example)

add_library(plugin SHARED)
target_link_libraries(plugin PRIVATE example)
target_link_options(plugin PRIVATE LINKER:--no-undefined)
