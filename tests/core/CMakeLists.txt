hivekad_test(core
  SOURCES
    text_test.cpp
  LIBRARIES hivekad::core)
