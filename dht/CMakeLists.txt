hivekad_library(dht
  id.cpp
  merge.cpp)
target_link_libraries(hivekad_dht PUBLIC hivekad::core)
