# What is built on the Node's public API alone.
hivekad_library(coordination
  models/draft_file.cpp
  models/fetch.cpp
  models/holders.cpp
  models/manifest.cpp
  models/offers.cpp
  models/serve.cpp
  models/source.cpp)
target_link_libraries(hivekad_coordination PUBLIC hivekad::node)
