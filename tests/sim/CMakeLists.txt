# Optimized, unlike the tests themselves, since it carries millions of messages.
add_library(hivekad_simulator STATIC chaos.cpp node.cpp simulator.cpp tides.cpp)
hivekad_configure(hivekad_simulator)
target_include_directories(hivekad_simulator PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(hivekad_simulator PUBLIC hivekad::storage)

hivekad_test(sim
  SOURCES
    churn_test.cpp
    healing_test.cpp
    links_test.cpp
    lookup_test.cpp
    removal_test.cpp
    subkeys_test.cpp
    watch_test.cpp
  LIBRARIES hivekad_simulator)

hivekad_test_program(simulate SOURCES simulate.cpp LIBRARIES hivekad_simulator)
target_compile_options(simulate PRIVATE -O2)
add_test(NAME sim.chaos COMMAND simulate chaos 1 8)
add_test(NAME sim.more_chaos COMMAND simulate chaos 9 92)
set_tests_properties(sim.more_chaos PROPERTIES LABELS slow)
add_test(NAME sim.turnover COMMAND simulate turnover 200 10 1)
