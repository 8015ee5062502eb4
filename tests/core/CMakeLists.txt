hivekad_test(core
  SOURCES
    keys_test.cpp
    swarm_key_test.cpp
    text_test.cpp
    value_test.cpp
  LIBRARIES hivekad::core hivekad::dht)
