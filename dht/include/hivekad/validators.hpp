#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <hivekad/item.hpp>
#include <hivekad/record.hpp>
#include <hivekad/result.hpp>

// Who may write a record, and what it may hold.

namespace hivekad {

class OwnerKey;
namespace dht {
class Validators;
}

/// An RSA key that owns subkeys, compatible with hivemind's RSASignatureValidator. Give it to a
/// node in NodeOptions::signing_keys. Copies are cheap. Thread-safe.
class SigningKey {
 public:
  /// Generates a key of 2048 bits, which takes about 0.1 s.
  static SigningKey generate();
  /// Loads an unencrypted private key of 2048 to 8192 bits: hivemind's identity file, PEM or DER.
  static Result<SigningKey> load(const std::filesystem::path& path);

  /// Returns `prefix` followed by the tag "[owner:ssh-rsa AAAA...]", as Bytes. Only this key can
  /// write a subkey that contains the tag.
  Value owner_tag(std::string_view prefix = {}) const;
  /// Returns "SHA256:...", as `ssh-keygen -l` prints it.
  std::string fingerprint() const;
  /// Returns "ssh-rsa AAAA...".
  const std::string& public_key() const;
  /// Returns the base64 of an RSA-PSS signature with SHA-256. Start the message with a text of your
  /// own, so that it cannot pass for a record or for another program's message.
  std::string sign(std::string_view message) const;

 private:
  friend class dht::Validators;
  explicit SigningKey(std::shared_ptr<const OwnerKey> key) : key_(std::move(key)) {}

  std::shared_ptr<const OwnerKey> key_;
};

/// The values that a schema accepts in one place. Nothing is converted: real() rejects 1, integer()
/// rejects True, and tuple() rejects a list.
struct Type {
  /// The type's name in error messages.
  std::string name;
  std::function<bool(const Value&)> accepts;
};

/// Accepts what either type accepts.
Type operator|(Type a, Type b);

namespace types {

Type any();
Type none();
Type boolean();
/// Bounds are inclusive, and NaN is outside all bounds.
Type integer();
Type integer(std::int64_t least, std::int64_t most = std::numeric_limits<std::int64_t>::max());
Type real();
Type real(double least, double most = std::numeric_limits<double>::infinity());
Type text();
Type bytes();
/// Bytes with an owner's tag in them. As a subkey's type, it admits only signed records.
Type owned();
Type list(Type item);
Type tuple(std::vector<Type> items);
Type map(Type key, Type value);
/// A map with exactly these text keys, in any order.
Type fields(std::vector<std::pair<std::string, Type>> members);

}  // namespace types

/// Declares an application's keys, and the type of what each holds.
struct RecordSchema {
  struct Field {
    std::string name;
    Type value;
    /// The type of the subkeys, which makes the key a dictionary. If unset, it holds a plain value.
    std::optional<Type> subkey;
  };

  /// Makes each key the text "PREFIX_NAME" rather than "NAME".
  std::optional<std::string> prefix;
  std::vector<Field> keys;
  /// A node accepts a key that none of its schemas names if any of them sets this.
  bool allow_other_keys = true;
};

/// A check on each record that a node stores, is asked to hold, or reads. A record must be signed
/// if it has an owner, fit one of the schemas that name its key, and pass every function.
class Validator {
 public:
  Validator(RecordSchema schema) : schema_(std::move(schema)) {}

  /// `check(key, item)` returns a bool or a Result<>. The message of its error, or of anything it
  /// throws, reaches the writer. For a plain value, `item.subkey` is None. The function also
  /// decides who may remove a record: see Item::is_removal. It runs on the node's loop, so it must
  /// not block, and it may see one record many times.
  template <std::invocable<const Id&, const Item&> Check>
  Validator(Check check)
      : check_([check = std::move(check)](const Id& key, const Item& item) mutable -> Result<> {
          if constexpr (std::same_as<std::invoke_result_t<Check, const Id&, const Item&>, bool>) {
            if (check(key, item)) return {};
            return Error{ErrorCode::refused, "a validator refused it"};
          } else {
            return check(key, item);
          }
        }) {}

 private:
  friend class dht::Validators;

  std::optional<RecordSchema> schema_;
  std::function<Result<>(const Id&, const Item&)> check_;
};

}  // namespace hivekad
