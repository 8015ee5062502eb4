hivekad_test(hivemind
  SOURCES requests_test.cpp server_test.cpp sessions_test.cpp streams_test.cpp
  LIBRARIES hivekad::hivekad hivekad::net)
