#pragma once

#include <list>
#include <span>
#include <unordered_map>
#include <vector>

#include <hivekad/validators.hpp>

#include "dht/validators/signatures.hpp"

namespace hivekad::dht {

/// All of one node's validators: signatures first, then the schemas, then the user's functions.
class Validators {
 public:
  /// Signs the record if one of the keys owns it.
  static Result<Record> sign(std::span<const SigningKey> keys, Record record);

  void add(Validator validator);
  void add_raw(std::function<Result<>(const Record&)> check) { raw_.push_back(std::move(check)); }

  /// The error's message is for the writer.
  Result<> check(const Record& record);

 private:
  Result<> check_schemas(const Record& record) const;
  Result<> check_functions(const Record& record) const;

  Verifier verifier_;
  /// What each schema says of a key, under the key's full name.
  std::unordered_map<Id, std::vector<RecordSchema::Field>> fields_;
  /// Unset until there is a schema.
  std::optional<bool> allow_other_keys_;
  /// Lists, since a function may add another while it runs.
  std::list<std::function<Result<>(const Id&, const Item&)>> functions_;
  std::list<std::function<Result<>(const Record&)>> raw_;
};

}  // namespace hivekad::dht
