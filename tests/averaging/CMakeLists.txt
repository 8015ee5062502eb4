hivekad_test(averaging
  SOURCES
    group_test.cpp
    round_test.cpp
    simulated_test.cpp
    socket_test.cpp
    ../coordination/simulated_transport.cpp
  LIBRARIES hivekad::hivekad hivekad_simulator)
