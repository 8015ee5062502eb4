hivekad_library(core
  bytes.cpp
  check.cpp
  crypto.cpp
  draft_file.cpp
  ecdsa.cpp
  files.cpp
  id.cpp
  key_files.cpp
  keys.cpp
  memory_limit.cpp
  owner_key.cpp
  peer_id.cpp
  result.cpp
  rsa.cpp
  swarm_key.cpp
  text.cpp
  value/depth.cpp
  value/json.cpp
  value/pack.cpp
  value/parse.cpp
  value/print.cpp
  value/scan_number.cpp
  value/scan_string.cpp
  value/unpack.cpp)
target_link_libraries(hivekad_core
  PUBLIC fmt::fmt
  PRIVATE OpenSSL::Crypto hivekad_deps::sodium)
hivekad_use_headers(core hivekad_deps::msgpack nlohmann_json::nlohmann_json)
