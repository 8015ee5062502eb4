hivekad_test(tensor
  SOURCES folder_test.cpp packed_test.cpp schema_test.cpp tensor_test.cpp
  LIBRARIES hivekad::tensor hivekad::dht hivekad_deps::dlpack)
