hivekad_library(models PUBLIC_HEADERS_ONLY
  fetch.cpp
  holders.cpp
  manifest.cpp
  offers.cpp
  serve.cpp
  source.cpp)
# Hashes and the model file formats are private to these two, which know nothing of a node.
target_include_directories(hivekad_models PRIVATE ../../core/src ../../tensor/src)
target_link_libraries(hivekad_models PUBLIC hivekad::node)
