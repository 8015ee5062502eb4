hivekad_test(coordination
  SOURCES
    barrier_test.cpp
    events_test.cpp
    example_test.cpp
    group_test.cpp
    registry_test.cpp
    simulated_barrier_test.cpp
    simulated_events_test.cpp
    simulated_gathering_test.cpp
    simulated_group_test.cpp
    simulated_models_test.cpp
    simulated_test.cpp
    simulated_transport.cpp
  LIBRARIES hivekad::hivekad hivekad_simulator)
