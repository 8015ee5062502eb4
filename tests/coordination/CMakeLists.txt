hivekad_test(coordination
  SOURCES
    actor.cpp
    barrier_test.cpp
    events_test.cpp
    models_test.cpp
    registry_test.cpp
    simulated_test.cpp
  LIBRARIES hivekad::hivekad hivekad_simulator)
hivekad_test_program(faulty_holder SOURCES faulty_holder.cpp LIBRARIES hivekad::hivekad)
