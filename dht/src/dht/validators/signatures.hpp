#pragma once

#include <functional>
#include <map>
#include <string>

#include <hivekad/record.hpp>

#include "core/owner_key.hpp"

namespace hivekad::dht {

/// Adds the signature that stock peers check, and another for a cutoff, which they never see. Fails
/// if holders could not tell the first from text in the value.
Result<Record> sign(const OwnerKey& key, Record record);

/// Checks that a record with an owner was signed by that owner.
class Verifier {
 public:
  Result<> check(const Record& record);

 private:
  Result<OwnerKey> key_for(std::string_view openssh);

  /// Parsing a key costs about as much as verifying with it.
  std::map<std::string, OwnerKey, std::less<>> keys_;
};

}  // namespace hivekad::dht
