# Optimized, unlike the tests themselves, since it carries millions of messages.
add_library(hivekad_simulator STATIC node.cpp simulator.cpp)
hivekad_configure(hivekad_simulator)
target_include_directories(hivekad_simulator PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(hivekad_simulator PUBLIC hivekad::storage)

hivekad_test(sim
  SOURCES
    healing_test.cpp
    lookup_test.cpp
  LIBRARIES hivekad_simulator)
