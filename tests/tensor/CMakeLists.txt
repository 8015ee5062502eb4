hivekad_test(tensor
  SOURCES schema_test.cpp
  LIBRARIES hivekad::tensor hivekad::dht)
