hivekad_test(core
  SOURCES
    text_test.cpp
    value_test.cpp
  LIBRARIES hivekad::core hivekad::dht)
