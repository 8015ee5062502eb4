hivekad_test(tensor
  SOURCES arithmetic_test.cpp folder_test.cpp packed_test.cpp schema_test.cpp tensor_test.cpp
  LIBRARIES hivekad::tensor hivekad::dht hivekad_deps::dlpack)
