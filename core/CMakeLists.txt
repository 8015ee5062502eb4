hivekad_library(core
  bytes.cpp
  crypto.cpp
  peer_id.cpp
  result.cpp
  text.cpp)
target_link_libraries(hivekad_core
  PUBLIC fmt::fmt
  PRIVATE OpenSSL::Crypto PkgConfig::sodium)
